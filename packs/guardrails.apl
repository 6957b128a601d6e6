# Holds the SQL that could do lasting harm, and lets ordinary work run.
#
# It permits nothing, so it needs a permit beside it, such as the one that `pg-policy init` writes.
# It governs every call that has context.statement_type. Override a constant as in
# load_pack('guardrails', '{"max_rows": 500}').

let max_rows = 100
let hourly_rows = 2000
let hourly_deletes = 200

# A write may change at most half of a table that has this many rows.
let min_table_rows = 10

# DDL may block a table while it reads all of it, unless the table is larger than this.
let large_table_mb = 10
let lock_timeout_ms = 2000

let safe_commands = [
  "ADD COLUMN", "ADD CONSTRAINT", "ADD IDENTITY", "ADD VALUE", "ALTER COLUMN TYPE", "ANALYZE",
  "ATTACH PARTITION", "COMMENT", "CREATE COLLATION", "CREATE DOMAIN", "CREATE INDEX",
  "CREATE MATERIALIZED VIEW", "CREATE SCHEMA", "CREATE SEQUENCE", "CREATE STATISTICS",
  "CREATE TABLE", "CREATE TABLE AS", "CREATE TYPE", "CREATE VIEW", "DROP DEFAULT", "LOCK TABLE",
  "NO CHANGE", "REINDEX", "SELECT INTO", "SET DEFAULT", "SET NOT NULL", "SET STATISTICS", "VACUUM",
  "VALIDATE CONSTRAINT",
]

# Writes. An undo only puts back what was allowed, so the limits leave it alone.

policy "guardrails.large_write"
require_approval
  needs_permit
  when { has context.statement_type and action != "undo" }
  when { context.statement_type in ["INSERT", "UPDATE", "DELETE", "MERGE"] }
  when { has context.rows and context.rows > max_rows }
  unless { resource.id like "pg_temp.*" }
  reason "The statement changes \(context.rows) rows, and the limit is \(max_rows)"

policy "guardrails.unknown_size"
require_approval
  needs_permit
  when { has context.statement_type and not has context.rows }
  when {
    context.statement_type in ["INSERT", "UPDATE", "DELETE", "MERGE", "CALL", "DO", "EXECUTE"]
  }
  unless { has statement.watched and statement.watched }
  unless { resource.id like "pg_temp.*" }
  reason "The rows that the statement changes cannot be counted, and the limit is \(max_rows)"

policy "guardrails.hourly_rows"
require_approval
  needs_permit
  when { has context.statement_type and action != "undo" }
  when { context.statement_type in ["INSERT", "UPDATE", "DELETE", "MERGE"] }
  when { has context.rows and context.rows > 0 }
  unless { resource.id like "pg_temp.*" }
  when temporal {
    sum(
      context.rows,
      context.statement_type in ["INSERT", "UPDATE", "DELETE", "MERGE"]
        and has context.rows and action != "undo" and not resource.id like "pg_temp.*"
    ) within interval '1 hour' per principal + context.rows > hourly_rows
  }
  reason "The statement changes \(context.rows) rows, which makes \(spent + context.rows) in an hour, and the limit is \(hourly_rows)"

policy "guardrails.hourly_deletes"
require_approval
  needs_permit
  when { has context.statement_type and action != "undo" }
  when { context.statement_type == "DELETE" }
  when { has statement.deleted and statement.deleted > 0 }
  unless { resource.id like "pg_temp.*" }
  when temporal {
    sum(
      statement.deleted,
      context.statement_type == "DELETE"
        and has statement.deleted and action != "undo" and not resource.id like "pg_temp.*"
    ) within interval '1 hour' per principal + statement.deleted > hourly_deletes
  }
  reason "The statement deletes \(statement.deleted) rows, which makes \(spent + statement.deleted) in an hour, and the limit is \(hourly_deletes)"

