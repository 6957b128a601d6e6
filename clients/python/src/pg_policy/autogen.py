"""AutoGen: a workbench that asks before each call of another."""

from asyncio import CancelledError
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any

from autogen_core import CancellationToken
from autogen_core.tools import (
    FunctionTool,
    ImageResultContent,
    StaticStreamWorkbench,
    StaticWorkbench,
    TextResultContent,
    ToolResult,
    ToolSchema,
    Workbench,
)

from .errors import InvalidArguments, PolicyError, ResultWithheld, ToolTimeout
from .gate import Arguments, Gate
from .json_schema import checked
from .permit import Permit, tell_model
from .receiver import bound_into

__all__ = ["GuardedWorkbench"]


# AssistantAgent streams only from this class, so it is the base, though it holds no tools here.
class GuardedWorkbench(StaticStreamWorkbench):
    """Wraps any workbench, such as `StaticWorkbench` or `McpWorkbench`."""

    def __init__(self, gate: Gate, workbench: Workbench) -> None:
        super().__init__([])
        self._gate = gate
        self._inner = workbench

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        cancellation_token: CancellationToken | None = None,
        call_id: str | None = None,
    ) -> ToolResult:
        events = self._guarded(name, arguments or {}, cancellation_token, call_id, stream=False)
        [result] = [event async for event in events]
        assert isinstance(result, ToolResult)
        return result

    def call_tool_stream(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        cancellation_token: CancellationToken | None = None,
        call_id: str | None = None,
    ) -> AsyncGenerator[Any | ToolResult, None]:
        stream = hasattr(self._inner, "call_tool_stream")
        return self._guarded(name, arguments or {}, cancellation_token, call_id, stream=stream)

    async def list_tools(self) -> list[ToolSchema]:
        return await self._inner.list_tools()

    async def start(self) -> None:
        await self._inner.start()

    async def stop(self) -> None:
        await self._inner.stop()

    async def reset(self) -> None:
        await self._inner.reset()

    async def save_state(self) -> Mapping[str, Any]:
        return await self._inner.save_state()

    async def load_state(self, state: Mapping[str, Any]) -> None:
        await self._inner.load_state(state)

    def _to_config(self) -> Any:
        raise NotImplementedError("a GuardedWorkbench cannot be dumped; build it in code")

    async def _guarded(
        self,
        name: str,
        arguments: Arguments,
        token: CancellationToken | None,
        call_id: str | None,
        *,
        stream: bool,
    ) -> AsyncGenerator[Any, None]:
        try:
            judged = await self._checked(name, arguments)
            permit = await self._gate.aadmit(
                name, judged, enforces=["max_rows", "timeout_ms"], bound=self._bound_into(name)
            )
        except PolicyError as error:
            yield _failure(name, error)
            return

        result = None
        try:
            events = self._events(name, arguments, token, call_id, stream=stream)
            async with permit, aclosing(events):
                with permit.preparing():
                    _check_not_cancelled(token)
                while result is None:
                    async with permit.arunning():
                        _check_not_cancelled(token)
                        event = await anext(events)
                    if isinstance(event, ToolResult):
                        result = _shape(permit, event)
                    else:
                        yield event
        except (ResultWithheld, ToolTimeout) as error:
            result = _failure(name, error)
        yield result

    async def _events(self, *call: Any, stream: bool) -> AsyncGenerator[Any, None]:
        inner: Any = self._inner
        if not stream:
            yield await inner.call_tool(*call)
            return
        async with aclosing(inner.call_tool_stream(*call)) as events:
            async for event in events:
                yield event

    def _bound_into(self, name: str) -> Arguments:
        """AutoGen has no public way to a static workbench's tools, or to a tool's function."""
        if not isinstance(self._inner, StaticWorkbench):
            return {}
        name = self._inner._override_name_to_original.get(name, name)
        tool = next((tool for tool in self._inner._tools if tool.name == name), None)
        return bound_into(tool._func if isinstance(tool, FunctionTool) else tool)

    async def _checked(self, name: str, arguments: Arguments) -> Arguments:
        tool = next((tool for tool in await self.list_tools() if tool["name"] == name), None)
        if tool is None:
            raise InvalidArguments("there is no tool of that name")
        return checked(tool.get("parameters", {}), arguments)


def _check_not_cancelled(token: CancellationToken | None) -> None:
    if token and token.is_cancelled():
        raise CancelledError


def _failure(name: str, error: PolicyError) -> ToolResult:
    return ToolResult(
        name=name, result=[TextResultContent(content=tell_model(error))], is_error=True
    )


def _shape(permit: Permit, result: ToolResult) -> ToolResult:
    parts: list[TextResultContent | ImageResultContent] = []
    if result.is_error:
        permit.status = "error"
    screen = permit.screen_error if result.is_error else permit.screen
    for part in result.result:
        if isinstance(part, TextResultContent):
            part = TextResultContent(content=screen(part.content))
        if result.is_error or permit.max_rows is None:
            parts.append(part)
        elif not isinstance(part, TextResultContent):
            parts += permit.cut([part])
        elif text := permit.cut(part.content):
            parts.append(TextResultContent(content=text))
    parts += [TextResultContent(content=notice) for notice in permit.notices]
    return result.model_copy(update={"result": parts})
