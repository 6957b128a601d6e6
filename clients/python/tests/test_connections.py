import asyncio
import multiprocessing
import os
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
from database import REPOSITORY, Database, output_of, wait_until
from pg_policy import AsyncClient, Client, Gate, GateError, guard
from pg_policy.turns import Turns

TEN_CALLS = """
    permit
    forbid when temporal { count(action == "read") within interval '1 hour' >= 10 }
"""


def cluster(*arguments):
    output_of(REPOSITORY / "scripts/cluster", *arguments)


def backends(db, condition="true"):
    query = f"SELECT pid FROM pg_stat_activity WHERE usename = %s AND {condition}"
    return [pid for (pid,) in db.run(None, query, db.user("pep"))]


@contextmanager
def audit_log_locked(db):
    with psycopg.connect(db.conninfo()) as superuser:
        superuser.execute("LOCK pg_policy.audit_logs")
        yield


def test_no_tool_runs_while_the_server_is_down_and_the_first_call_after_it_works(ran):
    name = f"python{os.getpid()}"
    cluster("create", name)
    cluster("start", name)
    db = Database(f"{os.environ['PG_POLICY_CLUSTERS']}/{name}")
    db.policies("permit")
    with Client(db.conninfo("pep")) as client:
        tool = guard(Gate(client, "bot"))(lambda step: ran.append(step))
        tool("before")
        cluster("stop", name)
        with pytest.raises(GateError):
            tool("while down")
        cluster("start", name)
        tool("after")
        cluster("stop", name)
        cluster("start", name)
        tool("after a restart that it did not notice")
    cluster("stop", name)
    assert ran == ["before", "after", "after a restart that it did not notice"]


def test_a_call_that_is_cut_off_is_not_sent_again(db, client):
    db.policies("permit")
    client.evaluate("bot", "first")
    with ThreadPoolExecutor() as threads, audit_log_locked(db):
        call = threads.submit(client.evaluate, "bot", "read")
        wait_until(lambda: backends(db, "state = 'active' AND query LIKE '%%evaluate%%'"))
        db.run(None, "SELECT pg_terminate_backend(%s)", *backends(db))
        with pytest.raises(GateError, match="terminating connection|closed the connection"):
            call.result()


def test_threads_each_get_their_own_answer_over_few_connections(db):
    db.policies("permit when { context.even }")
    with Client(db.conninfo("pep"), max_connections=3, connect_timeout=60) as client:

        def ask(n):
            return client.evaluate("bot", "read", {"even": n % 2 == 0}).allowed

        with ThreadPoolExecutor(16) as threads:
            assert list(threads.map(ask, range(200))) == [True, False] * 100
        assert 1 <= len(backends(db)) <= 3
    wait_until(lambda: not backends(db))


def test_a_freed_connection_goes_to_the_thread_that_has_waited_longest():
    turns = Turns(1)
    assert turns.acquire(0) and not turns.acquire(0)
    with ThreadPoolExecutor() as threads:
        waiter = threads.submit(turns.acquire, 60)
        wait_until(lambda: turns.waiting)
        turns.release()
        assert not turns.acquire(0) and waiter.result()
    turns.release()
    assert turns.acquire(0)


def test_tasks_on_two_event_loops_share_one_exact_budget(db):
    client = AsyncClient(db.conninfo("pep"))
    db.policies(TEN_CALLS)

    async def many():
        return await asyncio.gather(*(client.evaluate("bot", "read") for _ in range(20)))

    with ThreadPoolExecutor() as threads:
        loops = [threads.submit(asyncio.run, many()) for _ in range(2)]
    assert sum(decision.allowed for loop in loops for decision in loop.result()) == 10


def test_a_forked_child_opens_its_own_connection(db, client):
    client.evaluate("bot", "parent")
    parents = backends(db)

    def child():
        client.evaluate("bot", "child")
        assert len(backends(db)) == 2
        client.close()

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0
    client.evaluate("bot", "parent")
    assert parents[0] in backends(db)


def test_a_blocked_decision_times_out(db):
    with Client(db.conninfo("pep"), statement_timeout=0.2) as client:
        with audit_log_locked(db), pytest.raises(GateError) as raised:
            client.evaluate("bot", "read")
        assert raised.value.sqlstate == "57014"


def test_a_connection_that_has_gone_silent_is_replaced(db):
    with Client(db.conninfo("pep"), statement_timeout=2) as client:
        client.evaluate("bot", "read")
        [backend] = backends(db)
        os.kill(backend, signal.SIGSTOP)
        try:
            assert client.evaluate("bot", "read").decision == "deny"
        finally:
            os.kill(backend, signal.SIGCONT)


def test_a_server_that_never_greets_times_out():
    with socket.create_server(("127.0.0.1", 0)) as mute:
        client = Client(f"host=127.0.0.1 port={mute.getsockname()[1]}", connect_timeout=2)
        with pytest.raises(GateError, match="timeout"):
            client.evaluate("bot", "read")


def test_the_callers_transaction_is_left_alone(db, client):
    db.policies('permit action tool "read"')
    db.run("pep", "CREATE TABLE notes (n int)")
    with psycopg.connect(db.conninfo("pep")) as own:
        own.execute("INSERT INTO notes VALUES (1)")
        assert client.evaluate("bot", "read")
        with pytest.raises(GateError):
            client.evaluate("", "read")
        assert own.execute("SELECT count(*) FROM notes").fetchall() == [(1,)]
        own.rollback()
    assert db.run("pep", "SELECT count(*) FROM notes") == [(0,)]
    assert db.log("decision", "decision") == [("allow",)]


@pytest.fixture
def pooled(db):
    """The way to `db` through PgBouncer, whose clients take turns on one server connection."""
    program = output_of(REPOSITORY / "scripts/install-tool", "--find", "pgbouncer")
    home = Path(db.host)
    users, settings, log = (home / f"{db.name}.{kind}" for kind in ("users", "ini", "log"))
    users.write_text(f'"{db.user("pep")}" ""\n')
    settings.write_text(
        f"[databases]\n* = host={home}\n[pgbouncer]\nuser = {home.owner()}\n"
        f"unix_socket_dir = {home}\nlisten_port = 6432\nauth_type = trust\nauth_file = {users}\n"
        "pool_mode = transaction\ndefault_pool_size = 1\n"
    )
    with log.open("w") as errors, subprocess.Popen([program, settings], stderr=errors) as pooler:
        try:
            wait_until(lambda: "process up" in log.read_text() or pooler.poll() is not None)
            yield f"{db.conninfo('pep')} port=6432"
        finally:
            pooler.kill()


def test_it_works_through_pgbouncer_and_leaves_nothing_behind(db, pooled):
    db.policies(TEN_CALLS)
    with Client(pooled) as client, ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(lambda _: client.evaluate("bot", "read").allowed, range(60))) == 10
    with psycopg.connect(pooled) as neighbour:
        assert neighbour.execute("SHOW statement_timeout").fetchall() == [("0",)]
        assert neighbour.execute("SELECT name FROM pg_prepared_statements").fetchall() == []


def test_a_pooler_with_no_server_connection_to_give_times_out(pooled):
    with psycopg.connect(pooled) as hog, Client(pooled, statement_timeout=0.2) as client:
        hog.execute("SELECT 1")
        with pytest.raises(GateError, match="did not answer"):
            client.evaluate("bot", "read")