policy "guardrails.no_where"
require_approval
  needs_permit
  when { has statement.has_where and not statement.has_where }
  when { context.statement_type in ["UPDATE", "DELETE"] }
  unless { resource.id like "pg_temp.*" }
  reason "An UPDATE or DELETE with no WHERE covers every row of its table"

policy "guardrails.most_of_a_table"
require_approval
  needs_permit
  when { has statement.table_share and action != "undo" }
  when { context.statement_type in ["UPDATE", "DELETE"] }
  when { statement.table_share > 0.5 and statement.table_rows >= min_table_rows }
  unless { resource.id like "pg_temp.*" }
  reason "The statement changes \(statement.table_share * 100)% of a table of \(statement.table_rows) rows, and the limit is 50%"

# No DDL can be undone. It has rules of its own, so here it counts only beside a write.
policy "guardrails.cannot_be_undone"
require_approval
  needs_permit
  when { has statement.undoable and not statement.undoable and action != "undo" }
  when { context.statement_type in ["INSERT", "UPDATE", "DELETE", "MERGE"] }
  unless { statement.obstacle in ["too_large", "outside_effect"] or resource.id like "pg_temp.*" }
  reason "The write cannot be undone (\(statement.obstacle))"

policy "guardrails.cannot_be_kept"
require_approval
  needs_permit
  when { has statement.obstacle and statement.obstacle == "too_large" and action != "undo" }
  reason "The write is too large to be undone: it changes \(context.rows) rows"

policy "guardrails.undo_of_approved_write"
require_approval
  needs_permit
  action tool "undo"
  when { has context.statement_type and statement.approved }
  reason "A person approved this write, so a person must approve its undo"

# Effects outside the tables. Those that have a name here are held on a managed host too.

policy "guardrails.sets_sequence"
require_approval
  needs_permit
  when { has context.functions and context.functions contains "pg_catalog.setval" }
  reason "setval moves a sequence, which cannot be undone"

policy "guardrails.stops_session"
require_approval
  needs_permit
  when { has context.functions }
  when { context.functions intersects ["pg_cancel_backend", "pg_terminate_backend"] }
  reason "The statement cancels or ends another session, which cannot be undone"

policy "guardrails.outside_effect"
require_approval
  needs_permit
  when { has context.functions }
  when {
    has statement.obstacle and statement.obstacle == "outside_effect"
    or context.functions intersects [
      "dblink", "dblink_exec", "dblink_send_query", "lo_put", "lo_unlink",
    ]
  }
  unless {
    context.functions intersects [
      "pg_catalog.setval", "pg_catalog.pg_cancel_backend", "pg_catalog.pg_terminate_backend",
    ]
  }
  reason "The statement calls a function that may act outside the tables, which cannot be undone"

policy "guardrails.privileged_setting"
require_approval
  needs_permit
  when { has context.statement_type and context.statement_type == "PRIVILEGED" }
  reason "The statement sets the role or a privileged setting, or does not name its setting by a constant"

# An allow-list, so that a command which a later server adds is held.
policy "guardrails.other_command"
require_approval
  needs_permit
  when { has context.statement_type }
  unless {
    context.statement_type in [
      "SELECT", "EXPLAIN", "SHOW", "DECLARE", "FETCH", "MOVE", "CLOSE", "COPY",
      "INSERT", "UPDATE", "DELETE", "MERGE", "CALL",
      "BEGIN", "START", "SAVEPOINT", "RELEASE", "SET", "RESET", "DISCARD", "DEALLOCATE",
      "LOCK", "ADVISORY", "NEXTVAL", "LISTEN", "UNLISTEN", "NOTIFY", "PRIVILEGED",
    ]
    or context.statement_type in ["COMMIT", "ROLLBACK"]
    and (not has context.read_only or context.read_only)
    or has statement.commands and context.statement_type in ["DO", "EXECUTE"]
    or has statement.commands and size(statement.commands) > 0
    or resource.id like "pg_temp.*"
  }
  reason "The server cannot tell all that this command does, or cannot take it back"

