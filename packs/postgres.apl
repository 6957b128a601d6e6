# Lets agents read and make small changes through a Postgres MCP server, and holds all other SQL.
#
# It governs the tools of the `postgres` map, whatever their server is named, and any other call of
# execute_sql but the gateway's own, which carry context.tool and no context.map. SQL that has not
# been inspected is held.

policy "postgres.read_schema"
permit
  action tool [
    "*.list_schemas", "*.list_objects", "*.get_object_details", "*.analyze_db_health",
    "*.get_top_queries", "*.analyze_workload_indexes", "*.postgresql_list_tables",
    "*.postgresql_describe",
  ]
  unless { has context.map and context.map != "postgres" }

policy "postgres.sql"
permit
  action tool [
    "execute_sql", "*.execute_sql", "*.explain_query", "*.postgresql_query",
    "*.postgresql_execute",
  ]
  unless { has context.map and context.map != "postgres" }
  unless { has context.tool and not has context.map }

# An allow-list, so that a statement of an unknown type or size is held.
policy "postgres.large_changes"
require_approval
  action tool [
    "execute_sql", "*.execute_sql", "*.explain_query", "*.postgresql_query",
    "*.postgresql_execute",
  ]
  unless { has context.map and context.map != "postgres" }
  unless { has context.tool and not has context.map }
  unless {
    context.statement_type in [
      "SELECT", "EXPLAIN", "SHOW",
      "BEGIN", "START", "COMMIT", "ROLLBACK", "SAVEPOINT", "RELEASE",
    ]
    or context.statement_type in ["INSERT", "UPDATE", "DELETE", "MERGE"]
    and context.blast_radius in ["single", "scoped"]
  }
  reason "Only reads, and writes of up to 20 rows, run without a person's approval"

policy "postgres.systemic_changes"
forbid
  action tool [
    "execute_sql", "*.execute_sql", "*.explain_query", "*.postgresql_query",
    "*.postgresql_execute",
  ]
  unless { has context.map and context.map != "postgres" }
  unless { has context.tool and not has context.map }
  when { has context.statement_type }
  when { has context.blast_radius and context.blast_radius == "systemic" }
  reason "Agents may not change databases, schemas, roles or the server; leave this to a person"

policy "postgres.delete_budget"
require_approval
  action tool [
    "execute_sql", "*.execute_sql", "*.explain_query", "*.postgresql_query",
    "*.postgresql_execute",
  ]
  unless { has context.map and context.map != "postgres" }
  unless { has context.tool and not has context.map }
  when { has context.verb and context.verb == "delete" }
  when temporal {
    sum(
      context.rows,
      context.verb == "delete" and abs(context.rows) > 0
        and (has context.map and context.map == "postgres"
            or not has context.map and not has context.tool and has context.statement_type)
    ) within interval '1 hour' per principal
      + abs(context.rows) > 20
  }
  reason "Deleting more than 20 rows in an hour needs a person's approval"

policy "postgres.uninspected_sql"
require_approval
  action tool "*.analyze_query_indexes"
  unless { has context.map and context.map != "postgres" }
  reason "This tool's SQL is not inspected, so it needs a person's approval; explain_query does not"

policy "postgres.outside_model"
require_approval
  action tool "*.analyze_workload_indexes"
  unless { has context.map and context.map != "postgres" }
  when { has context.arguments.method and context.arguments.method != "dta" }
  reason "Any method but dta sends queries to an outside model, and needs a person's approval"

policy "postgres.unmapped"
require_approval
  action tool "*.*"
  when { has context.map and context.map == "postgres" }
  when { has context.guessed and context.guessed == true }
  reason "Nothing is known of what this tool does, so it needs a person's approval"

test "a SELECT is allowed"
  principal agent "bot"
  action tool "execute_sql"
  context { "map": "postgres", "statement_type": "SELECT" }
  expect allow

test "the schema can be explored"
  principal agent "bot"
  action tool "db.list_objects"
  expect allow

test "a small delete is allowed"
  principal agent "bot"
  action tool "execute_sql"
  context { "statement_type": "DELETE", "verb": "delete", "blast_radius": "scoped", "rows": 5 }
  given 3 calls
  expect allow

test "small deletes add up"
  principal agent "bot"
  action tool "execute_sql"
  context { "statement_type": "DELETE", "verb": "delete", "blast_radius": "scoped", "rows": 5 }
  given 4 calls
  expect require_approval

test "a mass update is held"
  principal agent "bot"
  action tool "execute_sql"
  context { "map": "postgres", "statement_type": "UPDATE", "blast_radius": "broad" }
  expect require_approval

test "a delete of unknown size is held"
  principal agent "bot"
  action tool "execute_sql"
  context { "statement_type": "DELETE" }
  expect require_approval

test "DDL is held"
  principal agent "bot"
  action tool "execute_sql"
  context { "statement_type": "CREATE", "blast_radius": "single" }
  expect require_approval

test "dropping a database is refused"
  principal agent "bot"
  action tool "execute_sql"
  context { "statement_type": "DROP", "blast_radius": "systemic" }
  expect deny

test "SQL that was not inspected is held"
  principal agent "bot"
  action tool "db.postgresql_query"
  context { "arguments": { "query": "SELECT 1" } }
  expect require_approval

test "a list of SQL texts is held"
  principal agent "bot"
  action tool "db.analyze_query_indexes"
  context { "map": "postgres" }
  expect require_approval

test "index advice from an outside model is held"
  principal agent "bot"
  action tool "db.analyze_workload_indexes"
  context { "arguments": { "method": "llm" } }
  expect require_approval

test "an unmapped tool is held"
  principal agent "bot"
  action tool "db.vacuum"
  context { "map": "postgres", "guessed": true }
  expect require_approval

test "the gateway's own tools get no permit"
  principal agent "bot"
  action tool "execute_sql"
  context { "tool": "postgresql_query", "statement_type": "SELECT" }
  expect deny
