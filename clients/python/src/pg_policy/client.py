"""The extension's decision functions, called from Python."""

import math
import re
import weakref
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Self

import psycopg
from psycopg.conninfo import conninfo_to_dict

from .connections import Connections
from .decision import Decision
from .encoding import storable, to_json
from .errors import GateError
from .resolution import Resolution

Context = Mapping[str, Any]
Resource = tuple[str, str]

# Results come as text, so that an application's own JSON loader cannot round their numbers.
_EVALUATE = "SELECT pg_policy.evaluate(%s, %s, %s, %s, %s, %s::text, %s::jsonb, %s::text)::text"
_EVALUATE_SQL = "SELECT pg_policy.evaluate_sql(%s, %s, %s::jsonb, %s::text, %s)::text"
_LOG_OUTCOME = "SELECT pg_policy.log_outcome(%s::uuid, %s, %s::bigint)::text"
_SETTLE_FAILURE = "SELECT pg_policy.settle_failure(%s::uuid, %s)::text"
_RESOLVE = "SELECT pg_policy.resolve_request(%s::uuid, %s, %s, %s, %s::bigint, %s::interval)::text"

# libpq ends a URL's password at the first @ or /. Its errors then quote the rest as a host or port.
_STRAY_AT_SIGN = re.compile(r"postgres(ql)?://([^@/]*@)?+[^?]*@")

_HINTS = {
    "3F000": "Run CREATE EXTENSION pg_policy in this database.",
    "42501": "Connect as a member of policy_pep.",
}


class Client:
    """Asks for decisions on connections of its own, which it opens as it needs them.

    One client serves any number of threads. Every failure is a `GateError`. Timeouts are in seconds.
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
        if _STRAY_AT_SIGN.match(conninfo):
            raise ValueError("percent-encode @ and / in the URL's user, password and database")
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
        action: str = "execute_sql",
        settles: bool = False,
    ) -> Decision:
        """Decides on what `sql` would do, without running it.

        A write has a size only if that is certain. Pass `settles` if you will give its real count
        to the SQL function `pg_policy.settle`.
        """
        facts = to_json({**(context or {}), "uncounted": not settles})
        answer = self._call(_EVALUATE_SQL, principal, sql, facts, session, action)
        return Decision.from_json(answer)

    def log_outcome(self, log_id: str, status: str, rows: int | None = None) -> None:
        """Records what came of an allowed call. `status` is one word."""
        self._call(_LOG_OUTCOME, log_id, status, rows)

    def settle_failure(self, log_id: str, status: str = "error") -> None:
        """Records that an allowed call never ran or was rolled back, and refunds its charges."""
        self._call(_SETTLE_FAILURE, log_id, status)

    def resolve_request(
        self,
        request_id: str,
        approve: bool,
        note: str | None = None,
        *,
        token: str | None = None,
        max_rows: int | None = None,
        lasts: timedelta | None = None,
    ) -> Resolution:
        """Votes on a request as the token's user or, without one, as a login in policy_approver.

        `max_rows` covers any rows of a statement's tables up to that number, and `lasts` makes the
        approval standing.
        """
        # Postgres would read a text such as "yes" as true.
        if not isinstance(approve, bool):
            raise TypeError("approve is True or False")
        result = self._call(_RESOLVE, request_id, approve, note, token, max_rows, lasts)
        return Resolution.from_json(result)

    def close(self) -> None:
        """Calls under way finish; later ones fail."""
        self._connections.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, query: str, *parameters: object) -> str:
        for parameter in parameters:
            if isinstance(parameter, str):
                storable(parameter, "an id or a SQL text")
        try:
            return self._connections.fetch_text(query, parameters)
        except psycopg.Error as error:
            cause = error.diag.message_primary or str(error)
            hint = error.diag.message_hint
            # A request that is already answered has the SQLSTATE of a missing privilege.
            if not hint and (query != _RESOLVE or error.sqlstate != "42501"):
                hint = _HINTS.get(error.sqlstate or "")
            message = f"could not ask pg_policy: {cause}" + (f". {hint}" if hint else "")
            raise GateError(message, error.sqlstate) from error
