import asyncio
import json
from decimal import Decimal

import manual
import pytest
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.messages import TextMessage, ToolCallExecutionEvent
from autogen_agentchat.tools import AgentTool
from autogen_core import CancellationToken, FunctionCall
from autogen_core.models import ChatCompletionClient, CreateResult, RequestUsage
from autogen_core.tools import FunctionTool, StaticStreamWorkbench, StaticWorkbench
from database import HOLD_LARGE_REFUNDS
from pg_policy import Gate, ToolMap
from pg_policy.autogen import GuardedWorkbench


class ScriptedModel(ChatCompletionClient):
    """Gives the same answer each time: a text, or calls as (tool, arguments)."""

    def __init__(self, answer):
        self.answer = answer

    @property
    def model_info(self):
        return {"function_calling": True, "vision": False, "family": "unknown"}

    async def create(self, *_, **__):
        content = self.answer
        if not isinstance(content, str):
            content = [FunctionCall(str(i), json.dumps(a), n) for i, (n, a) in enumerate(content)]
        usage = RequestUsage(0, 0)
        return CreateResult(finish_reason="stop", content=content, usage=usage, cached=False)

    create_stream = close = capabilities = None
    actual_usage = total_usage = count_tokens = remaining_tokens = None


@pytest.fixture
def tools(ran):
    def refund(amount: int, order: int = 1) -> str:
        ran.append(amount)
        return "refunded"

    def wipe(force: bool = False) -> str:
        ran.append("wipe")
        return "wiped"

    def prices() -> list:
        return [(Decimal(n),) for n in range(5)]

    def fail() -> str:
        raise ValueError("broken")

    async def forever() -> str:
        await asyncio.Event().wait()

    return [FunctionTool(f, f.__name__) for f in (refund, wipe, prices, fail, forever)]


@pytest.fixture(params=[StaticWorkbench, StaticStreamWorkbench])
def workbench(request, gate, tools):
    return GuardedWorkbench(gate, request.param(tools))


def results(workbench, *calls):
    agent = AssistantAgent("clerk", ScriptedModel(calls), workbench=workbench)
    messages = asyncio.run(agent.run(task="Go")).messages
    [event] = [message for message in messages if isinstance(message, ToolCallExecutionEvent)]
    return event.content


def test_an_approval_does_not_cover_the_same_tool_of_another_object(db, gate):
    db.policies(HOLD_LARGE_REFUNDS)

    class Order:
        def __init__(self, number):
            self.number = number

        def refund(self, amount: int) -> str:
            return f"refunded order {self.number}"

    def refund(number):
        tools = StaticWorkbench([FunctionTool(Order(number).refund, "Refund")])
        return results(GuardedWorkbench(gate, tools), ("refund", {"amount": 80}))[0].content

    refund(1)
    db.resolve(*db.pending())
    assert "held for approval" in refund(2)
    assert refund(1) == "refunded order 1"


def test_an_agent_is_allowed_denied_and_held(db, workbench, ran):
    db.policies(HOLD_LARGE_REFUNDS)
    large = ("refund", {"amount": 80})
    allowed, denied, held = results(workbench, ("refund", {"amount": 5}), ("wipe", {}), large)
    [request_id] = db.pending()
    assert (allowed.content, allowed.is_error) == ("refunded", False)
    assert denied.is_error and "No wiping" in denied.content and "archive" in denied.content
    assert held.is_error and request_id in held.content
    assert ran == [5]

    db.resolve(request_id)
    results(workbench, ("refund", {"amount": 80, "order": 1}))
    assert results(workbench, large)[0].is_error
    assert ran == [5, 80]
    assert db.outcomes() == [("success", None)] * 2


def test_call_tool_is_guarded_too(db, workbench, ran):
    db.policies(HOLD_LARGE_REFUNDS)

    async def main():
        async with workbench:
            await workbench.load_state(await workbench.save_state())
            calls = [("wipe", None), ("absent", None), ("refund", {"amount": 5})]
            return [(await workbench.call_tool(*call)).is_error for call in calls]

    assert asyncio.run(main()) == [True, True, False]
    assert ran == [5]


def test_an_argument_that_the_tool_would_reinterpret_is_refused(db, workbench, ran):
    db.policies("permit\nforbid when { context.arguments.force == true }")
    [result] = results(workbench, ("wipe", {"force": "yes"}))
    assert "arguments.force needs type boolean" in result.content and ran == []


def test_an_argument_that_the_tool_would_ignore_is_refused(db, workbench, ran):
    db.policies("permit when { context.arguments.dry_run == true }")
    [result] = results(workbench, ("wipe", {"dry_run": True}))
    assert result.is_error and ran == []


def test_cuts_failures_and_timeouts_reach_the_model_and_the_log(db, workbench):
    db.policies('permit max_rows 2 advice "Aggregate"\nguide action tool "forever" timeout_ms 50')
    cut, failed, stopped = (results(workbench, (n, {}))[0] for n in ("prices", "fail", "forever"))
    assert cut.content.splitlines() == [
        "[(Decimal('0'),), (Decimal('1'),)]",
        "Policy advice: Aggregate",
        "Policy cut this result to its first 2 rows; there are more.",
    ]
    assert failed.is_error and "broken" in failed.content
    assert stopped.is_error and "after 50 ms" in stopped.content
    assert db.outcomes() == [("truncated", 2), ("error", None), ("timeout", None)]


def test_a_streaming_tools_events_pass_through(db, gate):
    db.policies("permit")
    helper = AgentTool(AssistantAgent("helper", ScriptedModel("From the helper")))
    workbench = GuardedWorkbench(gate, StaticStreamWorkbench([helper]))
    agent = AssistantAgent(
        "clerk", ScriptedModel([("helper", {"task": "Go"})]), workbench=workbench
    )
    messages = asyncio.run(agent.run(task="Go")).messages
    assert any(isinstance(m, TextMessage) and m.source == "helper" for m in messages)
    assert db.outcomes() == [("success", None)]


def test_a_cancelled_call_does_not_start(db, gate, tools, ran):
    class IgnoresToken(StaticWorkbench):
        async def call_tool(self, name, arguments, *_):
            return await super().call_tool(name, arguments)

    db.policies("permit")
    workbench = GuardedWorkbench(gate, IgnoresToken(tools))
    token = CancellationToken()
    token.cancel()
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(workbench.call_tool("wipe", {}, token))
    assert ran == [] and db.outcomes() == [("cancelled", None)]


def test_without_the_database_no_tool_runs(broken_gate, tools, ran):
    [result] = results(GuardedWorkbench(broken_gate, StaticWorkbench(tools)), ("wipe", {}))
    assert result.is_error and ran == []


def test_the_manual(db, tools, ran):
    model = ScriptedModel([("refund", {"amount": 20}), ("wipe", {})])
    asyncio.run(manual.follow(db, "AutoGen", model=model, tools=tools)["agent"].run(task="Go"))
    assert ran == [20]


def test_the_model_is_not_told_a_failing_row_that_policy_hides(db, client):
    failing = db.hide_salaries()

    def run(query: str) -> str:
        return str(db.run("pep", query))

    gate = Gate(client, "bot", tools={"run": ToolMap(sql="query")})
    workbench = GuardedWorkbench(gate, StaticWorkbench([FunctionTool(run, "run")]))
    result = asyncio.run(workbench.call_tool("run", {"query": failing}))
    assert result.is_error
    assert "staff_age_check" in result.to_text() and "90210" not in result.to_text()
