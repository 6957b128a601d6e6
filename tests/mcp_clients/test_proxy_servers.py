"""The shipped maps and packs, with the real servers that they are for."""

import os
import socket

import pytest
from harness.database import DATA_ROLE, connect
from harness.processes import running, wait_until
from harness.sdks import SdkError, connected
from harness.tools import tool
from harness.upstreams import (
    offered,
    one_client,
    reference_server,
    server_table,
    shipped_map,
    text_of,
)

# Only LeanProxy's search_files has it.
OTHER_SERVERS_ARGUMENTS = {("search_files", "root")}


@pytest.fixture(params=["alone", "with_the_others"])
def load_pack(request, database):
    def load_pack(name):
        if request.param == "alone":
            database.rows("SELECT pg_policy.unload_pack('risk')")
        others = [] if request.param == "alone" else ["postgres", "filesystem", "redis", "github"]
        database.rows("SELECT pg_policy.load_pack(unnest(%s::text[]))", [name, *others])

    return load_pack


def assert_map_covers(name, sdk, command):
    with connected(sdk, command=list(map(str, command))) as server:
        tools = server.list_tools()
    entries = shipped_map(name)
    assert tools and set(tools) <= set(entries)
    for own_name, listed in tools.items():
        entry = entries[own_name]
        named = {entry.get("count"), entry.get("sql"), *entry.get("paths", [])} - {None}
        for argument in named - set(listed["inputSchema"].get("properties", {})):
            assert (own_name, argument) in OTHER_SERVERS_ARGUMENTS
        if listed.get("annotations", {}).get("readOnlyHint") is False:
            assert entry["verb"] != "read", own_name
    return tools


class TestFilesystem:
    @pytest.fixture
    def docs(self, tmp_path):
        """The root, in a directory that the server itself would serve whole."""
        docs = tmp_path / "served/docs"
        docs.mkdir(parents=True)
        (docs / "plan.md").write_text("Ship on Friday")
        (docs.parent / "salaries.csv").write_text("ann,100")
        return docs

    @pytest.fixture
    def config(self, docs):
        command = reference_server("filesystem", docs.parent)
        table = server_table("files", command=command, map="filesystem", root=docs)
        return f'max_result_size = "4KiB"\n{table}'

    @one_client
    def test_the_map_has_every_tool_and_every_path(self, sdk, transport, docs):
        tools = assert_map_covers("filesystem", sdk, reference_server("filesystem", docs))
        for name, listed in tools.items():
            paths = {"path", "paths", "source", "destination"}
            paths &= set(listed["inputSchema"].get("properties", {}))
            assert paths <= set(shipped_map("filesystem")[name].get("paths", [])), name

    def test_refused_redacted_and_cut_results_fit_the_output_schema(self, agent, database, docs):
        database.rows("SELECT pg_policy.load_pack('filesystem')")
        assert offered(agent, "files")["read_text_file"]["outputSchema"]

        def read(path):
            return agent.call("files__read_text_file", path=path)

        assert read("plan.md")["structuredContent"] == {"content": "Ship on Friday"}
        assert agent.fails("files__read_text_file", path="../salaries.csv")["decision"] == "deny"
        hold = agent.fails("files__write_file", path="plan.md", content="")
        assert hold["decision"] == "require_approval"

        (docs / "env").write_text("URL=postgres://app:hunter2@db/shop")
        redacted = read("env")
        assert text_of(redacted) == "URL=postgres://app:[REDACTED]@db/shop"
        assert redacted["structuredContent"] == {"content": text_of(redacted)}
        assert redacted["_meta"]["pg_policy"] == {"redacted": True}

        (docs / "long").write_text("é" * 100_000)
        cut = read("long")
        assert text_of(cut) == "é" * 2048
        assert 1000 < len(cut["structuredContent"]["content"]) <= 2048
        assert cut["_meta"]["pg_policy"]["truncated"] and "truncated" in cut["content"][-1]["text"]

    @one_client
    def test_a_write_is_held_and_runs_once_as_approved(
        self, agent, load_pack, docs, gateway, approver_key
    ):
        load_pack("filesystem")
        assert "plan.md" in text_of(agent.call("files__list_directory", path="."))
        write = {"path": "plan.md", "content": "Ship on Monday"}
        hold = agent.fails("files__write_file", **write)
        gateway.resolve(hold["request_id"], approver_key, "approve")

        other = agent.fails("files__write_file", **write | {"content": "Never ship"})
        assert other["request_id"] != hold["request_id"]
        assert (docs / "plan.md").read_text() == "Ship on Friday"
        text_of(agent.call("files__write_file", **write))
        assert (docs / "plan.md").read_text() == "Ship on Monday"
        assert agent.fails("files__write_file", **write)["decision"] == "require_approval"

    @one_client
    def test_a_write_is_held_without_the_maps_pack(self, agent, docs):
        hold = agent.fails("files__write_file", path="plan.md", content="")
        assert hold["decision"] == "require_approval"
        assert text_of(agent.call("files__read_file", path="plan.md")) == "Ship on Friday"

    @one_client
    @pytest.mark.parametrize("mode", ["enforce", "log_only"])
    def test_paths_stay_under_the_root(self, agent, database, docs, mode):
        database.rows("SELECT pg_policy.set_setting('enforcement_mode', %s)", mode)
        for inside in ["drafts/../plan.md", "../docs/plan.md", f"{docs}/./plan.md"]:
            assert text_of(agent.call("files__read_file", path=inside)) == "Ship on Friday"
        for name, arguments in [
            ("read_file", {"path": f"{docs}/../salaries.csv"}),
            ("read_file", {"path": f"{docs}2/plan.md"}),
            ("read_file", {"path": "~/plan.md"}),
            ("read_file", {"path": 7}),
            ("read_multiple_files", {"paths": ["plan.md", "../salaries.csv"]}),
            ("move_file", {"source": "plan.md", "destination": "../plan.md"}),
            ("search_files", {"pattern": "*.csv"}),
        ]:
            refusal = agent.fails(f"files__{name}", **arguments)
            assert "outside the root" in str(refusal["reasons"]), arguments
        assert (docs / "plan.md").exists()


