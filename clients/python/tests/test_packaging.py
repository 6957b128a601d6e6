import shutil
import sys

import pytest
from database import REPOSITORY, output_of

PACKAGE = REPOSITORY / "clients/python"

PROGRAM = """
import importlib.resources, sys, pg_policy
assert pg_policy.__file__.startswith(sys.prefix)
assert (importlib.resources.files("pg_policy") / "py.typed").is_file()
print(pg_policy.Client().evaluate("bot", "read").decision)
"""


def wheel(directory):
    output_of(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", directory, PACKAGE)
    [built] = directory.glob("pg_policy-*-py3-none-any.whl")
    return built


def git_url(directory):
    """Of a fresh repository, so that the test sees uncommitted work and needs no checkout."""
    shutil.copytree(PACKAGE, directory / "clients/python")
    settings = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "--message", "Add the package"]):
        output_of("git", "-C", directory, *settings, *command)
    return f"pg-policy @ git+file://localhost{directory}#subdirectory=clients/python"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_a_fresh_install_decides_without_any_framework(db, tmp_path, monkeypatch, source):
    monkeypatch.delenv("PYTHONPATH")
    db.policies("permit")
    output_of(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    output_of(sys.executable, "-m", "pip", "--python", python, "install", source(tmp_path / "from"))
    assert output_of(python, "-c", PROGRAM, env=db.environment("pep")) == "allow"
