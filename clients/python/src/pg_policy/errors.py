"""Why a tool did not run, or why its result is not whole."""

from collections.abc import Sequence
from typing import Any

from .decision import Decision


class PolicyError(Exception):
    """The base of every error of this package."""

    @property
    def for_model(self) -> str:
        """What to tell the model in place of the tool's result."""
        return str(self)


class GateError(PolicyError):
    """No decision could be had, so the tool did not run."""

    def __init__(self, message: str, sqlstate: str | None = None) -> None:
        super().__init__(message)
        self.sqlstate = sqlstate

    @property
    def for_model(self) -> str:
        # The cause names hosts and roles, which are none of the model's business.
        return "the policy check failed, so the tool did not run; try again later"


class InvalidArguments(GateError):
    """The arguments cannot be shown to the policies, so the tool did not run."""

    @property
    def for_model(self) -> str:
        return f"the tool did not run: {self}"


class PolicyDenied(PolicyError):
    """The call was denied, or allowed on an obligation that cannot be honoured."""

    def __init__(self, decision: Decision, reasons: Sequence[str] | None = None) -> None:
        super().__init__(decision, reasons)
        self.decision = decision
        self.reasons = tuple(reasons or decision.reasons)

    def __str__(self) -> str:
        return "\n".join([f"denied by policy: {'; '.join(self.reasons)}", *self.decision.guidance])


class ApprovalRequired(PolicyError):
    """The call waits for a person. Once it is approved, the same call runs, once."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision)
        self.decision = decision
        self.reasons = decision.reasons
        self.request_id = decision.request_id

    def __str__(self) -> str:
        held = f"held for approval: {'; '.join(self.reasons)}"
        retry = f"Once request {self.request_id} is approved, make exactly the same call again."
        return "\n".join([held, retry, *self.decision.guidance])


class ResultWithheld(PolicyError):
    """The tool ran, but its result cannot be cut to the limits, or its error may quote a hidden row."""


class ResultTruncated(ResultWithheld):
    """The result has more rows than `max_rows`.

    `partial` is the allowed part. For a stream it is None, since that part has been yielded.
    """

    def __init__(self, message: str, partial: Any = None) -> None:
        super().__init__(message)
        self.partial = partial


class ToolTimeout(PolicyError):
    """The tool was cancelled at the policy's `timeout_ms`."""
