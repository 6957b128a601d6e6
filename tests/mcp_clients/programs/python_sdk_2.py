"""Version 2 of the Python SDK, as harness/sdks.py drives it."""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters
from mcp.client.oauth import BearerAuth
from python_requests import answer_requests


class Sdk:
    def __init__(self, client):
        self.client = client

    async def list(self):
        return await self.client.list_tools()

    async def call(self, name, arguments):
        result = await self.client.call_tool(name, arguments)
        if result.is_error and result.structured_content is not None:
            await self.client.session.validate_tool_result(name, result)
        return result

    async def cancel(self, call):
        call.cancel()


async def main(server):
    # Left to itself, the SDK has to discover that the server speaks the newer generation.
    mode = "legacy" if server["protocol"] < "2026" else "auto"
    if "url" in server:
        client = Client(server["url"], auth=BearerAuth(server["token"]), mode=mode)
    else:
        program, *arguments = server["command"]
        launch = StdioServerParameters(
            command=program, args=arguments, env=server.get("env"), cwd=server.get("cwd")
        )
        client = Client(launch, mode=mode)
    async with client:
        await answer_requests(Sdk(client), client.protocol_version)


asyncio.run(main(json.loads(sys.argv[1])))
