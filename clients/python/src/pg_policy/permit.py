"""An allowed call while it runs: its limits, its notices and its outcome."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Any, Self

from . import failing_rows, rows
from .client import Client
from .decision import Decision
from .errors import (
    GateError,
    InvalidArguments,
    PolicyError,
    ResultTruncated,
    ResultWithheld,
    ToolTimeout,
)

logger = logging.getLogger("pg_policy")

_current: ContextVar[Decision] = ContextVar("pg_policy.decision")

# The first that matches gives the status; None means that the tool did not fail.
_STATUS_OF_ERROR: tuple[tuple[type[BaseException], str | None], ...] = (
    (ResultTruncated, "truncated"),
    (ResultWithheld, "withheld"),
    (ToolTimeout, "timeout"),
    (Exception, "error"),
    (GeneratorExit, None),
    (BaseException, "cancelled"),
)


def current_decision() -> Decision:
    """The decision that let the running tool run."""
    try:
        return _current.get()
    except LookupError:
        raise LookupError("current_decision() works only inside a guarded tool") from None


def tell_model(error: PolicyError) -> str:
    """The error as a tool's result. A gate's failure also goes to the log, with its cause."""
    if isinstance(error, InvalidArguments):
        # Its message may hold the model's own words.
        logger.warning("a tool did not run: its arguments are invalid")
    elif isinstance(error, GateError):
        logger.error("a tool did not run: %s", error)
    return error.for_model


class Permit:
    """Leaving `with permit` or `async with permit` records the outcome.

    Its status follows from how the block ended, unless `status` has been set.
    """

    def __init__(
        self, client: Client, tool: str, decision: Decision, left_to_tool: Collection[str]
    ) -> None:
        self.tool = tool
        self.decision = decision
        self.max_rows = None if "max_rows" in left_to_tool else decision.max_rows
        # Only a result that is cut to its rows passes through here to be measured.
        is_measured = self.max_rows is not None and "max_bytes" not in left_to_tool
        self.max_bytes = decision.max_bytes if is_measured else None
        self._bytes = 0
        self.notices = decision.guidance
        self.status: str | None = None
        self.rows: int | None = None
        self._client = client
        self._hides_failing_rows = bool(decision.raw.get("hide_failing_rows"))
        self._has_started = False
        self._never_ran = False
        timeout_ms = None if "timeout_ms" in left_to_tool else decision.timeout_ms
        self._deadline = None if timeout_ms is None else time.monotonic() + timeout_ms / 1000

    @contextmanager
    def preparing(self) -> Iterator[None]:
        """Goes around what comes before the tool. If that fails, the call is refunded."""
        try:
            yield
        except BaseException:
            self._never_ran = True
            raise

    @contextmanager
    def running(self) -> Iterator[None]:
        """Goes around the tool's own code, and never around a `yield`."""
        if self._deadline is not None and time.monotonic() >= self._deadline:
            self._never_ran = not self._has_started
            raise self._timed_out()
        self._has_started = True
        token = _current.set(self.decision)
        try:
            yield
        except Exception as error:
            # A tool that has a status already has paused, and not failed.
            if self.status is None and (safe := self.screen_error(str(error))) != str(error):
                self.status = "error"
                raise ResultWithheld(f"{self.tool} raised {type(error).__name__}: {safe}") from None
            raise
        finally:
            _current.reset(token)

    @asynccontextmanager
    async def arunning(self) -> AsyncIterator[None]:
        """`running`, which also cancels the tool at `timeout_ms`."""
        remaining = None if self._deadline is None else self._deadline - time.monotonic()
        timeout = asyncio.timeout(remaining)
        try:
            async with timeout:
                with self.running():
                    yield
        except TimeoutError:
            if not timeout.expired():
                raise
            raise self._timed_out() from None

    def screen(self, result: Any) -> Any:
        """Leaves out a failing row, if the principal may not read the table."""
        return failing_rows.withhold_from_result(result) if self._hides_failing_rows else result

    def screen_error(self, text: str) -> str:
        """`screen` for what is known to be an error, and so can be cut on less evidence."""
        return failing_rows.withhold_from_error(text) if self._hides_failing_rows else text

    def cut(self, result: Any) -> Any:
        """Applies `screen`, `max_rows` and `max_bytes`. The parts of one result share the limits."""
        result = self.screen(result)
        if self.max_rows is None:
            if isinstance(result, list):
                self.rows = (self.rows or 0) + len(result)
            return result
        kept = rows.cut(result, self.max_rows - (self.rows or 0))
        self.rows = (self.rows or 0) + kept.rows
        if kept.truncated:
            self.note_cut()
        self._measure(kept.value)
        return kept.value

    def _measure(self, part: object) -> None:
        if self.max_bytes is not None:
            self._bytes += len(str(part).encode(errors="replace"))
            if self._bytes > self.max_bytes:
                raise ResultWithheld(
                    f"the result is larger than policy allows: max_bytes is {self.max_bytes}; "
                    "ask for fewer rows, or fewer or shorter values"
                )

    def take_row(self, row: object) -> bool:
        """Counts a streamed row, unless it is one too many."""
        if (self.rows or 0) == self.max_rows:
            self.note_cut()
            return False
        self._measure(row)
        self.rows = (self.rows or 0) + 1
        return True

    @property
    def truncated(self) -> bool:
        return self.cut_notice in self.notices

    @property
    def cut_notice(self) -> str:
        return f"Policy cut this result to its first {self.max_rows} rows; there are more."

    def note_cut(self) -> None:
        if not self.truncated:
            self.notices.append(self.cut_notice)

    def report(self, error: BaseException | None = None) -> None:
        """Never raises: the tool has run, and an error now would invite a second run."""
        status = (
            self.status
            or next((s for kind, s in _STATUS_OF_ERROR if isinstance(error, kind)), None)
            or ("truncated" if self.truncated else "success")
        )
        try:
            if self._never_ran:
                self._client.settle_failure(self.decision.log_id, status)
            else:
                self._client.log_outcome(self.decision.log_id, status, self.rows)
        except GateError as failure:
            logger.error("the outcome of %s was not recorded: %s", self.decision.log_id, failure)

    def abandon(self, status: str) -> None:
        """Records that the tool will not run after all, which refunds the call."""
        self.status, self._never_ran = status, True
        self.report()

    async def areport(self, error: BaseException | None = None) -> None:
        await asyncio.shield(asyncio.to_thread(self.report, error))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self.report(error)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, _type: object, error: BaseException | None, _traceback: object
    ) -> None:
        await self.areport(error)

    def _timed_out(self) -> ToolTimeout:
        return ToolTimeout(f"policy stopped {self.tool} after {self.decision.timeout_ms} ms")
