import asyncio
import enum
import json
from datetime import UTC, datetime
from decimal import Decimal

import manual
import pytest
from database import HOLD_LARGE_REFUNDS
from pg_policy import Client, GateError, InvalidArguments, Obligation


def test_decisions_are_typed_and_true_only_when_they_allow(db, client):
    db.policies(HOLD_LARGE_REFUNDS + 'guide action tool "read" max_rows 5 obligation "fee" 0.10')
    allowed = client.evaluate("bot", "read")
    assert allowed and allowed.max_rows == 5
    assert Obligation("fee", Decimal("0.10")) in allowed.obligations

    denied = client.evaluate("bot", "wipe")
    assert not denied and (denied.decision, denied.reasons) == ("deny", ("No wiping",))

    held = client.evaluate("bot", "refund", {"arguments": {"amount": 80}})
    assert not held and held.request_id in db.pending()
    assert held.expires_at > datetime.now(UTC)


def test_every_part_of_a_request_is_a_bound_value(db, client):
    odd = "x'); DROP TABLE t; -- %s $1 \\ é😀"
    db.policies(
        'permit principal user "x*" action job "x*" resource file "x*" '
        "when { context.note == resource.id }"
    )
    types = {"principal_type": "user", "action_type": "job"}
    assert client.evaluate(odd, odd, {"note": odd}, resource=("file", odd), session=odd, **types)
    assert db.log("decision", "user_id, tool_name, session_id") == [(odd, odd, odd)]


def test_an_id_may_be_a_number(db, client):
    db.policies('permit resource order "1042"')
    assert client.evaluate("bot", "refund", resource=("order", 1042), session=7)


def test_numbers_keep_their_digits(db, client):
    db.policies("require_approval")
    numbers = [Decimal("12345678901234567890.123456789"), 2**200 + 1, 10**5000 + 1, 0.1, -1e-7]
    client.evaluate("bot", "pay", {"n": numbers})
    [held] = db.pending().values()
    seen = json.loads(held, parse_float=Decimal, parse_int=Decimal)["n"]
    assert seen == [*numbers[:3], Decimal("0.1"), Decimal("-0.0000001")]


def test_enums_of_json_types_are_their_values(db, client):
    db.policies('permit when { context.a == "red" and context.b == 2 }')
    colour, size = enum.StrEnum("Colour", ["red"]), enum.IntEnum("Size", ["s", "m"])
    assert client.evaluate("bot", "paint", {"a": colour.red, "b": size.m})


def cyclic():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        (b"secret", r"context\.a\[0\] is of type bytes"),
        ({"secret"}, "is of type set"),
        (float("nan"), "not a finite number"),
        (Decimal("Infinity"), "not a finite number"),
        ({1: "secret"}, "key of type int"),
        ("secret\0", "has a NUL"),
        ("secret\ud800", "lone surrogate"),
        (cyclic(), "contains itself"),
    ],
    ids=range(8),
)
def test_what_is_not_json_is_named_but_not_quoted(broken_gate, value, complaint):
    with pytest.raises(InvalidArguments, match=complaint) as raised:
        broken_gate.client.evaluate("bot", "read", {"a": [value]})
    assert "secret" not in str(raised.value)


def test_the_async_methods_decide_and_record(db, client):
    db.pack("baseline")

    async def main():
        async with client:
            read = await client.aevaluate_sql("bot", "SELECT 1", session="s")
            await client.alog_outcome(read.log_id, "success", 1)
            return read, await client.aevaluate("bot", "unknown", resource=("file", "a"))

    read, unknown = asyncio.run(main())
    assert read.allowed and read.raw["inspection"]["read_only"] and not unknown.allowed
    assert db.log("outcome", "session_id, status") == [("s", "success")]
    with pytest.raises(GateError, match="closed"):
        client.evaluate("bot", "read")


def test_a_server_error_keeps_its_sqlstate_and_the_client_goes_on(db, client):
    with pytest.raises(GateError) as raised:
        client.evaluate(" ", "read")
    assert raised.value.sqlstate == "22023"
    assert client.evaluate("bot", "read").decision == "deny"


@pytest.mark.parametrize(
    ("override", "fix"),
    [
        ("user={name}_auditor", "member of policy_pep"),
        ("dbname=postgres", "CREATE EXTENSION pg_policy"),
        ("user=nobody_here", '"nobody_here" does not exist'),
    ],
)
def test_a_wrong_set_up_is_named(db, override, fix):
    conninfo = f"{db.conninfo('pep')} {override.format(name=db.name)}"
    with Client(conninfo) as client, pytest.raises(GateError, match=fix):
        client.evaluate("bot", "read")


def test_bad_options_fail_at_once_without_quoting_a_password():
    with pytest.raises(ValueError, match="neither") as raised:
        Client("postgres//bot:hunter2@db")
    assert "hunter2" not in str(raised.value)
    with pytest.raises(ValueError, match="above zero"):
        Client(statement_timeout=0)
    with pytest.raises(TypeError, match="connection string"):
        Client(object())


def test_the_manual_prints_what_its_comments_say(db, capsys):
    sections = ("What the policies see", "The client")
    names = manual.follow(db, *sections)
    code = "\n".join(manual.blocks(s, "python") for s in ("Guard a function", *sections))
    promised = [line.partition("  # ")[2] for line in code.splitlines() if "print(" in line]
    assert capsys.readouterr().out.splitlines() == promised

    db.resolve(*db.pending())
    assert names["refund"](1043, 80) == "refunded 80"
