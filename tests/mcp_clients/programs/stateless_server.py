"""An MCP server on version 2 of the Python SDK that speaks only the 2026-07-28 generation.

Usage: stateless_server.py DIRECTORY stdio|http
"""

import asyncio
import socket
import sys
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.shared.exceptions import MCPError

directory, transport = Path(sys.argv[1]), sys.argv[2]


async def refuse_handshake(context, call_next):
    if context.method == "initialize":
        raise MCPError(-32601, "there is no handshake")
    return await call_next(context)


server = MCPServer("stateless", log_level="WARNING", middleware=[refuse_handshake])


@server.tool()
async def describe_call(context: Context) -> dict[str, str]:
    headers = context.headers or {}
    return {"protocol": context.protocol_version, "credential": headers.get("authorization", "")}


@server.tool()
async def count_to(limit: int, context: Context) -> list[int]:
    for step in range(1, limit + 1):
        await context.report_progress(step, limit)
    return list(range(1, limit + 1))


@server.tool()
async def successor(of: str) -> int:
    return int(of) + 1


@server.tool()
async def wait_forever() -> str:
    (directory / "waiting").touch()
    try:
        return await asyncio.Future()
    finally:
        (directory / "waiting").unlink()


@server.tool()
async def grow(context: Context) -> str:
    server.add_tool(lambda: "new", name="new_tool")
    await context.notify_tools_changed()
    return "grown"


if transport == "stdio":
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"listening on http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr)
    options = {"log_level": "warning", "timeout_graceful_shutdown": 1}
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), **options)).run([listener])