@one_client
@pytest.mark.slow
class TestPostgres:
    @pytest.fixture
    def command(self, database):
        return [tool("postgres-mcp"), "--access-mode", "unrestricted", database.url(DATA_ROLE)]

    @pytest.fixture
    def config(self, command):
        return server_table("db", command=command, map="postgres")

    def test_the_map_has_every_tool(self, sdk, transport, command):
        assert_map_covers("postgres", sdk, command)

    def test_a_select_runs_and_a_mass_delete_is_held(
        self, agent, load_pack, database, gateway, approver_key
    ):
        def orders():
            return database.value("SELECT count(*) FROM orders", role=DATA_ROLE)

        def run(sql):
            return text_of(agent.call("db__execute_sql", sql=sql))

        load_pack("postgres")
        assert run("SELECT count(*) FROM orders") == "[{'count': 10000}]"
        assert "orders" in text_of(agent.call("db__list_objects", schema_name="public"))
        assert "Seq Scan" in text_of(agent.call("db__explain_query", sql="SELECT * FROM orders"))
        run("DELETE FROM orders WHERE id = 1")
        assert orders() == 9_999

        mass = "DELETE FROM orders"
        for name, arguments, decision in [
            ("execute_sql", {"sql": f"WITH gone AS ({mass}) SELECT 1"}, "require_approval"),
            ("execute_sql", {"sql": "COMMIT; DROP VIEW open_orders"}, "require_approval"),
            ("execute_sql", {"sql": "DROP SCHEMA public CASCADE"}, "deny"),
            ("execute_sql", {"sql": "DELETE FORM orders"}, "deny"),
            ("explain_query", {"sql": mass, "analyze": True}, "deny"),
            ("explain_query", {"sql": f"SELECT 1; {mass}"}, "deny"),
            ("analyze_query_indexes", {"queries": [f"SELECT 1; {mass}"]}, "require_approval"),
        ]:
            assert agent.fails(f"db__{name}", **arguments)["decision"] == decision, arguments
        assert agent.fails("db__execute_sql")["sqlstate"] == "22023"
        hold = agent.fails("db__execute_sql", sql=mass)
        assert orders() == 9_999

        gateway.resolve(hold["request_id"], approver_key, "approve")
        run(mass)
        assert orders() == 0

    def test_a_write_is_held_unless_its_size_is_certain(self, agent, load_pack, database):
        load_pack("postgres")
        misjudged = "WHERE lower(status) = 'new' AND extract(year FROM created_at) = 2024"
        for sql in [
            f"DELETE FROM orders {misjudged}",
            f"INSERT INTO customers (name, tenant_id) SELECT 'A', 'a' FROM orders {misjudged}",
        ]:
            assert agent.fails("db__execute_sql", sql=sql)["decision"] == "require_approval"
        text_of(agent.call("db__execute_sql", sql="DELETE FROM orders WHERE id IN (1, 2)"))
        assert database.value("SELECT count(*) FROM orders", role=DATA_ROLE) == 9_998

    def test_what_would_end_with_the_call_is_refused(self, agent, load_pack, database):
        load_pack("postgres")
        update = "UPDATE orders SET status = 'half' WHERE id = 1"
        for sql, advice in [
            ("begin", "a transaction of its own"),
            ("rollback", "a transaction of its own"),
            (f"BEGIN; {update}", "a transaction of its own"),
            (f"BEGIN; {update}; COMMIT AND CHAIN", "a transaction of its own"),
            ("ROLLBACK; SELECT 1", "a transaction of its own"),
            ("SET search_path = other", "a setting would end"),
            ("SET search_path = other; SET timezone = 'UTC'", "a setting would end"),
        ]:
            refusal = agent.fails("db__execute_sql", sql=sql)
            assert refusal["decision"] == "deny" and advice in str(refusal["reasons"]), sql
        changed = "SELECT count(*) FROM orders WHERE status = 'half'"
        assert database.value(changed, role=DATA_ROLE) == 0
        text_of(agent.call("db__execute_sql", sql=f"BEGIN; {update}; COMMIT"))
        assert database.value(changed, role=DATA_ROLE) == 1

    def test_an_error_quotes_a_row_only_to_one_who_may_read_it(self, agent, database):
        def run(sql):
            return str(agent.call("db__execute_sql", sql=sql))

        database.rows("SELECT pg_policy.unload_pack('risk')")
        database.upsert_policy("all", "permit")
        with connect(database.name) as owner:
            owner.execute(
                "CREATE FUNCTION blank() RETURNS void LANGUAGE sql"
                " AS 'UPDATE customers SET name = NULL WHERE id = 1'"
            )
        failing = ["UPDATE customers SET name = NULL WHERE id = 1", "SELECT blank()"]
        for sql in failing:
            assert "c1@example.test" in run(sql)
        database.upsert_policy(
            "email", 'forbid resource table "customers" when { resource.columns contains "email" }'
        )
        for answer in map(run, failing):
            assert "not-null" in answer and "withheld" in answer and "c1@" not in answer
        assert "A (b)" in run("UPDATE customers SET name = 'A (b)' WHERE id = 1 RETURNING name")
        assert "Failing row contains (1," in run("UPDATE orders SET total = NULL WHERE id = 1")

    def test_rules_on_tables_and_rows_hold_for_it_too(self, agent, database):
        database.upsert_policy("private", 'forbid resource table "public.customers"')
        database.upsert_policy("few", 'guide action tool "execute_sql" max_rows 3')
        for name in ["db__execute_sql", "db__explain_query"]:
            assert agent.fails(name, sql="SELECT email FROM customers")["decision"] == "deny"
        text_of(agent.call("db__execute_sql", sql="SELECT * FROM orders LIMIT 3"))
        too_many = agent.fails("db__execute_sql", sql="SELECT * FROM orders LIMIT 4")
        assert too_many["sqlstate"] == "54000"


