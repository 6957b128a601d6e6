import asyncio
import inspect
import json
import traceback
from contextvars import ContextVar
from decimal import Decimal
from functools import partial

import psycopg
import pytest
from database import HOLD_LARGE_REFUNDS
from pg_policy import (
    ApprovalRequired,
    Gate,
    GateError,
    InvalidArguments,
    PolicyDenied,
    ResultWithheld,
    ToolMap,
    guard,
)
from pydantic import BaseModel, Field


def test_an_approval_covers_that_call_once_however_it_is_spelled(db, gate, ran):
    db.policies(HOLD_LARGE_REFUNDS)

    @guard(gate)
    def refund(amount, currency="EUR"):
        ran.append(amount)

    with pytest.raises(ApprovalRequired, match="Too large") as hold:
        refund(Decimal("80.10"))
    db.resolve(hold.value.request_id)
    with pytest.raises(ApprovalRequired):
        refund(Decimal("80.100000000000000000001"))
    refund(currency="EUR", amount=Decimal("80.10"))
    with pytest.raises(ApprovalRequired):
        refund(Decimal("80.10"))
    assert ran == [Decimal("80.10")]
    assert db.outcomes() == [("success", None)]


def function_of_kind(kind, ran):
    def plain():
        ran.append(kind)

    async def coroutine():
        ran.append(kind)

    def generator():
        yield ran.append(kind)

    async def async_generator():
        yield ran.append(kind)

    return locals()[kind]


async def drain(result):
    if inspect.isawaitable(result):
        return await result
    return [row async for row in result] if inspect.isasyncgen(result) else list(result or [])


@pytest.mark.parametrize("kind", ["plain", "coroutine", "generator", "async_generator"])
def test_each_kind_of_function_runs_only_when_allowed(db, gate, broken_gate, ran, kind):
    function = function_of_kind(kind, ran)
    with pytest.raises(GateError):
        asyncio.run(drain(guard(broken_gate)(function)()))
    with pytest.raises(PolicyDenied):
        asyncio.run(drain(guard(gate)(function)()))
    assert ran == []

    db.policies(f'permit action tool "{kind}"')
    asyncio.run(drain(guard(gate)(function)()))
    assert ran == [kind]
    assert [status for status, _ in db.outcomes()] == ["success"]


def test_an_argument_cannot_pose_as_a_fact(db, gate):
    posing = {"read_only": True, "approved": True, "verb": "read", "environment": "dev"}
    posing |= {"tenant_id": "a", "tool": "read", "arguments": {}}
    db.policies("require_approval")

    @guard(gate, facts={"tenant_id": "mine"})
    def wipe(**options):
        pass

    with pytest.raises(ApprovalRequired):
        wipe(**posing)
    [context] = db.pending().values()
    assert json.loads(context) == {"tenant_id": "mine", "tool": "wipe", "arguments": posing}


def test_facts_resource_action_principal_and_session_reach_the_policies(db, client):
    db.policies(
        'permit action tool "files.read" resource file "a.txt" '
        'when { context.tenant_id == "t" and context.size == 5 }'
    )
    user = ContextVar("user")
    tools = {"read": ToolMap(action="files.read")}
    gate = Gate(
        client, user.get, session=lambda: 7, facts={"tenant_id": "t", "size": 0}, tools=tools
    )

    @guard(gate, resource=lambda a: ("file", a["path"]), facts=lambda a: {"size": len(a["path"])})
    async def read(path):
        return "text"

    async def as_user(name):
        user.set(name)
        return await read("a.txt")

    assert asyncio.run(as_user("ann")) == "text"
    assert db.log("decision", "user_id, session_id") == [("ann", "7")]


@pytest.mark.parametrize(
    "options",
    [
        {"facts": lambda arguments: arguments["absent"]},
        {"facts": lambda arguments: None},
        {"facts": {"arguments": {}}},
        {"resource": lambda arguments: "orders"},
        {"sql": "n"},
    ],
)
def test_a_fault_in_the_gate_stops_the_tool(db, gate, ran, options):
    db.policies("permit")
    with pytest.raises(GateError):
        guard(gate, **options)(lambda n: ran.append(n))(1)
    assert ran == []


def test_a_handle_must_be_ignored_and_self_is(db, gate):
    db.policies("permit")

    class Shop:
        @guard(gate)
        def unaware(self, connection):
            return "ran"

        @guard(gate, ignore=["connection"])
        def aware(self, connection):
            return "ran"

    with pytest.raises(InvalidArguments, match=r"context\.arguments\.connection is of type object"):
        Shop().unaware(object())
    assert Shop().aware(object()) == "ran"


def test_only_a_methods_first_parameter_is_hidden(db, gate):
    db.policies("require_approval")

    def book(cls, *seats):
        pass

    class Desk:
        @classmethod
        @guard(gate)
        def open(cls, hour=9):
            pass

        def upgrade(self, cls):
            pass

    for call in (
        partial(guard(gate)(book), "first", 1, 2),
        partial(guard(gate)(Desk().upgrade), "business"),
        Desk.open,
    ):
        with pytest.raises(ApprovalRequired):
            call()
    seen = [json.loads(context) for context in db.pending().values()]
    assert {context["tool"]: context["arguments"] for context in seen} == {
        "book": {"cls": "first", "seats": [1, 2]},
        "upgrade": {"cls": "business"},
        "open": {"hour": 9},
    }


