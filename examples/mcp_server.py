"""An MCP server on stdio whose tool asks `evaluate` first. PG* must lead to a policy_pep login."""

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pg_policy import AsyncClient

server = MCPServer("shop")
policy = AsyncClient()
INFORMATIONAL = {"advice", "prefer_tool", "would_deny", "shadow_deny"}


@server.tool()
async def refund(order: int, amount: float) -> str:
    """Refund an order."""
    # The model's words go under "arguments", where they cannot pose as facts.
    context = {"arguments": {"order": order, "amount": amount}}
    decision = await policy.evaluate("shop-bot", "refund", context)
    if not decision.allowed:
        raise ToolError(f"{decision.decision}: {'; '.join(decision.reasons)}")
    if unmet := {o.type for o in decision.obligations} - INFORMATIONAL:
        await policy.log_outcome(decision.log_id, "refused")
        raise ToolError(f"this server cannot honour {', '.join(sorted(unmet))}")

    receipt = f"refunded {amount:.2f} on order {order}"
    await policy.log_outcome(decision.log_id, "success")
    return "\n".join([receipt, *decision.guidance])


if __name__ == "__main__":
    server.run()
