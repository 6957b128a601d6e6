"""An MCP server on stdio whose tool asks `evaluate` first. PG* must lead to a policy_pep login."""

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pg_policy import Client

server = MCPServer("shop")
policy = Client()


@server.tool()
async def refund(order: int, amount: float) -> str:
    """Refund an order."""
    # The model's words go under "arguments", where they cannot pose as facts.
    context = {"arguments": {"order": order, "amount": amount}}
    decision = await policy.aevaluate("shop-bot", "refund", context)
    if not decision.allowed:
        raise ToolError(f"{decision.decision}: {'; '.join(decision.reasons)}")
    if unmet := {o.type for o in decision.obligations} - {"advice", "would_deny", "shadow_deny"}:
        await policy.alog_outcome(decision.log_id, "refused")
        raise ToolError(f"this server cannot honour {', '.join(sorted(unmet))}")

    receipt = f"refunded {amount:.2f} on order {order}"
    await policy.alog_outcome(decision.log_id, "success")
    return "\n".join([receipt, *decision.guidance])


if __name__ == "__main__":
    with policy:
        server.run()
