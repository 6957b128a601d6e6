"""Where the programs under test, and those that they are tested with, are found."""

import functools
import subprocess
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[3]
PROGRAMS = REPOSITORY / "tests/mcp_clients/programs"


@functools.cache
def tool(name):
    """The path that a recipe in scripts/tools prints. The script `run` has installed it."""
    command = [REPOSITORY / "scripts/install-tool", "--find", name]
    return subprocess.check_output(command, text=True).strip()