# DDL. An empty table has nothing to lose, so to drop from it only changes the schema.

policy "guardrails.destroys_data"
require_approval
  needs_permit
  when { has statement.commands and size(statement.commands) > 0 and statement.drops }
  unless {
    resource.type == "table" and has resource.bytes and resource.bytes == 0
    and context.statement_type != "TRUNCATE"
  }
  reason "The statement destroys data, which cannot be undone (its commands: \(statement.commands))"

policy "guardrails.rewrites_table"
require_approval
  needs_permit
  when { has statement.commands and size(statement.commands) > 0 and statement.rewrites }
  unless { resource.type == "table" and has resource.bytes and resource.bytes == 0 }
  reason "The statement rewrites a whole table, and holds it in \(statement.lock) mode meanwhile (its commands: \(statement.commands))"

policy "guardrails.blocks_large_table"
require_approval
  needs_permit
  when { has statement.commands and size(statement.commands) > 0 }
  when { statement.lock in ["SHARE", "SHARE ROW EXCLUSIVE", "EXCLUSIVE", "ACCESS EXCLUSIVE"] }
  when { statement.scans and not statement.rewrites }
  when {
    context.statement_type == "REINDEX"
    or context.statement_type in ["CREATE", "ALTER"] and resource.type == "table"
  }
  when { resource.bytes > large_table_mb * 1048576 }
  reason "The statement blocks a table of \(resource.bytes / 1048576) MB while it reads all of it, and the limit is \(large_table_mb) MB"

policy "guardrails.locks_table"
require_approval
  needs_permit
  when { has statement.commands and statement.commands contains "LOCK TABLE" }
  when { statement.lock in ["SHARE", "SHARE ROW EXCLUSIVE", "EXCLUSIVE", "ACCESS EXCLUSIVE"] }
  reason "A table lock in \(statement.lock) mode blocks others until the transaction ends"

# An allow-list, so that a command which a later server adds is held.
policy "guardrails.changes_schema"
require_approval
  needs_permit
  when { has statement.commands and not statement.commands subset of safe_commands }
  unless { statement.temporary }
  # A relation that others can see would be locked, so this one is missing or new in the transaction.
  unless {
    statement.commands subset of [
      "DROP FOREIGN TABLE", "DROP INDEX", "DROP MATERIALIZED VIEW", "DROP SEQUENCE", "DROP TABLE",
      "DROP VIEW",
    ]
    and statement.lock == "NONE" and context.resolved
  }
  # A new table may have an older one as its partition, so its size counts too.
  unless {
    statement.commands subset of [
      "DROP COLUMN", "DROP CONSTRAINT", "DROP NOT NULL", "RENAME COLUMN", "TRUNCATE TABLE",
    ]
    and statement.lock == "NONE" and context.resolved
    and has resource.bytes and resource.bytes == 0
  }
  # The rules above give a better reason for these.
  unless {
    (has statement.drops and statement.drops or has statement.rewrites and statement.rewrites)
    and not (resource.type == "table" and has resource.bytes and resource.bytes == 0)
    or context.statement_type == "TRUNCATE" and statement.drops
  }
  reason "The statement does more than add to the schema (its commands: \(statement.commands))"

# While DDL waits for such a lock, every later query on the table waits behind it.
policy "guardrails.brief_lock_waits"
guide
  when { statement.lock in ["SHARE", "SHARE ROW EXCLUSIVE", "EXCLUSIVE", "ACCESS EXCLUSIVE"] }
  unless { has context.uncounted and context.uncounted }
  lock_timeout_ms lock_timeout_ms

# The proxy passes a statement on to another program, and has no say in how long that waits.
policy "guardrails.unbounded_lock_wait"
require_approval
  needs_permit
  when { has context.uncounted and context.uncounted and has statement.lock }
  when { statement.lock in ["SHARE", "SHARE ROW EXCLUSIVE", "EXCLUSIVE", "ACCESS EXCLUSIVE"] }
  reason "The statement locks a table in \(statement.lock) mode, and its wait cannot be limited to \(lock_timeout_ms) ms"

