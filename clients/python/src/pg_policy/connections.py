"""The client's own connections, and the time limits on them.

psycopg_pool connects in the background and backs off, so a wrong password would look like a
timeout, and a database that is back would stay unused for a while. Here the caller connects.
"""

import math
import os
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from .errors import GateError
from .turns import Turns

Connection = psycopg.Connection[tuple[Any, ...]]

# Lets the server's own timeout, which leaves the connection usable, come first.
_GRACE_SECONDS = 1


class Connections:
    def __init__(
        self, conninfo: str, connect_timeout: float, statement_timeout: float, size: int
    ) -> None:
        self._conninfo = conninfo
        self._connect_timeout = connect_timeout
        self._statement_timeout = statement_timeout
        self._size = size
        self._closed = False
        self._start_afresh()

    def fetch_text(self, query: str, parameters: Sequence[object]) -> str:
        """Runs the query at most once: a second `evaluate` would be charged again."""
        with self._transaction() as connection, self._watched(connection):
            [(text,)] = connection.execute(query, parameters).fetchall()
            connection.commit()
        return str(text)

    def close(self) -> None:
        self._closed = True
        self._leave_parent()
        self._close_idle()

    def _start_afresh(self) -> None:
        self._idle: list[Connection] = []
        self._slots = Turns(self._size)
        self._pid = os.getpid()

    def _leave_parent(self) -> None:
        """A forked child shares its parent's sockets, and could read the parent's decision."""
        if self._pid != os.getpid():
            self._start_afresh()

    def _take_idle(self) -> Connection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _close_idle(self) -> None:
        while connection := self._take_idle():
            connection.close()

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        if self._closed:
            raise GateError("the client is closed")
        self._leave_parent()
        slots = self._slots
        if not slots.acquire(timeout=self._connect_timeout):
            raise GateError(f"all {self._size} connections stayed busy; raise max_connections")
        try:
            connection = self._reuse() or self._begin(self._connect())
            try:
                yield connection
            finally:
                self._give_back(connection)
        finally:
            slots.release()

    def _reuse(self) -> Connection | None:
        connection = self._take_idle()
        try:
            return self._begin(connection) if connection else None
        except (psycopg.Error, GateError):
            # Whatever ended this one while it was idle has most likely ended the others.
            self._close_idle()
            return None

    def _connect(self) -> Connection:
        return psycopg.connect(
            self._conninfo,
            connect_timeout=math.ceil(self._connect_timeout),
            client_encoding="UTF8",
            fallback_application_name="pg_policy",
            # Behind PgBouncer, the next transaction may be on another server connection.
            prepare_threshold=None,
        )

    def _begin(self, connection: Connection) -> Connection:
        """Also finds out that a connection is dead while it is still safe to try another."""
        milliseconds = str(math.ceil(self._statement_timeout * 1000))
        try:
            with self._watched(connection):
                connection.execute(
                    "SELECT pg_catalog.set_config('statement_timeout', %s, true)", [milliseconds]
                )
        except BaseException:
            connection.close()
            raise
        return connection

    def _give_back(self, connection: Connection) -> None:
        if connection.info.transaction_status == TransactionStatus.INERROR:
            with suppress(psycopg.Error, GateError), self._watched(connection):
                connection.rollback()
        if connection.info.transaction_status == TransactionStatus.IDLE:
            self._idle.append(connection)
        else:
            connection.close()
        if self._closed:
            self._close_idle()

    @contextmanager
    def _watched(self, connection: Connection) -> Iterator[None]:
        """Hangs up on a peer that says nothing, which `statement_timeout` cannot do."""
        seconds = self._statement_timeout + _GRACE_SECONDS
        expired = threading.Event()

        def hang_up() -> None:
            expired.set()
            with suppress(OSError):
                line.shutdown(socket.SHUT_RDWR)

        # A duplicate, because libpq may close its descriptor and the number be used again.
        with socket.socket(fileno=socket.dup(connection.fileno())) as line:
            timer = threading.Timer(seconds, hang_up)
            timer.daemon = True
            timer.start()
            try:
                yield
            except psycopg.OperationalError as error:
                if expired.is_set():
                    raise GateError(f"the database did not answer in {seconds:g} s") from error
                raise
            finally:
                timer.cancel()
                timer.join()