@one_client
@pytest.mark.slow
class TestRedis:
    @pytest.fixture
    def command(self, tmp_path):
        with socket.create_server(("127.0.0.1", 0)) as placeholder:
            port = str(placeholder.getsockname()[1])
        log = tmp_path / "redis.log"
        log.touch()
        redis = [tool("redis-server"), "--bind", "127.0.0.1", "--port", port, "--logfile", log]
        with running([*redis, "--save", ""], cwd=tmp_path, env=os.environ | {"LC_ALL": "C"}):
            wait_until("Redis listens", lambda: "Ready to accept" in log.read_text())
            yield [tool("redis-mcp"), "--url", f"redis://127.0.0.1:{port}/0"]

    @pytest.fixture
    def config(self, command):
        return server_table("cache", command=command, map="redis")

    def test_the_map_has_every_tool(self, sdk, transport, command):
        assert_map_covers("redis", sdk, command)

    def test_keys_are_governed_by_count_and_scans_by_pattern(self, agent, load_pack):
        load_pack("redis")
        for number in range(21):
            text_of(agent.call("cache__set", key=f"session:{number}", value="open"))
        assert text_of(agent.call("cache__get", key="session:0")) == "open"
        for broad in [{}, {"pattern": "*"}, {"pattern": "?*"}]:
            assert agent.fails("cache__scan_all_keys", **broad)["decision"] == "deny"

        for number in range(20):
            text_of(agent.call("cache__delete", key=f"session:{number}"))
        for name, arguments in [
            ("delete", {"key": "session:20"}),
            ("expire", {"name": "session:20", "expire_seconds": 0}),
        ]:
            assert agent.fails(f"cache__{name}", **arguments)["decision"] == "require_approval"
        assert text_of(agent.call("cache__scan_all_keys", pattern="session:*")) == "session:20"
        with pytest.raises(SdkError, match="no such tool"):
            agent.call("cache__flushall")


@one_client
def test_the_github_map_has_every_tool_of_the_older_server(sdk, transport):
    assert_map_covers("github", sdk, reference_server("github"))