# What no approval opens.

policy "guardrails.server"
forbid
  when {
    has statement.commands and statement.commands intersects [
      "CREATE DATABASE", "ALTER DATABASE", "DROP DATABASE",
      "CREATE ROLE", "ALTER ROLE", "DROP ROLE", "GRANT ROLE", "REVOKE ROLE",
      "CREATE TABLESPACE", "ALTER TABLESPACE", "DROP TABLESPACE", "ALTER SYSTEM",
    ]
    or has context.statement_type and context.statement_type in ["LOAD", "CHECKPOINT"]
    or has context.functions and context.functions intersects [
      "pg_reload_conf", "pg_rotate_logfile", "pg_promote", "pg_switch_wal",
      "pg_create_restore_point", "pg_backup_start", "pg_backup_stop", "pg_start_backup",
      "pg_stop_backup", "pg_wal_replay_pause", "pg_wal_replay_resume",
      "pg_create_physical_replication_slot", "pg_create_logical_replication_slot",
      "pg_copy_physical_replication_slot", "pg_copy_logical_replication_slot",
      "pg_drop_replication_slot", "pg_replication_slot_advance", "pg_stat_reset",
      "pg_stat_reset_shared",
    ]
  }
  reason "Agents may not change databases, roles or the server. Ask a person to do it"

policy "guardrails.files_and_programs"
forbid
  when {
    has statement.commands and statement.commands intersects ["COPY FILE", "COPY PROGRAM"]
    or has context.functions and context.functions intersects [
      "pg_read_file", "pg_read_binary_file", "pg_ls_dir", "pg_stat_file", "lo_import", "lo_export",
      "pg_file_write", "pg_file_rename", "pg_file_unlink",
    ]
  }
  reason "Agents may not run programs or use the server's files. COPY can use STDIN and STDOUT"

test "a read is not held"
  principal agent "bot"
  action tool "execute_sql"
  context { "statement_type": "SELECT", "rows": 0 }
  given permitted
  expect allow

test "a call that is not SQL is not held"
  principal agent "bot"
  action tool "send_email"
  context { "rows": 5000 }
  given permitted
  expect allow

test "a write of 100 rows and half a table is not held"
  principal agent "bot"
  action tool "execute_sql"
  context { "statement_type": "UPDATE", "rows": 100 }
  statement { "has_where": true, "table_share": 0.5, "table_rows": 200, "undoable": true }
  given 19 calls
  given 20 calls '61 minutes' ago
  given permitted
  expect allow

test "a write of 101 rows is held"
  principal agent "bot"
  action tool "execute_sql"
  context { "statement_type": "INSERT", "rows": 101 }
  given permitted
  expect require_approval

test "a large write of a temporary table is not held"
  principal agent "bot"
  action tool "execute_sql"
  resource table "pg_temp.scratch"
  context { "statement_type": "DELETE", "rows": 5000 }
  statement { "has_where": false, "table_share": 1, "table_rows": 5000, "deleted": 5000 }
  given permitted
  expect allow

test "a write that nobody will count is held"
  principal agent "bot"
  action tool "execute_sql"
  context { "statement_type": "CALL" }
  given permitted
  expect require_approval

test "one that is yet to be counted is not"
  principal agent "bot"
  action tool "execute_sql"
  context { "statement_type": "CALL" }
  statement { "watched": true }
  given permitted
  expect allow

test "the 2,001st row of an hour is held, in any session"
  principal agent "bot"
  action tool "execute_sql"
  context { "statement_type": "INSERT", "rows": 1 }
  session "second"
  given 20 calls { session "first" context { "statement_type": "UPDATE", "rows": 100 } }
  given permitted
  expect require_approval

