import asyncio
import json
import sys
import uuid
from decimal import Decimal
from typing import Annotated

import manual
import psycopg
import pytest
from database import HOLD_LARGE_REFUNDS, REPOSITORY, output_of
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain.tools import InjectedState, ToolRuntime, tool
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import StructuredTool, Tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.types import Command, interrupt
from pg_policy import Gate, ToolMap
from pg_policy.langgraph import PolicyMiddleware, route_tools, tool_node
from pydantic import BaseModel, Field, SecretStr, field_validator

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


def test_an_approval_does_not_cover_the_same_tool_of_another_object(db, gate, ran, invoke):
    db.policies(HOLD_LARGE_REFUNDS)

    def holds_on(order):
        def refund(amount: int) -> str:
            """Refund."""
            ran.append(order)
            return "refunded"

        model = scripted([("refund", {"amount": 80})])
        return held(invoke(prebuilt(gate, model, [refund], InMemorySaver()), QUESTION))

    db.resolve(*holds_on(1))
    assert holds_on(2) and not holds_on(1)
    assert ran == [1]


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


class Transfer(BaseModel):
    target: str = Field("test", alias="to")
    amount: Decimal = Decimal(1)
    pin: SecretStr = SecretStr("")
    memo: str = Field("", exclude=True)

    @field_validator("target")
    @classmethod
    def lower(cls, target):
        return target.lower()


@pytest.mark.parametrize(
    ("sent", "seen"),
    [
        ({"to": "PROD"}, {"target": "prod"}),
        ({"target": "prod"}, {}),
        ({"dry_run": True}, {}),
        ({"amount": 80, "pin": "1", "memo": "m"}, {"amount": 80, "pin": "1", "memo": "m"}),
    ],
    ids=["alias_and_validator", "ignored_name", "undeclared", "hidden_by_a_dump"],
)
def test_policies_see_what_the_tools_own_schema_makes_of_a_call(db, gate, ran, sent, seen):
    db.policies("require_approval")
    transfer = StructuredTool.from_function(
        lambda **given: ran.append(given["target"]), name="t", description="T", args_schema=Transfer
    )
    agent = prebuilt(gate, scripted([("t", sent)]), [transfer], InMemorySaver())
    [request_id] = held(agent.invoke(QUESTION, THREAD))
    decided = json.loads(db.pending()[request_id])["arguments"]
    assert decided == {"target": "test", "amount": 1, "pin": "", "memo": "", **seen}
    db.resolve(request_id)
    agent.invoke(None, THREAD)
    assert ran == [decided["target"]]


@pytest.mark.parametrize("build", [prebuilt, hand_built])
def test_the_model_cannot_show_policies_a_value_for_an_injected_argument(db, gate, ran, build):
    db.policies("permit\nforbid when { has context.arguments.state }")

    def count(state: Annotated[dict, InjectedState]):
        """Count."""
        ran.append(len(state["messages"]))

    build(gate, scripted([("count", {"state": "forged"})]), [count], None).invoke(QUESTION)
    assert ran == [2]


def test_a_tool_with_a_json_schema_is_held_to_it(db, gate, ran):
    db.policies("permit\nforbid when { context.arguments.force == true }")
    schema = {"type": "object", "properties": {"force": {"type": "boolean", "default": False}}}
    wipe = StructuredTool.from_function(
        lambda **given: ran.append(given), name="wipe", description="Wipe", args_schema=schema
    )
    model = scripted([("wipe", {"force": "yes"})], [("wipe", {})])
    refused, _ = told(prebuilt(gate, model, [wipe], None).invoke(QUESTION))
    assert "arguments.force needs type boolean" in refused.content and ran == [{}]


def test_a_tool_of_one_string_runs(db, gate, ran):
    db.policies("permit")
    search = Tool("search", ran.append, "Search")
    prebuilt(gate, scripted([("search", {"__arg1": "cats"})]), [search], None).invoke(QUESTION)
    assert ran == ["cats"]


def test_a_retry_cannot_run_a_tool_twice_on_one_approval(db, gate, ran, invoke):
    db.policies("require_approval")

    def pay():
        """Pay."""
        ran.append("paid")
        raise ConnectionError

    def approve_and_resume(*middleware):
        model, saver = scripted([("pay", {})]), InMemorySaver()
        agent = create_agent(model, [pay], middleware=middleware, checkpointer=saver)
        db.resolve(*held(invoke(agent, QUESTION)))
        return invoke(agent, None)

    retry, policy = ToolRetryMiddleware(initial_delay=0), PolicyMiddleware(gate)
    with pytest.raises(RuntimeError, match="last"):
        approve_and_resume(policy, retry)
    assert ran == []
    assert held(approve_and_resume(retry, policy)) and ran == ["paid"]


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


@pytest.mark.parametrize("is_raised", [True, False])
def test_the_model_is_not_told_a_failing_row_that_policy_hides(db, client, invoke, is_raised):
    failing = db.hide_salaries()

    def run(query: str) -> str:
        """Query."""
        try:
            return str(db.run("pep", query))
        except psycopg.Error as error:
            if is_raised:
                raise
            return f"Error: {error}"

    gate = Gate(client, "bot", tools={"run": ToolMap(sql="query")})
    agent = prebuilt(gate, scripted([("run", {"query": failing})]), [run], None)
    [message] = told(invoke(agent, QUESTION))
    assert "staff_age_check" in message.content and "90210" not in message.content


def test_a_timeout_stops_a_coroutine_and_refuses_a_thread(db, gate, tools, ran):
    db.policies("permit timeout_ms 50")

    async def forever():
        """Wait."""
        await asyncio.Event().wait()

    agent = prebuilt(gate, scripted([("forever", {})], [("wipe", {})]), [forever, *tools], None)
    stopped, refused = told(asyncio.run(agent.ainvoke(QUESTION)))
    assert "after 50 ms" in stopped.content and "cannot honour" in refused.content and ran == []
    assert db.outcomes() == [("timeout", None), ("refused", None)]


def test_arguments_that_do_not_fit_are_named_to_the_model_and_not_logged(db, gate, tools, caplog):
    db.policies("permit")
    agent = prebuilt(gate, scripted([("refund", {"amount": "lots"})]), tools, None)
    [message] = told(agent.invoke(QUESTION))
    assert message.status == "error" and "amount: Input should be a valid integer" in message.text
    assert "did not run" in caplog.text and "amount" not in caplog.text
    assert db.log("decision", "seq") == []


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
