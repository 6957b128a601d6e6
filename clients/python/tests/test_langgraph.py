import asyncio
import json
import sys
import uuid
from typing import Annotated

import manual
import pytest
from database import HOLD_LARGE_REFUNDS, REPOSITORY, output_of
from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.types import Command, interrupt
from pg_policy import Gate, ToolMap
from pg_policy.langgraph import PolicyMiddleware, route_tools, tool_node
from pydantic import Field

THREAD = {"configurable": {"thread_id": "ticket-7"}}
QUESTION = {"messages": [("user", "Go")]}


class ScriptedModel(FakeMessagesListChatModel):
    def bind_tools(self, *_, **__):
        return self


def scripted(*turns):
    """Each turn is a list of (tool, arguments)."""
    calls = [[{"name": n, "args": a, "id": uuid.uuid4().hex} for n, a in turn] for turn in turns]
    return ScriptedModel(
        responses=[*(AIMessage("", tool_calls=c) for c in calls), AIMessage("Done")]
    )


def prebuilt(gate, model, tools, saver):
    return create_agent(model, tools, middleware=[PolicyMiddleware(gate)], checkpointer=saver)


def hand_built(gate, model, tools, saver, route=route_tools):
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": model.invoke(state["messages"])})
    graph.add_node("tools", tool_node(gate, tools))
    graph.add_edge(START, "model").add_conditional_edges("model", route).add_edge("tools", "model")
    return graph.compile(checkpointer=saver)


@pytest.fixture(params=["sync", "async"])
def invoke(request):
    if request.param == "sync":
        return lambda agent, given: agent.invoke(given, THREAD)
    return lambda agent, given: asyncio.run(agent.ainvoke(given, THREAD))


@pytest.fixture
def tools(ran):
    def refund(amount: int, order: int = 1) -> str:
        """Refund."""
        ran.append(amount)
        return "refunded"

    def wipe(force: bool = False) -> str:
        """Wipe."""
        ran.append("wipe")
        return "wiped"

    return [refund, wipe]


def told(state):
    return [message for message in state["messages"] if isinstance(message, ToolMessage)]


def held(state):
    return [pause.value["request_id"] for pause in state.get("__interrupt__", [])]


@pytest.mark.parametrize("build", [prebuilt, hand_built])
def test_only_a_real_approval_resumes_a_hold_and_siblings_run_once(
    db, gate, tools, ran, invoke, build
):
    db.policies(HOLD_LARGE_REFUNDS)
    model = scripted([("refund", {"amount": 5}), ("refund", {"amount": 80}), ("wipe", {})])
    agent = build(gate, model, tools, InMemorySaver())
    [request_id] = held(invoke(agent, QUESTION))
    for claim in (Command(resume=True), Command(resume={"approved": True}), None):
        assert held(invoke(agent, claim)) == [request_id]
    assert ran == [5]

    db.resolve(request_id)
    state = invoke(agent, Command(resume=False))
    assert ran == [5, 80] and state["messages"][-1].content == "Done"
    assert sorted(message.content for message in told(state)) == [
        "denied by policy: No wiping\nPrefer the tool archive.",
        "refunded",
        "refunded",
    ]
    assert set(db.log("decision", "session_id")) == {("ticket-7",)}
    assert len(db.log("decision", "seq")) == 7
    assert db.outcomes() == [("success", None)] * 2


def test_two_holds_are_answered_apart_and_a_rejection_reaches_the_model(db, gate, tools, ran):
    db.policies(HOLD_LARGE_REFUNDS)
    model = scripted([("refund", {"amount": 70}), ("refund", {"amount": 80})])
    agent = prebuilt(gate, model, tools, InMemorySaver())
    pauses = agent.invoke(QUESTION, THREAD)["__interrupt__"]
    ids = {p.value["tool_call"]["args"]["amount"]: p.value["request_id"] for p in pauses}
    db.resolve(ids[70])
    assert held(agent.invoke(None, THREAD)) == [ids[80]]
    db.resolve(ids[80], False, "Already refunded")
    state = agent.invoke(None, THREAD)
    assert ran == [70]
    assert told(state)[1].status == "error" and "Already refunded" in told(state)[1].content


def test_a_hold_outlives_its_agent_with_postgres_saver_in_the_same_database(db, gate, tools, ran):
    db.policies(HOLD_LARGE_REFUNDS)
    model = scripted([("refund", {"amount": 5}), ("refund", {"amount": 80})])
    with PostgresSaver.from_conn_string(db.conninfo("pep")) as saver:
        saver.setup()
        db.resolve(*held(prebuilt(gate, model, tools, saver).invoke(QUESTION, THREAD)))
    with PostgresSaver.from_conn_string(db.conninfo("pep")) as saver:
        state = prebuilt(gate, scripted(), tools, saver).invoke(Command(resume=True), THREAD)
    assert ran == [5, 80] and state["messages"][-1].content == "Done"


