"""Letta: answers an agent's approval requests. The tools themselves run on Letta's server."""

import json
from collections.abc import Iterable
from decimal import Decimal

from letta_client.types import ToolReturnMessage
from letta_client.types.agents import (
    ApprovalCreateParam,
    ApprovalRequestMessage,
    ApprovalReturnParam,
    ToolCall,
)

from .errors import GateError, InvalidArguments, PolicyError
from .gate import Arguments, Gate
from .permit import Permit, tell_model

__all__ = ["Approver"]


class Approver:
    """Governs the tools that are marked as requiring approval. Letta runs the rest unasked."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._running: dict[str, Permit] = {}

    def reply(self, messages: Iterable[object]) -> ApprovalCreateParam | None:
        """Takes a response's messages, and gives the message to send back, if one is due.

        It also records the outcome of each call that it approved earlier.
        """
        calls: list[ToolCall] = []
        for message in messages:
            if isinstance(message, ToolReturnMessage):
                self._record(message)
            elif isinstance(message, ApprovalRequestMessage):
                calls += _calls_in(message)
        if not calls:
            return None
        return {"type": "approval", "approvals": [self._answer(call) for call in calls]}

    def _answer(self, call: ToolCall) -> ApprovalReturnParam:
        answer: ApprovalReturnParam = {
            "type": "approval",
            "tool_call_id": call.tool_call_id,
            "approve": False,
        }
        try:
            permit = self._gate.admit(call.name, _arguments(call))
        except PolicyError as error:
            return {**answer, "reason": tell_model(error)}
        self._running[call.tool_call_id] = permit
        return {**answer, "approve": True, "reason": "\n".join(permit.notices) or None}

    def _record(self, message: ToolReturnMessage) -> None:
        statuses = {message.tool_call_id: message.status}
        statuses.update({each.tool_call_id: each.status for each in message.tool_returns or []})
        for call_id, status in statuses.items():
            if permit := self._running.pop(call_id, None):
                permit.status = status
                permit.report()


def _calls_in(message: ApprovalRequestMessage) -> list[ToolCall]:
    calls = message.tool_calls or message.tool_call
    listed = calls if isinstance(calls, list) else [calls]
    if not all(call.name and call.tool_call_id and call.arguments is not None for call in listed):
        raise GateError("this approval request is a fragment; do not stream tokens")
    return [ToolCall.model_validate(call.model_dump()) for call in listed]


def _arguments(call: ToolCall) -> Arguments:
    try:
        arguments = json.loads(call.arguments, parse_float=Decimal)
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        raise InvalidArguments("the arguments are not a JSON object")
    return arguments