test "the 201st deletion of an hour is held"
  principal agent "bot"
  action tool "execute_sql"
  context { "statement_type": "DELETE", "rows": 1 }
  statement { "deleted": 1 }
  given 200 calls
  given permitted
  expect require_approval

test "a DELETE with no WHERE is held, however small"
  principal agent "bot"
  action tool "execute_sql"
  context { "statement_type": "DELETE", "rows": 1 }
  statement { "has_where": false }
  given permitted
  expect require_approval

test "6 rows of 10 are held"
  principal agent "bot"
  action tool "execute_sql"
  context { "statement_type": "UPDATE", "rows": 6 }
  statement { "table_share": 0.6, "table_rows": 10 }
  given permitted
  expect require_approval

test "9 rows of 9 are not"
  principal agent "bot"
  action tool "execute_sql"
  context { "statement_type": "UPDATE", "rows": 9 }
  statement { "table_share": 1, "table_rows": 9 }
  given permitted
  expect allow

test "a write that cannot be undone is held"
  principal agent "bot"
  action tool "execute_sql"
  context { "statement_type": "UPDATE", "rows": 1 }
  statement { "undoable": false, "obstacle": "unlogged_table" }
  given permitted
  expect require_approval

test "the undo of an unapproved write is not held, even past the hour's limits"
  principal agent "bot"
  action tool "undo"
  context { "statement_type": "DELETE", "rows": 100 }
  statement { "approved": false, "table_share": 1, "table_rows": 100, "deleted": 100 }
  given 20 calls { action tool "execute_sql" }
  given permitted
  expect allow

test "the undo of an approved write is held"
  principal agent "bot"
  action tool "undo"
  context { "statement_type": "UPDATE", "rows": 1 }
  statement { "approved": true }
  given permitted
  expect require_approval

test "a new column is not held, and waits only briefly for its lock"
  principal agent "bot"
  action tool "execute_sql"
  context { "statement_type": "ALTER", "resource": { "bytes": 1e12 } }
  statement {
    "commands": ["ADD COLUMN"], "lock": "ACCESS EXCLUSIVE", "undoable": false,
    "rewrites": false, "scans": false, "drops": false,
  }
  given permitted
  expect allow
  expect lock_timeout_ms 2000

test "through the proxy, it is held instead"
  principal agent "bot"
  action tool "execute_sql"
  context { "statement_type": "ALTER", "uncounted": true }
  statement {
    "commands": ["ADD COLUMN"], "lock": "ACCESS EXCLUSIVE",
    "rewrites": false, "scans": false, "drops": false,
  }
  given permitted
  expect require_approval

test "an index that blocks a large table is held"
  principal agent "bot"
  action tool "execute_sql"
  resource table "public.events"
  context { "statement_type": "CREATE", "resource": { "bytes": 1e9 } }
  statement {
    "commands": ["CREATE INDEX"], "lock": "SHARE",
    "rewrites": false, "scans": true, "drops": false,
  }
  given permitted
  expect require_approval

test "a rename is held"
  principal agent "bot"
  action tool "execute_sql"
  context { "statement_type": "ALTER" }
  statement {
    "commands": ["RENAME COLUMN"], "lock": "ACCESS EXCLUSIVE", "temporary": false,
    "rewrites": false, "scans": false, "drops": false,
  }
  given permitted
  expect require_approval

test "DDL that nobody has inspected is held"
  principal agent "bot"
  action tool "execute_sql"
  context { "statement_type": "CREATE" }
  given permitted
  expect require_approval

test "a new role is denied, and not held"
  principal agent "bot"
  action tool "execute_sql"
  context { "statement_type": "CREATE" }
  statement { "commands": ["CREATE ROLE"] }
  given permitted
  expect deny

test "a harmful write that nothing permits is denied, and not held"
  principal agent "bot"
  action tool "execute_sql"
  context { "statement_type": "DELETE", "rows": 5000 }
  expect deny