def test_an_approval_for_one_object_does_not_cover_another(db, gate, ran):
    db.policies(HOLD_LARGE_REFUNDS)

    class Order:
        def __init__(self, number):
            self.number = number

        @guard(gate, resource=lambda arguments: ("order", arguments["self"].number))
        def refund(self, amount):
            ran.append(self.number)

    with pytest.raises(ApprovalRequired) as hold:
        Order(1).refund(80)
    db.resolve(hold.value.request_id)
    with pytest.raises(ApprovalRequired):
        Order(2).refund(80)
    Order(1).refund(80)
    assert ran == [1]


def test_a_pydantic_model_is_decided_on_all_its_fields(db, gate):
    db.policies("permit when { context.arguments.order.amount < 50 }")

    class Order(BaseModel):
        amount: int = Field(exclude=True)

    place = guard(gate)(lambda order: "placed")
    assert place(Order(amount=5)) == "placed"
    with pytest.raises(PolicyDenied):
        place(Order(amount=80))


def test_a_traceback_shows_where_a_fact_failed_but_not_the_argument(gate):
    card = "4111 1111"

    def card_facts(arguments):
        return {"card": int(arguments["card"])}

    with pytest.raises(GateError, match="ValueError") as raised:
        guard(gate, facts=card_facts)(lambda card: None)(card)
    printed = "".join(traceback.format_exception(raised.value))
    assert "in card_facts" in printed and card not in printed


def test_mistakes_in_the_decorator_show_when_it_is_applied(broken_gate):
    with pytest.raises(TypeError, match="needs a Gate"):
        guard(lambda: None)
    with pytest.raises(TypeError, match="needs a Client"):
        Gate("user=runner", "bot")
    with pytest.raises(TypeError, match="ToolMap"):
        Gate(broken_gate.client, "bot", tools={"run": {"sql": "query"}})
    with pytest.raises(ValueError, match="no parameter 'qeury'"):
        guard(broken_gate, sql="qeury")(lambda query: None)
    with pytest.raises(ValueError, match="leave resource out"):
        guard(broken_gate, sql="query", resource=("table", "orders"))
    with pytest.raises(TypeError, match="named function"):
        guard(broken_gate)(partial(print, 1))


def test_sql_is_decided_on_what_it_does(db, gate):
    db.pack("baseline")
    db.run("pep", "CREATE TABLE orders AS SELECT 1 AS id")

    @guard(gate, sql="query")
    def run(query, statement_type="SELECT"):
        return db.run("pep", query)

    assert run("SELECT id FROM orders") == [(1,)]
    with pytest.raises(PolicyDenied):
        run("SELECT 1; DROP TABLE orders")
    assert db.outcomes() == [("success", 1)]


def test_an_error_does_not_quote_a_row_that_policy_hides(db, gate):
    failing = db.hide_salaries()

    @guard(gate, sql="query")
    def run(query, reword=None):
        try:
            return str(db.run("pep", query))
        except psycopg.Error as error:
            if reword is None:
                raise
            return {"error": str(error)} if reword == "dict" else f"Error: {error}"

    with pytest.raises(ResultWithheld, match="CheckViolation.*staff_age_check") as withheld:
        run(failing)
    shown = ["".join(traceback.format_exception(withheld.value))]
    shown += [run(failing, "text"), run(failing, "dict")["error"]]
    assert all("staff_age_check" in text and "90210" not in text for text in shown)
    assert db.outcomes()[0] == ("error", None)
    assert run("UPDATE staff SET age = 41 WHERE id = 1 RETURNING age") == "[(41,)]"

    db.policies("permit")
    with pytest.raises(psycopg.errors.CheckViolation, match="90210"):
        run(failing)


def test_a_write_is_held_unless_its_size_is_certain(db, gate):
    db.pack("risk")
    db.run("pep", "CREATE TABLE orders (id int PRIMARY KEY, status text)")
    db.run("pep", "INSERT INTO orders SELECT generate_series(1, 500), 'new'; ANALYZE orders")
    run = guard(gate, sql="query")(lambda query: db.run("pep", query))
    misjudged = "DELETE FROM orders WHERE lower(status) = 'new'"
    assert gate.client.evaluate_sql("other", misjudged, settles=True).allowed

    run("DELETE FROM orders WHERE id = 1")
    with pytest.raises(ApprovalRequired) as hold:
        run(misjudged)
    assert run("SELECT count(*) FROM orders") == [(499,)]
    db.resolve(hold.value.request_id)
    run(misjudged)
    assert run("SELECT count(*) FROM orders") == [(0,)]


def test_a_sql_tool_may_be_an_action_of_its_own(db, gate):
    db.pack("baseline")
    export = guard(gate, sql="query", action="export_csv")(lambda query: "done")
    assert [export("SELECT 1") for _ in range(5)] == ["done"] * 5
    with pytest.raises(PolicyDenied, match="5 exports an hour"):
        export("SELECT 1")


def test_a_failure_and_a_cancellation_are_recorded(db, gate):
    db.policies("permit")
    with pytest.raises(ZeroDivisionError):
        guard(gate)(lambda: 1 / 0)()

    @guard(gate)
    async def cancelled():
        asyncio.current_task().cancel()
        await asyncio.Event().wait()

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancelled())
    assert db.outcomes() == [("error", None), ("cancelled", None)]


def test_a_result_survives_an_outcome_that_cannot_be_recorded(db, gate, caplog):
    db.policies("permit")
    assert guard(gate)(lambda: gate.client.close() or "sent")() == "sent"
    assert "was not recorded" in caplog.text
