"""CrewAI agents, each a principal named for its role.

The tools are wrapped, not hooked: CrewAI runs the tool when a hook fails, hides a hook's reason
from the model, and retries a failed tool without asking the hook again.
"""

import asyncio
import os
from dataclasses import replace
from typing import Any, Self

from crewai import Agent, Task
from crewai.tools import BaseTool
from crewai.tools.agent_tools.base_agent_tools import BaseAgentTool
from crewai.tools.tool_failure import ToolFailure
from crewai.utilities.agent_utils import parse_tools
from crewai.utilities.string_utils import sanitize_tool_name
from pydantic import Field, InstanceOf

from .errors import GateError, PolicyError, ResultWithheld
from .gate import Gate
from .parsed import as_json
from .permit import Permit, tell_model
from .receiver import bound_into_tool

__all__ = ["GuardedAgent"]

os.environ.setdefault("CREWAI_DISABLE_TELEMETRY", "true")

if not hasattr(Agent, "_prepare_kickoff"):
    raise ImportError("pg_policy cannot guard Agent.kickoff in this version of CrewAI")


class GuardedAgent(Agent):
    """An `Agent` whose every tool goes through `gate`: its own, its task's and delegation.

    With `Gate(client, "crew")`, the role "Data Analyst" is the principal `crew:data_analyst`.
    """

    # Optional only because `Agent.copy` builds a new agent from the fields that can be dumped.
    gate: InstanceOf[Gate] | None = Field(default=None, exclude=True)

    def copy(self) -> Self:  # type: ignore[override]
        copied = super().copy()
        copied.gate = self.gate
        return copied

    def set_cache_handler(self, cache_handler: Any) -> None:
        # A result from the crew's cache would reach this agent without a decision.
        self.cache = False
        super().set_cache_handler(cache_handler)

    def create_agent_executor(
        self, tools: list[BaseTool] | None = None, task: Task | None = None
    ) -> None:
        super().create_agent_executor(tools, task)
        self._guard_tools_of(self.agent_executor)

    def _prepare_kickoff(self, *args: Any, **kwargs: Any) -> Any:
        prepared = super()._prepare_kickoff(*args, **kwargs)
        self._guard_tools_of(prepared[0])
        return prepared

    def _guard_tools_of(self, executor: Any) -> None:
        if (crew_gate := self.gate) is None:
            raise GateError(f"the agent {self.role!r} has no gate; pass gate=Gate(client, 'crew')")
        if self.checkpoint or getattr(self.crew, "checkpoint", None):
            raise GateError("CrewAI would restore this agent without its gate; turn checkpoint off")
        # As written, before a kickoff's inputs are filled in, so that they cannot pick it.
        role = "_".join((self._original_role or self.role).lower().split())
        gate = replace(crew_gate, principal=lambda: f"{crew_gate.principal_id()}:{role}")
        executor.original_tools = [_GuardedTool.around(t, gate) for t in executor.original_tools]
        executor.tools = parse_tools(executor.original_tools)


class _GuardedTool(BaseTool):
    inner: InstanceOf[BaseTool] = Field(exclude=True)
    gate: InstanceOf[Gate] = Field(exclude=True)

    @classmethod
    def around(cls, tool: BaseTool, gate: Gate) -> BaseTool:
        shared = {name: getattr(tool, name) for name in BaseTool.model_fields}
        # The result is already text, which may end in notices.
        shared["result_schema"] = None
        return cls(**shared, inner=tool, gate=gate)

    def _run(self, **arguments: Any) -> Any:
        # A refusal is returned, since CrewAI would answer an exception by trying again.
        try:
            name = sanitize_tool_name(self.name)
            # A delegation tool holds the whole crew, and its arguments name the coworker.
            is_delegation = isinstance(self.inner, BaseAgentTool)
            bound = None if is_delegation else bound_into_tool(self.inner, BaseTool)
            permit = self.gate.admit(name, as_json(arguments), enforces=["max_rows"], bound=bound)
        except PolicyError as error:
            return ToolFailure(message=tell_model(error))
        try:
            with permit:
                return self._run_inner(permit, arguments)
        except ResultWithheld as error:
            return ToolFailure(message=tell_model(error))

    def _run_inner(self, permit: Permit, arguments: dict[str, Any]) -> str | ToolFailure:
        with permit.running():
            result = self.inner._run(**arguments)
            if asyncio.iscoroutine(result):
                result = asyncio.run(result)
        if isinstance(result, ToolFailure):
            permit.status = "error"
            return result.model_copy(update={"message": permit.screen_error(result.message)})
        if isinstance(result, list | tuple):
            text = self.inner.format_output_for_agent(permit.cut(result))
        else:
            text = permit.cut(self.inner.format_output_for_agent(result))
        return "\n\n".join([text, *permit.notices])
