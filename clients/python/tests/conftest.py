import os

import pytest
from database import Database
from pg_policy import Client, Gate


def pytest_configure():
    if "PG_POLICY_CLUSTERS" not in os.environ:
        raise pytest.UsageError("these tests need a throwaway server; run make test-integrations")
    # Before the frameworks are imported, so that none of them calls home or writes to HOME.
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2", "CREWAI_TRACING_ENABLED"):
        os.environ[name] = "false"
    os.environ["CREWAI_DISABLE_VERSION_CHECK"] = "true"
    os.environ["CREWAI_DISABLE_TELEMETRY"] = "true"
    os.environ["XDG_DATA_HOME"] = os.path.join(os.environ["PG_POLICY_CLUSTERS"], "framework-data")


@pytest.fixture
def db():
    database = Database(os.environ["PGHOST"])
    yield database
    database.drop()


@pytest.fixture
def client(db):
    with Client(db.conninfo("pep")) as client:
        yield client


@pytest.fixture
def gate(client):
    return Gate(client, "bot")


@pytest.fixture
def broken_gate(tmp_path):
    """Its database is away: the socket's directory is empty."""
    return Gate(Client(f"host={tmp_path}"), "bot")


@pytest.fixture
def ran():
    """Where a tool notes each of its runs."""
    return []
