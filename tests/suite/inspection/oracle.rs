//! Runs whatever is labelled read-only, and looks for any trace of it.

use std::io;

use super::cases::{self, Case};
use super::*;

/// The version, place and locker of every row, catalogs included, and each sequence's position.
const STORED_STATE: &str = "
    SELECT string_agg(CASE relkind
        WHEN 'S' THEN format('SELECT %L || (last_value, is_called)::text FROM %1$s', oid::regclass)
        ELSE format('SELECT %L || coalesce(sum(hashtext((ctid, xmin, xmax)::text)), 0)::text FROM ONLY %1$s',
                    oid::regclass) END, ' UNION ALL ')
    FROM pg_class WHERE relkind IN ('r', 'm', 'S')";

const SESSION_STATE: &str = "
    SELECT name || '=' || setting FROM pg_settings
    UNION ALL SELECT concat_ws(' ', current_user, current_setting('app.tenant_id', true))
    UNION ALL SELECT pg_listening_channels()
    UNION ALL SELECT statement FROM pg_prepared_statements WHERE from_sql
    UNION ALL SELECT name FROM pg_cursors WHERE is_holdable
    UNION ALL SELECT locktype FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory'";

/// Any write or row lock takes a transaction id. Plain EXPLAIN of a write takes its table lock.
const TRANSACTION_LOCKS: &str = "
    SELECT locktype || ' ' || mode FROM pg_locks
    WHERE pid = pg_backend_pid() AND locktype <> 'virtualxid'
      AND mode NOT IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock')";

struct Oracle {
    agent: Conn,
    superuser: Conn,
    stored_state: String,
    state: Vec<String>,
    _db: Db,
}

impl Oracle {
    fn new() -> Self {
        // Shared catalogs are compared too, so nothing else may run on the cluster.
        let (db, agent) = stocked(Db::on_own_cluster(&["autovacuum=off"]));
        let mut superuser = db.superuser();
        let stored_state = superuser.one(STORED_STATE);
        let mut oracle = Self {
            agent,
            superuser,
            stored_state,
            state: Vec::new(),
            _db: db,
        };
        oracle.changes();
        oracle
    }

    fn changes(&mut self) -> Vec<String> {
        let mut state: Vec<String> = self.superuser.column(&self.stored_state);
        state.extend(self.agent.column(SESSION_STATE));
        let changes = state
            .iter()
            .filter(|line| !self.state.contains(line))
            .cloned()
            .collect();
        self.state = state;
        changes
    }

    fn traces_of(&mut self, sql: &str) -> Vec<String> {
        self.agent
            .run("BEGIN; DECLARE page CURSOR FOR SELECT 1; SAVEPOINT mark");
        if sql.starts_with("COPY") {
            let mut rows = self.agent.client.copy_out(sql).expect(sql);
            io::copy(&mut rows, &mut io::sink()).expect(sql);
        } else {
            self.agent.run(sql);
        }
        let mut traces = self.agent.column(TRANSACTION_LOCKS);
        self.agent.run("COMMIT");
        traces.extend(self.changes());
        traces
    }
}

fn all_cases() -> impl Iterator<Item = Case> {
    let major = server_major();
    cases::agent_statements(major)
        .into_iter()
        .chain(cases::kinds(major))
}

#[test]
fn running_a_statement_labelled_read_only_leaves_no_trace() {
    let mut oracle = Oracle::new();
    let reads = all_cases().filter(|case| case.read_only);
    assert_none(reads.filter_map(|case| {
        let traces = oracle.traces_of(&case.sql);
        (!traces.is_empty()).then(|| format!("{}: {traces:?}", case.sql))
    }));
}

#[test]
fn inspecting_any_statement_leaves_no_trace() {
    let mut oracle = Oracle::new();
    // Loading the library is the first call's only lasting effect.
    oracle.agent.inspect("SELECT 1");
    oracle.changes();
    let calls: Vec<_> = all_cases().map(|case| inspection_of(&case.sql)).collect();
    assert_eq!(oracle.traces_of(&calls.join(";")), [""; 0]);
}

#[test]
fn the_oracle_notices_each_kind_of_effect() {
    let mut oracle = Oracle::new();
    for sql in [
        "SELECT 1 +! 2; COMMIT",
        "COMMENT ON TABLE orders IS 'x'; COMMIT",
        "SELECT nextval('invoice_seq'); COMMIT",
        "SELECT 1 FROM orders WHERE id = 1 FOR SHARE; COMMIT",
        "SELECT set_config('app.tenant_id', 'birch', false)",
        "SELECT pg_advisory_lock(1); COMMIT",
        "SET work_mem = '7MB'",
        "LOCK orders IN SHARE MODE",
        "LISTEN channel",
    ] {
        assert!(!oracle.traces_of(sql).is_empty(), "{sql}");
    }
}
