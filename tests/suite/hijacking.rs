//! The extension acts with its owner's rights, so it must never run a caller's look-alike object.

use crate::harness::*;

/// Fills schema `decoy` with operators and functions that shadow the built-in ones and raise.
const DECOY_SCHEMA: &str = r#"
    DO $$
    DECLARE
        body constant text := 'BEGIN RAISE EXCEPTION ''a decoy ran as %'', current_user; END';
        item record;
    BEGIN
        FOR item IN
            SELECT oid, oprname, oprleft::regtype, oprright::regtype, oprresult::regtype FROM pg_operator
            WHERE ARRAY[oprleft, oprright]::regtype[]
                  <@ '{text, name, oid, int4, int8, bool, uuid, jsonb, timestamptz, numeric}'
        LOOP
            EXECUTE format('CREATE FUNCTION decoy.operator_%s(%s, %s) RETURNS %s LANGUAGE plpgsql AS %L',
                item.oid, item.oprleft, item.oprright, item.oprresult, body);
            EXECUTE format('CREATE OPERATOR decoy.%s (LEFTARG = %s, RIGHTARG = %s, FUNCTION = decoy.operator_%s)',
                item.oprname, item.oprleft, item.oprright, item.oid);
        END LOOP;
        FOR item IN
            SELECT proname, oidvectortypes(proargtypes) AS arguments, prorettype::regtype FROM pg_proc
            WHERE proname IN ('now', 'clock_timestamp', 'current_setting', 'to_jsonb', 'gen_random_uuid')
               OR proname IN ('max', 'min') AND prorettype = 'int8'::regtype
        LOOP
            EXECUTE format('CREATE FUNCTION decoy.%I(%s) RETURNS %s LANGUAGE plpgsql AS %L',
                item.proname, item.arguments, item.prorettype, body);
        END LOOP;
    END $$
"#;

const DECOY_PATH: &str = "search_path = pg_temp, decoy, pg_catalog";

const ROLES: [&str; 4] = [
    "policy_admin",
    "policy_pep",
    "policy_approver",
    "policy_auditor",
];

/// A member of every role, who owns the decoys.
fn caller_with_decoys(db: &Db) -> Conn {
    let mut caller = db.login("caller", &ROLES);
    db.superuser().run(&format!(
        "CREATE SCHEMA decoy AUTHORIZATION {}",
        caller.role
    ));
    caller.run(DECOY_SCHEMA);
    caller
}

#[track_caller]
fn assert_approvals_and_budgets_work(caller: &mut Conn) {
    caller.load(&format!(
        r#"{HOLD_REFUNDS} policy "two" forbid
           when temporal {{ count(action == "refund") within interval '1 hour' >= 2 }}"#
    ));
    let id = caller.hold(tool("refund"));
    let shown: Vec<Value> = caller.column("SELECT arguments FROM pg_policy.pending_requests");
    assert_eq!(shown.len(), 1);
    caller.approve(&id);
    assert_eq!(caller.allowed_of(2, tool("refund")), 1);
    caller.run("UPDATE pg_policy.access_requests SET status = 'denied' WHERE resolved_at IS NULL");
    assert_eq!(caller.decision(tool("refund")), "deny");

    let key: Value = caller.one("SELECT pg_policy.create_api_key('ann', '{write}')");
    let key = key["api_key"].as_str().unwrap();
    let token: Value = caller.one(&format!("SELECT pg_policy.issue_token('{key}')"));
    let token = token["access_token"].as_str().unwrap();
    let id = caller.ask_for_tool(token, "chart");
    caller.approve(&id);
    assert_eq!(caller.decision(tool("chart").by("ann")), "allow");
    assert!(caller.revoke_grant(&id));
    caller.run(&format!(
        "SELECT pg_policy.validate_permissions('{token}', 'read', 'chart'),
                pg_policy.log_tool_call('{token}', 'chart', pg_policy.hash_key('input')),
                pg_policy.audit_access_history('{token}', 'ann', 'chart', '2020-01-01')"
    ));
}

#[track_caller]
fn assert_works_as_usual(caller: &mut Conn) {
    assert_approvals_and_budgets_work(caller);
    caller.load(r#"policy "p" permit when { principal.team == context.team }"#);
    caller.set("environment", "dev");
    caller.run(
        r#"SELECT pg_policy.load_pack('baseline'), pg_policy.unload_pack('baseline');
           SELECT pg_policy.upsert_policy('q', 'permit action tool "q"'), pg_policy.drop_policy('q');
           SELECT pg_policy.upsert_entity('agent', 'bot', '{"team": "a"}');
           SELECT pg_policy.open_session('s', 'agent', 'bot', '{"team": "a"}');
           SELECT pg_policy.list_packs(), pg_policy.get_setting('frozen')"#,
    );
    assert_eq!(caller.decision(tool("search")), "deny");
    let allowed = caller.evaluate(tool("search").in_session("s"));
    let log_id = allowed["log_id"].as_str().unwrap();
    caller.run(&format!(
        "SELECT pg_policy.log_outcome('{log_id}', 'success')"
    ));
    caller.run("SELECT pg_policy.drop_entity('agent', 'bot')");
    caller.run("SELECT pg_policy.purge_audit(pg_catalog.clock_timestamp())");
    let verify = "SELECT pg_policy.verify_audit(pg_policy.audit_checkpoint())";
    assert_eq!(caller.one::<Value>(verify)["ok"], true);
}

#[test]
fn the_callers_search_path_is_not_used() {
    let db = Db::new();
    let mut caller = caller_with_decoys(&db);
    caller.run(&format!("SET {DECOY_PATH}"));
    caller.fails("SELECT 1 = 1", SqlState::RAISE_EXCEPTION);
    assert_works_as_usual(&mut caller);
}

#[test]
fn the_databases_search_path_is_not_used_by_the_writer() {
    let db = Db::new();
    let mut caller = caller_with_decoys(&db);
    db.outside()
        .run(&format!("ALTER DATABASE {} SET {DECOY_PATH}", db.name));
    assert_eq!(db.writer(), None, "the writer must start under that path");
    assert_works_as_usual(&mut caller);
}

#[test]
fn temporary_tables_and_types_shadow_nothing() {
    let db = Db::new();
    let mut caller = db.login("caller", &ROLES);
    // Temporary relations and types come first unless the path names pg_temp later.
    for table in db.relations("rp") {
        caller.run(&format!(
            "CREATE TABLE {} ()",
            table.replace("pg_policy.", "pg_temp.")
        ));
    }
    for name in ["text", "jsonb", "uuid", "int8", "timestamptz", "regclass"] {
        caller.run(&format!(
            "CREATE DOMAIN pg_temp.{name} AS pg_catalog.{name} CHECK (false)"
        ));
    }
    caller.fails("SELECT 'a'::text", SqlState::CHECK_VIOLATION);
    assert_works_as_usual(&mut caller);
}

#[test]
fn every_definer_function_pins_its_search_path() {
    let db = Db::new();
    let unpinned: Vec<String> = db.pep().column(
        "SELECT proname::text FROM pg_proc
         WHERE pronamespace = 'pg_policy'::regnamespace AND prosecdef
           AND NOT EXISTS (SELECT FROM unnest(proconfig) item WHERE item LIKE 'search_path=%pg_temp')",
    );
    assert_eq!(unpinned, [""; 0]);
}
