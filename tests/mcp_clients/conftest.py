"""Each test gets a database of its own, and whichever gateways and clients it asks for."""

import contextlib
import os

import pytest

pytest.register_assert_rewrite("harness")

from harness.database import create_template, new_database
from harness.gateway import gateway_command, serving
from harness.sdks import SDKS, connected
from harness.upstreams import Scripted


@pytest.fixture(scope="session")
def template():
    if "PG_POLICY_CLUSTERS" not in os.environ:
        pytest.exit("run these tests with: make test-clients")
    create_template()


@pytest.fixture
def database(template):
    with new_database() as database:
        yield database


@pytest.fixture
def permit_all(database):
    database.rows("SELECT pg_policy.unload_pack('risk')")
    database.upsert_policy("all", 'permit action tool "*"')


@pytest.fixture
def scripted(tmp_path):
    """An upstream server that does as the test says."""
    return Scripted(tmp_path / "scripted")


@pytest.fixture
def config():
    """The text of the gateway's config file. Override or parametrize this to give it one."""
    return ""


@pytest.fixture
def options(config, tmp_path):
    """What follows the URLs and --allow-writes on the gateway's command line."""
    if not config:
        return []
    path = tmp_path / "pg-policy.toml"
    path.write_text(config)
    return ["--config", path]


@pytest.fixture
def gateway(database, options, tmp_path):
    with serving(database, tmp_path / "gateway.log", *options) as gateway:
        yield gateway


@pytest.fixture
def approver_key(database):
    return database.new_key("omar", "approve")


@pytest.fixture(params=SDKS, ids=str)
def sdk(request):
    return request.param


@pytest.fixture(params=["stdio", "http"])
def transport(request):
    return request.param


@pytest.fixture
def connect(request, sdk, transport, database, options):
    """Connects the SDK to a gateway as a principal with scope `write`."""
    gateway = request.getfixturevalue("gateway") if transport == "http" else None
    with contextlib.ExitStack() as clients:

        def connect(principal):
            if gateway:
                key = database.new_key(principal, "write")
                token = gateway.request("/auth/token", key, {"api_key": key})["access_token"]
                server = {"url": f"{gateway.url}/mcp", "token": token}
            else:
                command = gateway_command("mcp", database, "--principal", principal, *options)
                server = {"command": command}
            return clients.enter_context(connected(sdk, **server))

        yield connect


@pytest.fixture
def agent(connect):
    """The principal `bot`. A test that asks for it runs with every SDK over both transports."""
    return connect("bot")
