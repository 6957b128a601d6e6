"""No Letta server runs here: the messages are made by, and checked against, its client's types."""

import json

import httpx
import manual
import pytest
from database import HOLD_LARGE_REFUNDS
from letta_client import Letta
from letta_client.types import ToolReturnMessage
from letta_client.types.agents import ApprovalRequestMessage, ApprovalReturn
from pg_policy import GateError
from pg_policy.letta import Approver

ENVELOPE = {"id": "message-1", "date": "2026-01-01T00:00:00Z"}


def request(*calls):
    listed = [{"name": n, "arguments": a, "tool_call_id": str(i)} for i, (n, a) in enumerate(calls)]
    return ApprovalRequestMessage(
        **ENVELOPE, message_type="approval_request_message", tool_call=listed[0], tool_calls=listed
    )


def returned(call_id, status):
    return ToolReturnMessage(
        **ENVELOPE,
        message_type="tool_return_message",
        tool_call_id=call_id,
        status=status,
        tool_return="",
    )


def answers(approver, message):
    return [ApprovalReturn.model_validate(each) for each in approver.reply([message])["approvals"]]


def test_each_call_of_a_request_is_answered_and_its_outcome_recorded(db, gate):
    db.policies(HOLD_LARGE_REFUNDS)
    approver, large = Approver(gate), ("refund", '{"amount": 50.000000000000000001}')
    message = request(("refund", '{"amount": 5}'), ("wipe", "{}"), large)
    allowed, denied, held = answers(approver, message)
    [request_id] = db.pending()
    assert (allowed.tool_call_id, allowed.approve) == ("0", True)
    assert not denied.approve and "No wiping" in denied.reason
    assert not held.approve and request_id in held.reason

    assert approver.reply([returned("0", "error"), returned("1", "error")]) is None
    assert db.outcomes() == [("error", None)]
    db.resolve(request_id)
    assert answers(approver, request(large))[0].approve


def test_a_request_with_only_the_single_call_field_is_answered(db, gate):
    db.policies("permit")
    message = request(("read", "{}")).model_copy(update={"tool_calls": None})
    assert answers(Approver(gate), message)[0].approve


def test_whatever_cannot_be_decided_or_honoured_is_refused(db, gate, broken_gate):
    db.policies('permit\nguide action tool "list" max_rows 5')
    message = request(("read", "{"), ("read", "[]"), ("read", '{"n": NaN}'), ("list", "{}"))
    assert [each.approve for each in answers(Approver(gate), message)] == [False] * 4
    assert not answers(Approver(broken_gate), request(("read", "{}")))[0].approve


def test_a_streamed_fragment_is_an_error(gate):
    with pytest.raises(GateError, match="fragment"):
        Approver(gate).reply([ApprovalRequestMessage(**ENVELOPE, tool_call={"name": "read"})])


def test_the_manual_through_the_real_client(db):
    script = [request(("refund", '{"order": 1042, "amount": 20}')), returned("0", "success")]
    sent = []

    def respond(http_request):
        sent.append(json.loads(http_request.content))
        return httpx.Response(200, json={"messages": [script.pop(0).model_dump(mode="json")]})

    http = httpx.Client(transport=httpx.MockTransport(respond))
    letta = Letta(base_url="http://localhost", api_key="unused", http_client=http)
    manual.follow(db, "Letta", letta=letta, agent_id="agent-1")
    approval = {"type": "approval", "tool_call_id": "0", "approve": True, "reason": None}
    assert sent[1] == {"messages": [{"type": "approval", "approvals": [approval]}]}
    assert db.outcomes() == [("success", None)] * 2
