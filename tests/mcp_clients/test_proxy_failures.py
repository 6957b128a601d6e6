"""Upstreams that are down, broken or unwilling to leave."""

import json
import os
import re
import signal
import socket
import subprocess
import sys

import pytest
from harness.gateway import gateway_command
from harness.processes import PATIENCE, running, wait_until
from harness.upstreams import (
    Scripted,
    definition,
    everything_over_http,
    is_running,
    offered,
    one_client,
    reference_server,
    server_table,
    text_of,
)

pytestmark = pytest.mark.usefixtures("permit_all")


@pytest.fixture
def log(tmp_path):
    return (tmp_path / "gateway.log").read_text


@one_client
class TestOneOfTwo:
    @pytest.fixture
    def config(self, scripted, tmp_path):
        other = server_table("other", command=Scripted(tmp_path / "other").command)
        return other + server_table("own", command=scripted.command, timeout="2s")

    def test_a_crash_fails_its_call_which_is_not_repeated(self, agent, scripted):
        failure = agent.fails("own__act", do="crash")
        assert "may or may not have taken effect" in failure["hint"]
        agent.succeeds("other__act")
        wait_until("it is back", lambda: not agent.call("own__act").get("isError"))
        assert scripted.calls() == [{"do": "crash"}, {}]
        assert len(scripted.processes()) == 2

    def test_a_call_that_hangs_is_cancelled_and_its_server_kept(self, agent, scripted):
        assert "timeout of 2s" in agent.fails("own__act", do="hang")["error"]
        wait_until("it is told", lambda: scripted.received("notifications/cancelled"))
        agent.succeeds("own__act")
        assert len(scripted.processes()) == 1

    def test_a_server_that_freezes_is_replaced(self, agent, scripted):
        agent.fails("own__act", do="freeze")
        assert set(offered(agent, "other")) == {"act"}
        agent.succeeds("other__act")
        wait_until("it is replaced", lambda: len(scripted.processes()) == 2)
        agent.succeeds("own__act")
        assert not is_running(scripted.processes()[0])

    def test_a_malformed_tool_is_left_out_with_a_warning(self, agent, scripted, log):
        def taking(name, argument):
            return definition(name, inputSchema={"type": "object", "properties": {"a": argument}})

        malformed = [
            definition("no_schema", inputSchema=None),
            definition("not_an_object", inputSchema={"type": "string"}),
            taking("odd_type", {"type": "text"}),
            taking("lost_reference", {"$ref": "#/$defs/gone"}),
            definition("odd_output", outputSchema={"type": "object", "required": "a"}),
            definition("odd_description", description=7),
            definition("nul", description="\0"),
        ]
        from_go = definition("from_go", inputSchema={"type": "object", "required": None})
        scripted.offer(*malformed, 7, {}, taking("list", {"type": "array"}), from_go)
        tools = offered(agent, "own")
        assert set(tools) == {"list", "from_go"}
        assert tools["list"]["inputSchema"]["properties"]["a"]["items"] == {}
        for left_out in malformed:
            assert f"tool {left_out['name']} of server own" in log()
        agent.succeeds("other__act")


@one_client
class TestNeverUp:
    @pytest.fixture
    def config(self, scripted):
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            url = f"http://127.0.0.1:{deaf.getsockname()[1]}/mcp?key=hunter2"
            yield (
                server_table("own", command=scripted.command)
                + server_table("missing", command=["/nonexistent/server"])
                + server_table("dies", command=[sys.executable, "-c", "exit('no licence')"])
                + server_table("silent", command=["sleep", "600"], timeout="1s")
                + server_table("away", url=url)
            )

    def test_the_others_work_and_it_is_retried_ever_more_slowly(self, agent, log):
        def pauses():
            return re.findall(r"server dies is down, and will be tried again in (\w+)", log())

        assert set(offered(agent, "own")) == {"act"}
        agent.succeeds("own__act")
        assert "not available" in agent.fails("silent__act")["error"]
        wait_until("it has been tried four times", lambda: len(pauses()) >= 4)
        assert pauses()[:4] == ["250ms", "500ms", "1s", "2s"]
        for expected in ["server missing is down", "server away is down", "no licence"]:
            assert expected in log()
        assert "hunter2" not in log()


@one_client
class TestRestartedOverHttp:
    @pytest.fixture
    def port(self):
        with socket.create_server(("127.0.0.1", 0)) as placeholder:
            return placeholder.getsockname()[1]

    @pytest.fixture
    def config(self, port):
        return server_table("all", url=f"http://127.0.0.1:{port}/mcp")

    def test_it_is_found_when_it_comes_and_again_when_it_returns(self, agent, port, tmp_path):
        def echoes():
            return not agent.call("all__echo", message="hello").get("isError")

        assert offered(agent, "all") == {}
        for _ in range(2):
            with everything_over_http(tmp_path / "everything.log", port):
                wait_until("it answers", echoes)

    def test_a_call_that_cannot_reach_it_is_refunded(self, agent, database, port, tmp_path):
        database.upsert_policy(
            "once", "forbid when temporal { count(has context.tool) within interval '1 hour' >= 1 }"
        )
        with everything_over_http(tmp_path / "everything.log", port):
            wait_until("it is found", lambda: offered(agent, "all"))
        assert "did not run" in agent.fails("all__echo", message="hello")["hint"]
        outcomes = "SELECT array_agg(status) FROM pg_policy.audit_logs WHERE kind = 'outcome'"
        assert database.value(outcomes) == ["error"]
        with everything_over_http(tmp_path / "everything.log", port):
            wait_until("it answers", lambda: not agent.call("all__echo", message="").get("isError"))
        assert "once" in agent.fails("all__echo", message="hello")["matched_policies"]


@one_client
class TestEnvironment:
    @pytest.fixture
    def config(self, monkeypatch):
        for name in ["LEVEL", "PASSED", "PRIVATE"]:
            monkeypatch.setenv(name, name.lower())
        keys = {"env": {"LOG": "${LEVEL}"}, "env_passthrough": ["PASSED", "UNSET"]}
        return server_table("all", command=reference_server("everything", "stdio"), **keys)

    def test_a_child_gets_only_what_it_is_given(self, agent):
        always = {name: os.environ[name] for name in ["PATH", "HOME"]}
        environment = json.loads(text_of(agent.call("all__get-env")))
        assert environment == always | {"LOG": "level", "PASSED": "passed"}


class TestStubborn:
    @pytest.fixture
    def config(self, scripted):
        return server_table("own", command=[*scripted.command, "stubborn"])

    @pytest.mark.parametrize("end", ["end_of_input", "SIGTERM", "SIGKILL"])
    def test_it_and_its_own_child_end_with_the_gateway(self, database, options, scripted, end):
        command = gateway_command("mcp", database, "--principal", "bot", *options)
        with running(command, stdin=subprocess.PIPE) as gateway:
            wait_until("it is in use", lambda: scripted.received("tools/list"))
            wait_until("both run", lambda: len(scripted.processes()) == 2)
            if end == "end_of_input":
                gateway.stdin.close()
            else:
                gateway.send_signal(signal.Signals[end])
            gateway.wait(PATIENCE)
        wait_until("both end", lambda: not any(map(is_running, scripted.processes())))
