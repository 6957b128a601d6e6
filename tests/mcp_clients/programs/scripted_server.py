"""An MCP server in raw JSON-RPC, for what real ones will not do on request.

Usage: scripted_server.py DIRECTORY [stubborn]

It lists whatever DIRECTORY/tools.json holds at the time, two tools a page, and appends all that it
receives to DIRECTORY/received. A call does what its argument `do` says, by default an echo.
A stubborn one ignores SIGTERM and the end of its input, as does a child that it starts.
"""

import json
import os
import signal
import sys
from pathlib import Path

PAGE = 2
directory = Path(sys.argv[1])
is_stubborn = sys.argv[2:] == ["stubborn"]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def note(name, value):
    with (directory / name).open("a") as file:
        print(json.dumps(value), file=file)


def text(content):
    return {"content": [{"type": "text", "text": content}]}


def call(parameters):
    """The members of the response, or None for no response."""
    arguments = parameters.get("arguments", {})
    match arguments.get("do"):
        case None:
            return {"result": text(json.dumps(arguments)) | {"structuredContent": arguments}}
        case "answer":
            return json.loads((directory / "answer.json").read_text())
        case "report":
            token = parameters["_meta"]["progressToken"]
            for step, message in enumerate(arguments["messages"], 1):
                progress = {"progressToken": token, "progress": step, "message": message}
                send(method="notifications/progress", params=progress)
            return None if arguments.get("hang") else {"result": text("reported")}
        case "announce":
            send(method="notifications/tools/list_changed")
            return {"result": text("announced")}
        case "chatter":
            print("Listening for requests...", flush=True)
            return {"result": text("chattered")}
        case "hang":
            return None
        case "freeze":
            os.kill(os.getpid(), signal.SIGSTOP)
        case "crash":
            os._exit(1)


def respond(method, parameters):
    match method:
        case "initialize":
            greeting = {
                "protocolVersion": "2024-11-05",
                "capabilities": {"tools": {"listChanged": True}},
                "serverInfo": {"name": "scripted", "version": "1"},
            }
            return {"result": greeting}
        case "tools/list":
            tools = json.loads((directory / "tools.json").read_text())
            end = int(parameters.get("cursor", 0)) + PAGE
            more = {"nextCursor": str(end)} if end < len(tools) else {}
            return {"result": {"tools": tools[end - PAGE : end], **more}}
        case "tools/call":
            return call(parameters)
    return {"error": {"code": -32601, "message": "no such method"}}


if is_stubborn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
is_child = is_stubborn and os.fork() == 0
note("processes", os.getpid())
for line in [] if is_child else sys.stdin:
    message = json.loads(line)
    note("received", message)
    if '"mirror"' in line:
        # The request comes back as text that was never parsed here, so no number is touched.
        result = f'{{"content": [], "structuredContent": {line.strip()}}}'
        print(f'{{"jsonrpc": "2.0", "id": {json.dumps(message["id"])}, "result": {result}}}')
        sys.stdout.flush()
    elif "id" in message and (response := respond(message["method"], message.get("params") or {})):
        send(id=message["id"], **response)
while is_stubborn:
    signal.pause()