def test_routing_that_would_repeat_siblings_is_an_error(db, gate, tools, ran, invoke):
    db.policies("permit")
    agent = hand_built(gate, scripted([("wipe", {})]), tools, InMemorySaver(), tools_condition)
    with pytest.raises(RuntimeError, match="route_tools"):
        invoke(agent, QUESTION)
    assert ran == []


def test_without_the_database_no_tool_runs(broken_gate, tools, ran, invoke, caplog, tmp_path):
    [message] = told(invoke(prebuilt(broken_gate, scripted([("wipe", {})]), tools, None), QUESTION))
    assert ran == [] and message.status == "error" and "did not run" in message.content
    assert str(tmp_path) in caplog.text and str(tmp_path) not in message.content


def test_policies_see_arguments_as_the_tool_will(db, gate, ran):
    db.policies("permit\nrequire_approval when { context.arguments.force == true }")

    @tool
    def wipe(
        force: bool,
        runtime: ToolRuntime,
        key: Annotated[str, Field(default_factory=lambda: uuid.uuid4().hex)],
        depth: int = 3,
    ):
        """Wipe."""
        ran.append(force)

    agent = prebuilt(gate, scripted([("wipe", {"force": "yes"})]), [wipe], InMemorySaver())
    [request_id] = held(agent.invoke(QUESTION, THREAD))
    assert json.loads(db.pending()[request_id])["arguments"] == {"force": True, "depth": 3}
    db.resolve(request_id)
    agent.invoke(None, THREAD)
    assert ran == [True]


@pytest.mark.parametrize(
    "result",
    [
        [{"n": n} for n in ("one", "two", "three")],
        ["one", "two", "three"],
        [{"type": "text", "text": n} for n in ("one", "two", "three")],
        [{"type": "text", "text": '["one", "two", "three"]'}],
        "command",
    ],
)
def test_the_model_is_told_of_a_cut_and_of_advice(db, client, invoke, result):
    db.policies('permit when { context.read_only } max_rows 2 advice "Aggregate"')

    def search(query: str, runtime: ToolRuntime):
        """Search."""
        message = ToolMessage("one\ntwo\nthree", tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [message]}) if result == "command" else result

    gate = Gate(client, "bot", tools={"search": ToolMap(sql="query")})
    agent = prebuilt(gate, scripted([("search", {"query": "SELECT 1"})]), [search], None)
    [message] = told(invoke(agent, QUESTION))
    text = str(message.content)
    assert "two" in text and "three" not in text and "first 2 rows" in text and "Aggregate" in text
    assert db.outcomes() == [("truncated", 2)]


def test_a_timeout_stops_a_coroutine_and_refuses_a_thread(db, gate, tools, ran):
    db.policies("permit timeout_ms 50")

    async def forever():
        """Wait."""
        await asyncio.Event().wait()

    agent = prebuilt(gate, scripted([("forever", {})], [("wipe", {})]), [forever, *tools], None)
    stopped, refused = told(asyncio.run(agent.ainvoke(QUESTION)))
    assert "after 50 ms" in stopped.content and "cannot honour" in refused.content and ran == []
    assert db.outcomes() == [("timeout", None), ("refused", None)]


def test_arguments_that_the_tool_rejects_are_an_error_outcome(db, gate, tools):
    db.policies("permit")
    agent = prebuilt(gate, scripted([("refund", {"amount": "lots"})]), tools, None)
    assert told(agent.invoke(QUESTION))[0].status == "error"
    assert db.outcomes() == [("error", None)]


def test_a_tool_may_ask_a_question_of_its_own(db, gate, invoke):
    db.policies("permit")

    def ask() -> str:
        """Ask."""
        return interrupt("Which colour?")

    agent = prebuilt(gate, scripted([("ask", {})]), [ask], InMemorySaver())
    invoke(agent, QUESTION)
    assert told(invoke(agent, Command(resume="red")))[0].content == "red"
    assert db.outcomes() == [("interrupted", None), ("success", None)]


def test_the_manual(db, tools, ran):
    model = scripted([("refund", {"order": 1045, "amount": 80})])
    names = manual.follow(db, "LangGraph", model=model, tools=tools, checkpointer=InMemorySaver())
    db.resolve(names["request_id"])
    names["agent"].invoke(None, names["thread"])
    assert ran == [80]


def test_the_example(db):
    example = REPOSITORY / "examples/langgraph_agent.py"
    assert output_of(sys.executable, example, env=db.environment("example")).splitlines() == [
        "held: A refund needs a person's approval",
        "still held without a real approval: True",
        "refunding order 1042",
        "It is done.",
    ]
