"""An approval covers the object that a tool acts on, however that is bound into it."""

import io
import json
import sqlite3
import threading
from contextlib import closing
from dataclasses import dataclass
from functools import partial, update_wrapper, wraps

import psycopg
import pytest
import tenacity
from database import HOLD_LARGE_REFUNDS
from pg_policy import ApprovalRequired, GateError, guard


@pytest.fixture(autouse=True)
def policies(db):
    db.policies(HOLD_LARGE_REFUNDS)


def approve(db, refund):
    with pytest.raises(ApprovalRequired) as hold:
        refund(80)
    db.resolve(hold.value.request_id)


def method(gate, number):
    class Order:
        def __init__(self):
            self.lock, self.cycle, self._lines = threading.Lock(), self, [{"order": {number}}]

        @guard(gate)
        def refund(self, amount):
            return self._lines[0]["order"].pop()

    return Order().refund


@dataclass(slots=True)
class Order:
    number: int

    def refund(self, amount):
        return self.number


def bound_method(gate, number):
    return guard(gate)(Order(number).refund)


def class_method(gate, number):
    class Order:
        order = number

        @classmethod
        @guard(gate)
        def refund(cls, amount):
            return cls.order

    return Order.refund


def closure(gate, number):
    order = {"number": number}

    @guard(gate)
    def refund(amount):
        return order["number"]

    return refund


def closure_under_another_decorator(gate, number):
    def refund(amount):
        return number

    return guard(gate)(wraps(refund)(lambda amount: refund(amount)))


def closure_under_a_librarys_decorator(gate, number):
    @guard(gate)
    @tenacity.retry(stop=tenacity.stop_after_attempt(2))
    def refund(amount):
        return number

    return refund


def named_partial(gate, number):
    def refund(amount, order=None):
        return order

    return guard(gate)(update_wrapper(partial(refund, order=number), refund))


@pytest.mark.parametrize(
    "make",
    [
        method,
        bound_method,
        class_method,
        closure,
        closure_under_another_decorator,
        closure_under_a_librarys_decorator,
        named_partial,
    ],
)
def test_an_approval_covers_an_equal_object_and_no_other(db, gate, make):
    approve(db, make(gate, 1))
    with pytest.raises(ApprovalRequired):
        make(gate, 2)(80)
    assert make(gate, 1)(80) == 1


@pytest.fixture
def shop(gate):
    class Shop:
        def __init__(self, **state):
            vars(self).update(state)

        @guard(gate)
        def refund(self, amount):
            return "refunded"

        @guard(gate, action="refund", receiver=lambda arguments: arguments["self"].name)
        def refund_by_name(self, amount):
            return "refunded"

    return Shop


def test_a_change_to_the_object_ends_its_approval(db, shop):
    changing = shop(basket=["pen"])
    approve(db, changing.refund)
    changing.basket.append("piano")
    with pytest.raises(ApprovalRequired):
        changing.refund(80)


def test_an_approver_sees_ids_and_no_other_state(db, shop):
    with pytest.raises(ApprovalRequired):
        shop(order=7, tenant_id="acme", api_key="hunter2").refund(80)
    [context] = db.pending().values()
    assert json.loads(context)["tool_receiver"]["ids"] == {
        "self.order": 7,
        "self.tenant_id": "acme",
    }
    assert "hunter2" not in context


def test_a_database_connection_counts_as_where_it_leads(db, shop):
    def refund_as(login, amount):
        with psycopg.connect(db.conninfo(login)) as connection:
            return shop(connection=connection).refund(amount)

    approve(db, partial(refund_as, "pep"))
    with pytest.raises(ApprovalRequired):
        refund_as("admin", 80)
    assert refund_as("pep", 80) == "refunded"


def test_any_other_handle_counts_as_itself_however_it_is_used(db, shop):
    one, other = io.StringIO(), io.StringIO()
    approve(db, shop(file=one).refund)
    with pytest.raises(ApprovalRequired):
        shop(file=other).refund(80)
    one.write("used")
    assert shop(file=one).refund(80) == "refunded"


def test_an_object_that_cannot_be_compared_gets_no_approval_until_it_is_named(db, shop):
    with closing(sqlite3.connect(":memory:")) as store:
        for part, fault in [(store, "self.part is of type Connection"), ([0] * 10**6, "too much")]:
            odd = shop(part=part, name="north")
            assert odd.refund(20) == "refunded"
            for _ in range(2):
                with pytest.raises(GateError, match=f"{fault}.*receiver="):
                    odd.refund(80)
                for request_id in db.pending():
                    db.resolve(request_id)

            approve(db, odd.refund_by_name)
            with pytest.raises(ApprovalRequired):
                shop(part=part, name="south").refund_by_name(80)
            assert odd.refund_by_name(80) == "refunded"
            for request_id in db.pending():
                db.resolve(request_id)
                shop(part=part, name="south").refund_by_name(80)


def test_what_a_closure_only_appends_to_may_change(db, gate, ran):
    refund = guard(gate, action="refund")(lambda amount: ran.append(amount))
    approve(db, refund)
    refund(20)
    refund(80)
    assert ran == [20, 80]
