"""LangGraph and LangChain agents: the thread is the session, and a hold is an interrupt."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any, NoReturn

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphBubbleUp
from langgraph.graph import END
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel, ValidationError, create_model

from .errors import ApprovalRequired, InvalidArguments, PolicyError, ResultWithheld, ToolTimeout
from .gate import Arguments, Gate
from .json_schema import checked
from .parsed import as_json
from .permit import Permit, tell_model
from .receiver import bound_into_tool

__all__ = ["PolicyMiddleware", "route_tools", "tool_node"]

_Result = ToolMessage | Command[Any]


class PolicyMiddleware(AgentMiddleware[Any, Any]):
    """For `create_agent`. List it last, so that nothing changes or repeats a decided call."""

    def __init__(self, gate: Gate) -> None:
        self.gate = gate

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]
    ) -> _Result:
        _check_wiring(request, handler)
        gate, name = self._gate_for(request), request.tool_call["name"]
        try:
            permit = gate.admit(
                name,
                _arguments(request),
                enforces=["max_rows"],
                bound=bound_into_tool(request.tool, BaseTool),
            )
        except PolicyError as error:
            return _refuse(request, error)
        try:
            with permit:
                with permit.running(), _noting_pause(permit):
                    result = handler(request)
                return _shape(permit, request, result)
        except ResultWithheld as error:
            return _error_message(request, error)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        _check_wiring(request, handler)
        gate, name = self._gate_for(request), request.tool_call["name"]
        # A tool without a coroutine runs in a thread, which nothing can stop.
        stoppable = getattr(request.tool, "coroutine", None) is not None
        enforces = ["max_rows", "timeout_ms"] if stoppable else ["max_rows"]
        try:
            permit = await gate.aadmit(
                name,
                _arguments(request),
                enforces=enforces,
                bound=bound_into_tool(request.tool, BaseTool),
            )
        except PolicyError as error:
            return _refuse(request, error)
        try:
            async with permit:
                async with permit.arunning():
                    with _noting_pause(permit):
                        result = await handler(request)
                return _shape(permit, request, result)
        except (ResultWithheld, ToolTimeout) as error:
            return _error_message(request, error)

    def _gate_for(self, request: ToolCallRequest) -> Gate:
        thread_id = request.runtime.config.get("configurable", {}).get("thread_id")
        return self.gate if thread_id is None else replace(self.gate, session=str(thread_id))


def tool_node(
    gate: Gate, tools: Sequence[BaseTool | Callable[..., Any]], **options: Any
) -> ToolNode:
    """A `ToolNode` for a graph of your own, to be reached through `route_tools`."""
    middleware = PolicyMiddleware(gate)
    return ToolNode(
        tools,
        wrap_tool_call=middleware.wrap_tool_call,
        awrap_tool_call=middleware.awrap_tool_call,
        **options,
    )


def route_tools(state: Any, node: str = "tools", messages_key: str = "messages") -> Any:
    """Replaces `tools_condition`. Each call is a task of its own, so a finished one is saved."""
    messages = state[messages_key] if isinstance(state, Mapping) else getattr(state, messages_key)
    calls = messages[-1].tool_calls if isinstance(messages[-1], AIMessage) else []
    return [Send(node, [call]) for call in calls] or END


def _check_wiring(request: ToolCallRequest, handler: object) -> None:
    path = request.runtime.config.get("metadata", {}).get("langgraph_path", ())
    if tuple(path[:1]) == ("__pregel_pull",):
        raise RuntimeError(
            "this tool node runs its calls as one task, so resuming a hold would repeat the "
            "others; reach it through pg_policy.langgraph.route_tools"
        )
    # LangChain gives the last middleware the node's own handler, and each other one this closure.
    if getattr(handler, "__name__", None) == "call_inner":
        raise RuntimeError(
            "a later middleware could change or repeat a decided call; list PolicyMiddleware last"
        )


def _arguments(request: ToolCallRequest) -> Arguments:
    """As the tool will get them: a rule on `force == true` must also see the model's "yes"."""
    tool, sent = request.tool, request.tool_call["args"]
    if tool is None:
        raise InvalidArguments("there is no tool of that name")
    schema = tool.args_schema
    if not (isinstance(schema, type) and issubclass(schema, BaseModel)):
        return checked(convert_to_openai_tool(tool)["function"].get("parameters", {}), sent)
    # `tool_call_schema` says what the model may set, but has lost the aliases and validators.
    offered: Any = tool.tool_call_schema
    injected = frozenset(schema.model_fields.keys() - offered.model_fields.keys())
    try:
        parsed = _without(schema, injected).model_validate(_omit(sent, injected))
    except ValidationError as error:
        misfits = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise InvalidArguments("; ".join(misfits)) from None
    return _omit(as_json(parsed), injected)


