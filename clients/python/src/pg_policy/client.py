"""The extension's decision functions, called from Python."""

import asyncio
import math
import weakref
from collections.abc import Mapping
from typing import Any, Self

import psycopg
from psycopg.conninfo import conninfo_to_dict

from .connections import Connections
from .decision import Decision
from .encoding import storable, to_json
from .errors import GateError

Context = Mapping[str, Any]
Resource = tuple[str, str]

# Results come as text, so that an application's own JSON loader cannot round their numbers.
_EVALUATE = "SELECT pg_policy.evaluate(%s, %s, %s, %s, %s, %s::text, %s::jsonb, %s::text)::text"
_EVALUATE_SQL = "SELECT pg_policy.evaluate_sql(%s, %s, %s::jsonb, %s::text)::text"
_LOG_OUTCOME = "SELECT pg_policy.log_outcome(%s::uuid, %s, %s::bigint)::text"

_HINTS = {
    "3F000": "Run CREATE EXTENSION pg_policy in this database.",
    "42501": "Connect as a member of policy_pep.",
}


class Client:
    """Asks for decisions on connections of its own, which it opens as it needs them.

    One client serves any number of threads, tasks and event loops. Each `a...` method is its
    namesake run in a worker thread. Every failure is a `GateError`. Timeouts are in seconds.
    """

    def __init__(
        self,
        conninfo: str = "",
        *,
        connect_timeout: float = 5,
        statement_timeout: float = 10,
        max_connections: int = 4,
    ) -> None:
        if not isinstance(conninfo, str):
            raise TypeError("pass a connection string: the client opens connections of its own")
        if not all(0 < n < math.inf for n in (connect_timeout, statement_timeout, max_connections)):
            raise ValueError("the timeouts and max_connections must be finite and above zero")
        try:
            conninfo_to_dict(conninfo)
        except psycopg.Error:
            # libpq's message quotes the string, which may hold a password.
            raise ValueError(
                "conninfo is neither a postgresql:// URL nor key=value pairs"
            ) from None
        self._connections = Connections(
            conninfo, connect_timeout, statement_timeout, max_connections
        )
        weakref.finalize(self, self._connections.close)

    def evaluate(
        self,
        principal: str,
        action: str,
        context: Context | None = None,
        *,
        resource: Resource = ("*", "*"),
        session: str | None = None,
        principal_type: str = "agent",
        action_type: str = "tool",
    ) -> Decision:
        """Decides and records a call. A refusal is returned, not raised."""
        if isinstance(resource, str) or len(resource) != 2:
            raise GateError("a resource is a pair of type and id, such as ('order', '1042')")
        request = (principal_type, principal, action_type, action, *resource)
        return Decision.from_json(self._call(_EVALUATE, *request, to_json(context or {}), session))

    def evaluate_sql(
        self,
        principal: str,
        sql: str,
        context: Context | None = None,
        *,
        session: str | None = None,
    ) -> Decision:
        """Decides on what `sql` would do, without running it."""
        answer = self._call(_EVALUATE_SQL, principal, sql, to_json(context or {}), session)
        return Decision.from_json(answer)

    def log_outcome(self, log_id: str, status: str, rows: int | None = None) -> None:
        """Records what came of an allowed call. `status` is one word."""
        self._call(_LOG_OUTCOME, log_id, status, rows)

    async def aevaluate(
        self,
        principal: str,
        action: str,
        context: Context | None = None,
        *,
        resource: Resource = ("*", "*"),
        session: str | None = None,
        principal_type: str = "agent",
        action_type: str = "tool",
    ) -> Decision:
        return await asyncio.to_thread(
            self.evaluate,
            principal,
            action,
            context,
            resource=resource,
            session=session,
            principal_type=principal_type,
            action_type=action_type,
        )

    async def aevaluate_sql(
        self,
        principal: str,
        sql: str,
        context: Context | None = None,
        *,
        session: str | None = None,
    ) -> Decision:
        return await asyncio.to_thread(self.evaluate_sql, principal, sql, context, session=session)

    async def alog_outcome(self, log_id: str, status: str, rows: int | None = None) -> None:
        await asyncio.to_thread(self.log_outcome, log_id, status, rows)

    def close(self) -> None:
        """Calls under way finish; later ones fail."""
        self._connections.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def _call(self, query: str, *parameters: object) -> str:
        for parameter in parameters:
            if isinstance(parameter, str):
                storable(parameter, "an id or a SQL text")
        try:
            return self._connections.fetch_text(query, parameters)
        except psycopg.Error as error:
            cause = error.diag.message_primary or str(error)
            hint = error.diag.message_hint or _HINTS.get(error.sqlstate or "")
            message = f"could not ask pg_policy: {cause}" + (f". {hint}" if hint else "")
            raise GateError(message, error.sqlstate) from error
