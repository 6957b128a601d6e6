"""An MCP server on version 1 of the Python SDK, for a proxy to govern. Its notes are files."""

import shutil
import sys
from pathlib import Path

from mcp.server.fastmcp import FastMCP

notes = Path(sys.argv[1])
server = FastMCP("notes", log_level="WARNING")


@server.tool()
def read_note(name: str) -> str:
    return (notes / name).read_text()


@server.tool()
def delete_notes(names: list[str]) -> str:
    for name in names:
        (notes / name).unlink(missing_ok=True)
    return f"deleted {len(names)}"


@server.tool()
def factory_reset() -> str:
    shutil.rmtree(notes)
    return "reset"


server.run()