@lru_cache(maxsize=1024)
def _without(schema: type[BaseModel], injected: frozenset[str]) -> type[BaseModel]:
    optional: dict[str, Any] = dict.fromkeys(injected, (Any, None))
    return create_model(schema.__name__, __base__=schema, **optional) if injected else schema


def _omit(arguments: Arguments, names: frozenset[str]) -> Arguments:
    return {name: value for name, value in arguments.items() if name not in names}


@contextmanager
def _noting_pause(permit: Permit) -> Iterator[None]:
    """A tool's own `interrupt()` is an exception, but not a failure."""
    try:
        yield
    except GraphBubbleUp:
        permit.status = "interrupted"
        raise


def _refuse(request: ToolCallRequest, error: PolicyError) -> ToolMessage:
    if isinstance(error, ApprovalRequired):
        _pause(request, error)
    return _error_message(request, error)


def _pause(request: ToolCallRequest, hold: ApprovalRequired) -> NoReturn:
    # Resuming starts the task again, so the database has just been asked, and the hold is still
    # pending. `interrupt` returns each earlier resume value once, and then raises.
    while True:
        interrupt(
            {
                "type": "pg_policy.approval_required",
                "request_id": hold.request_id,
                "expires_at": hold.decision.raw["expires_at"],
                "reasons": list(hold.reasons),
                "tool_call": dict(request.tool_call),
            }
        )


def _error_message(request: ToolCallRequest, error: PolicyError) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(
        tell_model(error), name=call["name"], tool_call_id=call["id"], status="error"
    )


def _shape(permit: Permit, request: ToolCallRequest, result: _Result) -> _Result:
    for message in _messages_in(result):
        if message.tool_call_id != request.tool_call["id"]:
            continue
        if message.status == "error" and isinstance(message.content, str):
            message.content = permit.screen_error(message.content)
        else:
            message.content = permit.screen(message.content)
        if message.status == "error":
            permit.status = "error"
        elif permit.max_rows is not None:
            message.content = _cut(permit, message.content)
        if not permit.notices:
            continue
        notices = "\n".join(permit.notices)
        if isinstance(message.content, str):
            message.content += f"\n\n{notices}"
        else:
            message.content.append({"type": "text", "text": notices})
    return result


def _messages_in(result: object) -> list[ToolMessage]:
    if isinstance(result, Command):
        return _messages_in(result.update)
    if isinstance(result, Mapping):
        return _messages_in(list(result.values()))
    if isinstance(result, list | tuple):
        return [message for part in result for message in _messages_in(part)]
    return [result] if isinstance(result, ToolMessage) else []


def _cut(permit: Permit, content: str | list[Any]) -> Any:
    if isinstance(content, str) or all(isinstance(block, str) for block in content):
        return permit.cut(content)
    kept = []
    for block in content:
        if isinstance(block, str):
            block = {"type": "text", "text": block}
        if block.get("type") != "text":
            kept += permit.cut([block])
        elif text := permit.cut(block["text"]):
            kept.append({**block, "text": text})
    return kept
