"""Runs the code on the manual's Python page."""

import re

from database import REPOSITORY


def blocks(section, language):
    page = (REPOSITORY / "docs/python.md").read_text()
    [text] = [part for part in page.split("\n## ") if part.startswith(f"{section}\n")]
    found = re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)
    assert found
    return "\n".join(found)


def follow(db, *sections, **names):
    """Runs the first section and then these, with a login and a database of the test's own."""
    runner = db.user("runner")
    db.run(None, blocks("Guard a function", "sql").replace("agent_runner", runner))
    code = "\n".join(blocks(section, "python") for section in ("Guard a function", *sections))
    exec(code.replace("agent_runner", f"{runner} dbname={db.name}"), names)  # noqa: S102
    return names
