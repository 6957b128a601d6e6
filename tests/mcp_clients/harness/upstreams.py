"""Servers for the gateway to proxy, and its config for them."""

import json
import os
import sys
import tomllib
from pathlib import Path

import pytest

from .processes import listening
from .sdks import HANDSHAKE, Sdk
from .tools import PROGRAMS, REPOSITORY, tool

# For what does not depend on the client. This SDK is the strictest about tool lists and results.
one_client = pytest.mark.parametrize(
    ("sdk", "transport"), [pytest.param(Sdk("typescript", 1, HANDSHAKE), "http", id="typescript1")]
)


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(member)}" for key, member in value.items()) + "}"
    return json.dumps(value, default=str)


def server_table(name, **keys):
    return f"[servers.{name}]\n" + "".join(f"{key} = {toml(keys[key])}\n" for key in keys)


def reference_server(name, *arguments):
    """The command of one of the MCP project's own servers."""
    program = f"{tool('mcp-servers')}/@modelcontextprotocol/server-{name}/dist/index.js"
    return [tool("node"), program, *arguments]


def everything_over_http(log, port=0):
    node, *arguments = reference_server("everything", "streamableHttp")
    command = [node, "--require", PROGRAMS / "on_loopback.cjs", *arguments]
    return listening(command, log, env=os.environ | {"PORT": str(port)})


def shipped_map(name):
    """Each tool's entry."""
    entries = tomllib.loads((REPOSITORY / f"crates/gateway/maps/{name}.toml").read_text())["tools"]
    return {tool: entry for entry in entries for tool in entry["names"]}


def offered(agent, server):
    """That server's tools, by their own names."""
    prefix = f"{server}__"
    tools = agent.list_tools().items()
    return {name.removeprefix(prefix): tool for name, tool in tools if name.startswith(prefix)}


def text_of(result):
    assert not result.get("isError"), result
    return result["content"][0]["text"]


def is_running(process_id):
    try:
        status = Path(f"/proc/{process_id}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False
    return status.rsplit(")", 1)[1].split()[0] != "Z"


def definition(name, **members):
    return {"name": name, "inputSchema": {"type": "object"}, **members}


class Scripted:
    """programs/scripted_server.py, from the test's side. At first its one tool is `act`."""

    def __init__(self, directory):
        directory.mkdir()
        self.directory = directory
        self.command = [sys.executable, PROGRAMS / "scripted_server.py", directory]
        self.offer(definition("act"))

    def offer(self, *tools):
        # The server may be reading the file just now.
        draft = self.directory / "draft"
        draft.write_text(json.dumps(tools))
        draft.replace(self.directory / "tools.json")

    def answer_with(self, **response):
        (self.directory / "answer.json").write_text(json.dumps(response))

    def _notes(self, name):
        path = self.directory / name
        whole_lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in whole_lines]

    def processes(self):
        return self._notes("processes")

    def received(self, method):
        return [message for message in self._notes("received") if message["method"] == method]

    def calls(self):
        return [message["params"]["arguments"] for message in self.received("tools/call")]
