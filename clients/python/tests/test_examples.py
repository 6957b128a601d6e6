"""The examples that use no agent framework. The suite in tests/ runs those in SQL and psycopg."""

import asyncio
import sys

import mcp
from database import HOLD_LARGE_REFUNDS, REPOSITORY, output_of


def test_the_node_example_keeps_to_the_cap_and_the_denial(db):
    modules = output_of(REPOSITORY / "scripts/install-tool", "--find", "node-postgres")
    environment = {**db.environment("example"), "NODE_PATH": modules}
    printed = output_of("node", REPOSITORY / "examples/node_agent.cjs", env=environment)
    whole, cut, denied = printed.splitlines()
    assert whole.endswith(": 3 rows") and cut.endswith(": 50 rows, cut by policy")
    assert "deny: Support agents may not run DDL" in denied
    assert db.outcomes() == [("success", 3), ("truncated", 50)]


def test_the_mcp_server_refunds_only_what_is_allowed(db):
    db.policies(HOLD_LARGE_REFUNDS + 'guide when { context.arguments.order == 2 } obligation "x" 1')
    example = REPOSITORY / "examples/mcp_server.py"
    server = mcp.StdioServerParameters(
        command=sys.executable, args=[str(example)], env=db.environment("pep")
    )

    async def main():
        async with mcp.Client(server) as session:

            async def refund(order, amount):
                result = await session.call_tool("refund", {"order": order, "amount": amount})
                return result.is_error, result.content[0].text

            assert await refund(1, 5) == (False, "refunded 5.00 on order 1")
            is_error, text = await refund(1, 80)
            assert is_error and "require_approval: Too large" in text
            db.resolve(*db.pending())
            assert await refund(1, 80) == (False, "refunded 80.00 on order 1")
            is_error, text = await refund(2, 5)
            assert is_error and "cannot honour x" in text

    asyncio.run(main())
    assert [status for status, _ in db.outcomes()] == ["success", "success", "refused"]
