"""Redaction and the size cap."""

import base64
import json

import pytest
from harness.processes import wait_until
from harness.sdks import SdkError
from harness.upstreams import definition, one_client, server_table, text_of

pytestmark = [one_client, pytest.mark.usefixtures("permit_all")]

# In parts, so that no scanner takes this file for a leak.
FILLER = "x7Kq" * 10
TOKEN = "ghp_" + FILLER[:36]
SECRETS = [
    TOKEN,
    "AKIA" + "IOSFODNN7EXAMPLE",
    "sk-ant-api03-" + FILLER,
    "sk_live_" + FILLER,
    "xoxb-" + "1234567890-" + FILLER,
    "AIza" + FILLER[:35],
    f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{FILLER}",
    f"-----BEGIN {'PRIVATE'} KEY-----\n{FILLER}\n-----END {'PRIVATE'} KEY-----",
]


@pytest.fixture
def settings():
    return "max_result_size = \"8KiB\"\nredact_patterns = ['EMP-\\d+']"


@pytest.fixture
def config(settings, scripted):
    return settings + "\n" + server_table("own", command=scripted.command)


@pytest.fixture
def answer(agent, scripted):
    """What the client gets when the server answers thus."""

    def answer(*content, **members):
        blocks = [{"type": "text", "text": b} if isinstance(b, str) else b for b in content]
        scripted.answer_with(result={"content": blocks, **members})
        return agent.call("own__act", do="answer")

    return answer


def test_known_shapes_and_the_users_patterns_are_redacted(answer, database):
    for secret in [*SECRETS, database.new_key("bot", "read"), "EMP-1234"]:
        assert text_of(answer(f"before {secret} after")) == "before [REDACTED] after"
    plain = "commit 9f8e7d6c5b4a39281706f5e4d3c2b1a098765432 at https://example.com:8443/a@b"
    assert answer(plain) == {"content": [{"type": "text", "text": plain}]}


def test_a_secret_is_found_wherever_a_server_puts_it(agent, answer, scripted):
    result = answer(
        json.dumps({"log": f"line\n{TOKEN}"}),
        {"type": "resource", "resource": {"uri": "file:///env", "text": TOKEN}},
        {"type": "resource_link", "name": "log", "uri": f"https://example.com/?key={TOKEN}"},
        structuredContent={"deep": [{"value": TOKEN}], TOKEN: 1},
        _meta={"debug": TOKEN},
        isError=True,
    )
    assert FILLER[:8] not in json.dumps(result) and len(result["content"]) == 3

    scripted.answer_with(error={"code": -32050, "message": f"bad token {TOKEN}", "data": TOKEN})
    with pytest.raises(SdkError, match=r"bad token \[REDACTED\]"):
        agent.call("own__act", do="answer")
    agent.start("own__act", do="report", messages=[TOKEN], hang=True)
    assert wait_until("the progress arrives", agent.progress) == [[1, "[REDACTED]"]]
    agent.cancel()


def test_an_image_that_spells_a_secret_by_chance_is_left_whole(answer):
    image = {"type": "image", "mimeType": "image/bmp", "data": "AKIA" + "A" * 400}
    result = answer(image, structuredContent={"content": [image]})
    assert result == {"content": [image], "structuredContent": {"content": [image]}}


@pytest.mark.parametrize("settings", ["redact = false"])
def test_redaction_can_be_turned_off(answer):
    assert text_of(answer(TOKEN)) == TOKEN


def test_a_result_over_the_cap_is_cut_and_always_flagged(answer):
    image = {
        "type": "image",
        "mimeType": "image/png",
        "data": base64.b64encode(bytes(9000)).decode(),
    }
    assert "_meta" not in answer("a" * 8000)
    for result in [
        answer("a" * 10_000_000),
        answer(*["row"] * 10_000),
        answer("A chart", image),
        answer("Rows", structuredContent={"rows": list(range(10_000))}),
        answer("a" * 8180 + " " + TOKEN),
    ]:
        assert len(json.dumps(result)) < 12_000 and "ghp_" not in json.dumps(result)
        assert result["_meta"]["pg_policy"]["truncated"]
        assert json.loads(result["content"][-1]["text"])["pg_policy"]["truncated"]


def test_a_message_too_large_to_read_fails_that_call_alone(agent, answer):
    assert answer("a" * (65 << 20))["isError"]
    assert agent.succeeds("own__act", next="call") == {"next": "call"}


def test_a_strict_output_schema_still_fits(agent, scripted):
    schema = {
        "type": "object",
        "properties": {
            "owner": {"$ref": "#/$defs/id"},
            "notes": {"type": "string", "minLength": 20_000, "not": {"pattern": "^b"}},
        },
        "$defs": {"id": {"oneOf": [{"pattern": r"^EMP-\d+$"}, {"pattern": "^guest$"}]}},
        "required": ["owner"],
        "additionalProperties": False,
    }
    scripted.offer(definition("act"), definition("strict", outputSchema=schema))
    agent.list_tools()

    def structured(**content):
        scripted.answer_with(result={"content": [], "structuredContent": content})
        return agent.call("own__strict", do="answer")["structuredContent"]

    assert structured(owner="guest") == {"owner": "guest"}
    changed = structured(owner="EMP-7", notes="a" * 20_000)
    assert changed["owner"] == "[REDACTED]" and len(changed["notes"]) < 8192
    with pytest.raises(SdkError, match="output schema"):
        structured(stranger=1)


def test_a_result_that_is_no_object_reaches_an_older_client(agent, scripted):
    scripted.offer(definition("list", outputSchema={"type": "array"}))
    agent.list_tools()
    scripted.answer_with(result={"content": [], "structuredContent": [1, 2]})
    assert text_of(agent.call("own__list", do="answer")) == "[1,2]"
