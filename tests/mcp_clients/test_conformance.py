"""The MCP project's conformance scenarios. Their runner sends no token, so a relay adds one."""

import json
import os
import re
import subprocess
from fnmatch import fnmatch

import pytest
from harness.processes import listening
from harness.sdks import HANDSHAKE, STATELESS
from harness.tools import PROGRAMS, tool

pytestmark = pytest.mark.slow

APPLICABLE = {
    "server-initialize": [HANDSHAKE],
    "ping": [HANDSHAKE],
    "tools-list": [HANDSHAKE, STATELESS],
    "dns-rebinding-protection": [HANDSHAKE, STATELESS],
    "server-sse-multiple-streams": [HANDSHAKE, STATELESS],
    "server-stateless": [STATELESS],
    "http-header-validation": [STATELESS],
    "caching": [STATELESS],
    "input-required-result-unsupported-methods": [STATELESS],
}

NOT_APPLICABLE = {
    "the gateway offers tools, and no other capability": [
        "completion-*",
        "logging-*",
        "prompts-*",
        "resources-*",
        "sep-2164-resource-not-found",
        "sep-2640-skills-*",
        "tasks-*",
    ],
    "they call a test server's own tools by name; test_sdks.py calls the gateway's": [
        "tools-call-*",
        "json-schema-2020-12",
    ],
    "no built-in tool asks the client for input": ["elicitation-*", "input-required-result-*"],
    "no built-in tool takes an argument from a header": ["http-custom-header-server-validation"],
    "there is no session to end, and no stream to resume": [
        "server-session-lifecycle",
        "server-sse-polling",
    ],
}

# The parts of applicable scenarios that fail for those reasons, each with what it must say.
NO_SUCH_METHOD, NO_TEST_TOOL = "error -32601", "does not list the diagnostic tool"
EXCUSED_CHECKS = {
    "sep-2549-prompts-list-caching-hints": NO_SUCH_METHOD,
    "sep-2549-resources-list-caching-hints": NO_SUCH_METHOD,
    "sep-2549-resources-templates-list-caching-hints": NO_SUCH_METHOD,
    "sep-2575-server-rejects-undeclared-capability": NO_TEST_TOOL,
    "sep-2575-missing-capability-http-400": NO_TEST_TOOL,
    "sep-2575-http-server-no-independent-requests-on-stream": NO_TEST_TOOL,
    "sep-2575-server-no-log-without-loglevel": NO_TEST_TOOL,
}


def conformance(*arguments):
    command = [tool("node"), tool("mcp-conformance"), *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout


def is_excused(check):
    excuse = EXCUSED_CHECKS.get(check["id"])
    return excuse is not None and excuse in check["errorMessage"]


@pytest.fixture
def relay(database, gateway, tmp_path):
    command = [tool("node"), PROGRAMS / "token_relay.cjs", gateway.url]
    environment = os.environ | {"TOKEN": database.new_key("bot", "write")}
    with listening(command, tmp_path / "relay.log", env=environment) as url:
        yield f"{url}/mcp"


@pytest.mark.parametrize(
    ("scenario", "protocol"),
    [(scenario, protocol) for scenario, protocols in APPLICABLE.items() for protocol in protocols],
)
def test_scenario_passes(scenario, protocol, relay, tmp_path):
    selection = ["--scenario", scenario, "--spec-version", protocol]
    print(conformance("server", "--url", relay, *selection, "--output-dir", tmp_path / "results"))
    [report] = tmp_path.glob("results/*/checks.json")
    checks = json.loads(report.read_text())

    faults = [check for check in checks if check["status"] in ("FAILURE", "WARNING")]
    assert not [check for check in faults if not is_excused(check)]
    # The schema check passes even in a scenario that skips all of its own.
    assert {check["id"] for check in checks if check["status"] == "SUCCESS"} - {"wire-schema-valid"}


def test_every_scenario_is_run_or_has_a_reason_not_to_be():
    listed = dict(re.findall(r"- (\S+) \[(.*)\]", conformance("list", "--server")))
    for scenario, protocols in APPLICABLE.items():
        assert protocols == [each for each in (HANDSHAKE, STATELESS) if each in listed[scenario]]

    patterns = [pattern for group in NOT_APPLICABLE.values() for pattern in group]
    left_out = listed.keys() - APPLICABLE.keys()
    assert not [name for name in left_out if not any(fnmatch(name, each) for each in patterns)]
