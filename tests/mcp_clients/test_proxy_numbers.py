"""Numbers keep every digit, on their way to a server and back, and in a hold."""

import json
import urllib.request
from decimal import Decimal

import pytest
from harness.sdks import HANDSHAKE, Sdk
from harness.upstreams import definition, server_table

LARGE = 12345678901234567890123
NUMBERS = f"[{LARGE}, -{LARGE}, {10**60 + 1}, 0.12345678901234567890123, 1.10, 1e400, 1e-400, 2.5]"


@pytest.fixture
def config(scripted):
    return server_table("own", command=scripted.command)


@pytest.fixture
def mirror(gateway, database):
    """Sends numbers as text, since the SDKs would round some of them."""
    key = database.new_key("bot", "write")

    def mirror(numbers):
        call = f'{{"name": "own__act", "arguments": {{"do": "mirror", "numbers": {numbers}}}}}'
        request = urllib.request.Request(
            f"{gateway.url}/mcp",
            f'{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {call}}}'.encode(),
            {
                "Authorization": f"Bearer {key}",
                "Content-Type": "application/json",
                "Accept": "application/json, text/event-stream",
            },
        )
        with urllib.request.urlopen(request) as response:
            return json.load(response, parse_float=Decimal)["result"]["structuredContent"]

    return mirror


def test_an_approved_call_has_the_very_numbers_that_were_held(
    mirror, database, gateway, approver_key
):
    sent = json.loads(NUMBERS, parse_float=Decimal)
    hold = mirror(NUMBERS)["request_id"]
    query = "SELECT (arguments #> '{arguments,numbers}')::text FROM pg_policy.pending_requests"
    assert json.loads(database.value(query, role="postgres"), parse_float=Decimal) == sent

    gateway.resolve(hold, approver_key, "approve")
    assert mirror(NUMBERS.replace(str(LARGE), str(LARGE + 1), 1))["request_id"] != hold
    assert repr(mirror(NUMBERS)["params"]["arguments"]["numbers"]) == repr(sent)


@pytest.mark.usefixtures("permit_all")
@pytest.mark.parametrize("sdk", [Sdk("python", 1, HANDSHAKE)], ids=str)
def test_a_large_integer_passes_in_a_schema_a_call_and_a_redacted_block(connect, scripted):
    schema = {"type": "object", "properties": {"id": {"maximum": LARGE, "minimum": 0.5}}}
    scripted.offer(definition("act", inputSchema=schema))
    agent = connect("bot")
    assert agent.list_tools()["own__act"]["inputSchema"] == schema
    assert agent.succeeds("own__act", id=LARGE) == {"id": LARGE}

    block = {"type": "text", "annotations": {"priority": 0.5}, "_meta": {"id": LARGE}}
    scripted.answer_with(result={"content": [block | {"text": "a://b:hunter2@c"}]})
    [redacted] = agent.call("own__act", do="answer")["content"]
    assert (
        redacted["text"] == "a://b:[REDACTED]@c"
        and LARGE in (redacted.get("_meta") or redacted["meta"]).values()
    )
