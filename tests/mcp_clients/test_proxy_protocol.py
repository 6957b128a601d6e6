"""What passes through the proxy, between clients and upstreams of either generation."""

import json

import pytest
from harness.processes import listening, wait_until
from harness.sdks import HANDSHAKE, STATELESS, Sdk, SdkError, connected
from harness.tools import PROGRAMS, tool
from harness.upstreams import (
    definition,
    everything_over_http,
    offered,
    one_client,
    reference_server,
    server_table,
    text_of,
)

pytestmark = pytest.mark.usefixtures("permit_all")


@pytest.fixture
def config(scripted):
    return server_table("own", command=scripted.command)


def outcomes(database):
    query = """SELECT status FROM pg_policy.audit_logs
               WHERE kind = 'outcome' ORDER BY seq"""
    return [status for (status,) in database.rows(query)]


def test_results_errors_progress_cancellation_and_changes_pass(agent, scripted, database):
    arguments = {"text": "山田 \U0001f600", "numbers": [1, -2.5, 2**53 - 1], "gap": None}
    assert agent.succeeds("own__act", **arguments) == arguments

    failure = {"content": [{"type": "text", "text": "The disk is full"}], "isError": True}
    scripted.answer_with(result=failure)
    assert agent.call("own__act", do="answer").items() >= failure.items()
    scripted.answer_with(error={"code": -32050, "message": "Out of order"})
    with pytest.raises(SdkError, match="Out of order"):
        agent.call("own__act", do="answer")

    agent.start("own__act", do="report", messages=["one", "two", "three"], hang=True)
    wait_until("the progress arrives", lambda: len(agent.progress()) == 3)
    assert agent.progress() == [[1, "one"], [2, "two"], [3, "three"]]
    agent.cancel()
    [notice] = wait_until("it is told", lambda: scripted.received("notifications/cancelled"))
    assert notice["params"]["requestId"] == scripted.received("tools/call")[-1]["id"]
    expected = ["success", "error", "error", "cancelled"]
    wait_until("the outcomes are logged", lambda: outcomes(database) == expected)

    agent.watch_tools()
    scripted.offer(*(definition(name) for name in ["act", "b", "c", "d", "e"]))
    agent.call("own__act", do="announce")
    wait_until("the client is told", agent.tools_have_changed)
    assert set(offered(agent, "own")) == {"act", "b", "c", "d", "e"}


@one_client
def test_numbers_keep_every_digit(agent, scripted):
    numbers = [index / 7 * 10.0**exponent for index in range(1, 60) for exponent in (-90, 0, 90)]
    assert agent.succeeds("own__act", numbers=numbers)["numbers"] == pytest.approx(numbers, 0, 0)


@one_client
def test_a_line_that_is_no_message_is_passed_over(agent, scripted):
    assert text_of(agent.call("own__act", do="chatter")) == "chattered"
    assert len(scripted.processes()) == 1


@one_client
def test_an_odd_name_is_made_plain_and_still_reaches_its_tool(agent, scripted):
    names = ["a.b", "a/b", "a_b", "long" * 30, "long" * 31]
    scripted.offer(*map(definition, names))
    for name in offered(agent, "own"):
        assert len(f"own__{name}") <= 64 and name.replace("_", "").isalnum()
        agent.succeeds(f"own__{name}")
    assert sorted(call["params"]["name"] for call in scripted.received("tools/call")) == names


@pytest.mark.parametrize("upstream", ["stdio", "http"])
class TestEverything:
    @pytest.fixture
    def config(self, upstream, tmp_path):
        if upstream == "stdio":
            yield server_table("all", command=reference_server("everything", "stdio"))
        else:
            with everything_over_http(tmp_path / "everything.log") as url:
                yield server_table("all", url=f"{url}/mcp")

    @one_client
    def test_its_tools_answer_as_they_do_directly(self, agent, sdk):
        with connected(sdk, command=reference_server("everything", "stdio")) as direct:
            tools = offered(agent, "all")
            assert set(tools) == set(direct.list_tools())
            for name, listed in direct.list_tools().items():
                assert tools[name]["description"] == listed["description"]
                assert tools[name]["inputSchema"] == listed["inputSchema"]
            for name, arguments in [
                ("echo", {"message": "hello"}),
                ("echo", {"message": 7}),
                ("get-tiny-image", {}),
                ("get-annotated-message", {"messageType": "error", "includeImage": True}),
                ("get-resource-links", {"count": 2}),
                ("get-structured-content", {"location": "Chicago"}),
            ]:
                assert agent.call(f"all__{name}", **arguments) == direct.call(name, **arguments)

        agent.start("all__trigger-long-running-operation", duration=0.3, steps=3)
        wait_until("the progress arrives", lambda: len(agent.progress()) >= 2)
        assert [step for step, _ in agent.progress()][:2] == [1, 2]

    @one_client
    def test_its_resources_and_prompts_are_not_offered(self, gateway, database, sdk, transport):
        def ask(method, **parameters):
            body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}
            return gateway.request("/mcp", key, body)

        key = database.new_key("bot", "write")
        client = {"name": "tests", "version": "1"}
        greeting = ask(
            "initialize", protocolVersion=sdk.protocol, capabilities={}, clientInfo=client
        )
        assert set(greeting["result"]["capabilities"]) == {"tools"}
        uri = "demo://resource/static/document/architecture.md"
        assert ask("resources/read", uri=uri)["error"]["code"] == -32601
        assert ask("prompts/get", name="simple-prompt")["error"]["code"] == -32601


@pytest.mark.parametrize("upstream", ["stdio", "http"])
@pytest.mark.parametrize(
    ("sdk", "transport"),
    [(Sdk("typescript", 1, HANDSHAKE), "http"), (Sdk("python", 2, STATELESS), "stdio")],
    ids=str,
)
class TestStatelessUpstream:
    @pytest.fixture
    def config(self, upstream, tmp_path):
        command = [tool("mcp-python-2"), PROGRAMS / "stateless_server.py", tmp_path, upstream]
        if upstream == "stdio":
            yield server_table("new", command=command)
        else:
            with listening(command, tmp_path / "stateless.log") as url:
                yield server_table("new", url=f"{url}/mcp", headers={"Authorization": "own"})

    def test_a_large_integer_comes_back_as_exact_as_the_client_can_hold(self, agent, sdk):
        exact = 12345678901234567890124
        result = agent.call("new__successor", of=str(exact - 1))["structuredContent"]["result"]
        assert result == (exact if sdk.language == "python" else float(exact))

    def test_everything_passes_and_the_clients_token_does_not(self, agent, upstream, tmp_path):
        credential = "own" if upstream == "http" else ""
        described = agent.call("new__describe_call")["structuredContent"]
        assert described == {"protocol": STATELESS, "credential": credential}
        counted = agent.call("new__count_to", limit=3)
        assert [json.loads(block["text"]) for block in counted["content"]] == [1, 2, 3]
        agent.start("new__count_to", limit=50)
        wait_until("the progress arrives", agent.progress)

        agent.start("new__wait_forever")
        wait_until("the call runs", (tmp_path / "waiting").exists)
        agent.cancel()
        wait_until("the call ends", lambda: not (tmp_path / "waiting").exists())

        agent.watch_tools()
        agent.call("new__grow")
        wait_until("the client is told", agent.tools_have_changed)
        assert "new_tool" in offered(agent, "new")
