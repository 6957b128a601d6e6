"""What the proxy will not forward, whatever the policies say."""

import pytest
from harness.gateway import gateway_command
from harness.sdks import SdkError, connected
from harness.upstreams import definition, offered, one_client, server_table

pytestmark = [one_client, pytest.mark.usefixtures("permit_all")]

DELETE = "DELETE FROM orders WHERE id = 1"


@pytest.fixture
def settings():
    return ""


@pytest.fixture
def config(settings, scripted):
    scripted.offer(*map(definition, ["read_file", "write_file", "execute_sql"]))
    files = server_table("files", command=scripted.command, map="filesystem")
    return f"{settings}\n{files}{server_table('db', command=scripted.command, map='postgres')}"


@pytest.mark.parametrize("mode", ["enforce", "log_only"])
def test_without_allow_writes_only_reads_are_offered_and_forwarded(
    database, scripted, options, sdk, transport, mode
):
    database.rows("SELECT pg_policy.set_setting('enforcement_mode', %s)", mode)
    command = gateway_command("mcp", database, "--principal", "bot", *options)
    command.remove("--allow-writes")
    with connected(sdk, command=command) as agent:
        assert set(offered(agent, "files")) == {"read_file"}
        assert set(offered(agent, "db")) == {"execute_sql"}
        agent.succeeds("files__read_file", path="a")
        agent.succeeds("db__execute_sql", sql="SELECT 1")
        for name, arguments in [
            ("files__write_file", {"path": "a"}),
            ("db__read_file", {"path": "not in this map"}),
            ("db__execute_sql", {"sql": DELETE}),
            ("db__execute_sql", {"sql": "SELECT purge_orders(1)"}),
        ]:
            assert "without --allow-writes" in str(agent.fails(name, **arguments)["reasons"])
    assert scripted.calls() == [{"path": "a"}, {"sql": "SELECT 1"}]
    assert database.value("SELECT count(*) FROM pg_policy.audit_logs WHERE decision = 'deny'") == 4


def test_a_write_that_holds_the_redaction_mark_is_refused(agent, scripted):
    read = agent.succeeds("files__read_file", content="postgres://app:hunter2@db")["content"]
    for name, arguments in [
        ("files__write_file", {"content": read}),
        ("files__write_file", {"edits": [{"newText": read}]}),
        ("db__execute_sql", {"sql": f"UPDATE orders SET status = '{read}' WHERE id = 1"}),
    ]:
        assert "[REDACTED]" in str(agent.fails(name, **arguments)["reasons"])
    assert len(scripted.calls()) == 1
    agent.succeeds("files__read_file", pattern=read)
    agent.succeeds("db__execute_sql", sql=f"SELECT '{read}'")


@pytest.mark.parametrize("settings", ["redact = false"])
def test_the_mark_is_plain_text_where_nothing_is_redacted(agent):
    assert agent.succeeds("files__write_file", content="[REDACTED]") == {"content": "[REDACTED]"}


QUOTE = "ОШИБКА: NULL в столбце\nПОДРОБНОСТИ: Ошибочная строка содержит (1, a)\n, s3cret)."


@pytest.mark.parametrize(
    "response",
    [
        {"result": {"content": [{"type": "text", "text": QUOTE}], "isError": True}},
        {"result": {"content": [], "structuredContent": {"error": {"detail": QUOTE}}}},
        {"error": {"code": -32603, "message": QUOTE, "data": {"detail": QUOTE}}},
    ],
)
def test_a_failing_row_is_withheld_in_any_language_and_form(agent, database, scripted, response):
    database.upsert_policy(
        "total", 'forbid resource table "orders" when { resource.columns contains "total" }'
    )
    scripted.answer_with(**response)
    update = "UPDATE orders SET status = NULL WHERE id = 1"
    try:
        answer = str(agent.call("db__execute_sql", sql=update, do="answer"))
    except SdkError as error:
        answer = f"{error} {vars(error)}"
    assert "withheld" in answer and "s3cret" not in answer
