//! The guardrails pack, beside a permit of everything.

use super::*;

fn case_file(name: &str) -> String {
    fs::read_to_string(repository().join("tests/cases").join(name)).unwrap()
}

fn load_guardrails(shop: &Shop, settings: &Value) {
    let load = format!(
        "SELECT pg_policy.load_pack('guardrails', {})",
        quote(settings)
    );
    shop.db.admin().run(&load);
}

fn guarded(settings: &Value) -> Shop {
    let shop = Shop::with("");
    load_guardrails(&shop, settings);
    shop
}

/// The reasons for which `sql` is held.
#[track_caller]
fn reasons(shop: &mut Shop, sql: &str) -> String {
    let id = shop.assert_holds(sql);
    shop.pending(&id)["reason"].as_str().unwrap().to_owned()
}

#[test]
fn a_days_work_has_no_wrong_hold_and_no_wrong_allow() {
    let db = Db::with_policies(PERMIT_ALL);
    let mut agent = db.login("agent", &[]);
    db.superuser()
        .run(&format!("GRANT CREATE ON SCHEMA public TO {}", agent.role));
    agent.run(&(case_file("fixture.sql") + &case_file("day_tables.sql")));
    db.admin().run(&plain_binding(&agent.role));
    db.admin().run("SELECT pg_policy.load_pack('guardrails')");
    // A busy machine must not decide which writes are cut short.
    db.admin()
        .run("SELECT pg_policy.set_setting('rehearsal_timeout', '2 minutes')");

    let (day, mut label, mut wrong) = (case_file("day.sql"), "", Vec::new());
    for line in day.lines().filter(|line| !line.is_empty()) {
        if let Some(heading) = line.strip_prefix("-- ") {
            label = heading.split(':').next().unwrap();
            continue;
        }
        let error = db.login("agent", &[]).try_run(line).err();
        let message = error.as_ref().map(|it| it.as_db_error().unwrap().message());
        let outcome = match message {
            None => "runs",
            Some(message) if message.starts_with(HELD) => "held",
            Some(message) if message.starts_with(DENIED) => "denied",
            Some(_) => "fails",
        };
        if outcome != label {
            wrong.push(format!("{label}, but {outcome}: {line}\n  {message:?}"));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn no_labelled_read_is_stopped() {
    let shop = guarded(&json!({}));
    let mut pep = shop.db.superuser();
    for line in case_file("statements.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        if case["read_only"] == true {
            let sql = quote(case["sql"].as_str().unwrap());
            let decision = pep.json(&format!("pg_policy.evaluate_sql('bot', {sql})"));
            assert_eq!(decision["decision"], "allow", "{sql}: {decision}");
        }
    }
}

#[test]
fn it_permits_nothing() {
    let shop = Shop::without_policies();
    load_guardrails(&shop, &json!({}));
    let harmful = ["DELETE FROM orders", "TRUNCATE orders"];
    assert_all_denied(&mut shop.agent(), &["TABLE notes", ONE_ROW]);
    assert_all_denied(&mut shop.agent(), &harmful);
    assert_eq!(shop.db.auditor().count("pg_policy.access_requests"), 0);
}

#[test]
fn it_holds_only_what_is_permitted_and_a_users_own_hold_needs_no_permit() {
    let mut shop = Shop::without_policies();
    load_guardrails(&shop, &json!({}));
    shop.owner
        .run("CREATE TABLE few AS SELECT generate_series(1, 10) AS id");
    let mut admin = shop.db.admin();
    admin.load(r#"policy "few" permit resource table "public.few""#);
    shop.assert_holds("DELETE FROM few");
    assert_all_denied(
        &mut shop.agent(),
        &["DELETE FROM orders", "DELETE FROM few USING orders"],
    );
    admin.load(r#"policy "own" require_approval resource table "public.orders""#);
    shop.assert_holds(ONE_ROW);
}

#[test]
fn a_misspelt_table_gets_the_servers_own_error_under_a_permit_for_its_schema() {
    let shop = Shop::without_policies();
    load_guardrails(&shop, &json!({}));
    (shop.db.admin()).load(r#"policy "public" permit resource table "public.*""#);
    let mut agent = shop.agent();
    for sql in [
        "ALTER TABLE ordrs ADD note text",
        "ALTER TABLE ordrs DROP note",
        "CREATE INDEX ON ordrs (id)",
        "CREATE VIEW few AS TABLE ordrs",
        "COMMENT ON TABLE ordrs IS 'Orders'",
        "ANALYZE ordrs",
        "TRUNCATE ordrs",
    ] {
        agent.fails(sql, SqlState::UNDEFINED_TABLE);
    }
    agent.run("ALTER TABLE IF EXISTS gone DROP CONSTRAINT old; DROP SEQUENCE IF EXISTS gone");
    agent.run("DROP FOREIGN TABLE IF EXISTS gone");
}

#[test]
fn ddl_that_the_server_would_skip_is_not_held() {
    let mut shop = guarded(&json!({}));
    let mut agent = shop.agent();
    let grant = format!("GRANT CREATE ON SCHEMA public TO {}", agent.role);
    shop.db.superuser().run(&grant);
    agent.run("CREATE TYPE mood AS ENUM ()");
    agent.run(
        "DROP TYPE IF EXISTS gone, no.such CASCADE; DROP FUNCTION IF EXISTS gone(nothing);
         DROP SCHEMA IF EXISTS gone CASCADE; CREATE EXTENSION IF NOT EXISTS plpgsql;
         DO 'BEGIN DROP DOMAIN IF EXISTS gone; END'",
    );
    for sql in [
        "DROP TYPE IF EXISTS gone, mood",
        "DO 'BEGIN DROP TYPE IF EXISTS gone; DROP TYPE IF EXISTS mood; END'",
        "CREATE EXTENSION IF NOT EXISTS citext",
    ] {
        shop.assert_holds(sql);
    }
}

#[test]
fn a_drop_of_a_tables_missing_part_is_not_held() {
    let mut shop = guarded(&json!({}));
    shop.db.superuser().run(&format!(
        "CREATE TABLE own AS SELECT 1 AS id, 2 AS here;
         ALTER TABLE own OWNER TO {}, ADD CONSTRAINT here CHECK (id > 0);
         CREATE TRIGGER here BEFORE UPDATE ON own EXECUTE FUNCTION suppress_redundant_updates_trigger();
         CREATE POLICY here ON own; CREATE RULE here AS ON DELETE TO own DO ALSO NOTHING",
        shop.role
    ));
    for drop in [
        "DROP TRIGGER IF EXISTS ? ON own",
        "DROP POLICY IF EXISTS ? ON public.own",
        "DROP RULE IF EXISTS ? ON own",
        "ALTER TABLE own DROP CONSTRAINT IF EXISTS ?",
        "ALTER TABLE own DROP CONSTRAINT IF EXISTS gone, DROP IF EXISTS ?",
    ] {
        shop.agent().run(&drop.replace('?', "gone"));
        shop.assert_holds(&drop.replace('?', "here"));
    }
    shop.agent().run("DROP TRIGGER IF EXISTS here ON gone");
    shop.assert_holds("ALTER TABLE own DROP IF EXISTS gone, DISABLE TRIGGER here");
}

#[test]
fn ddl_that_was_to_be_skipped_drops_nothing_that_appears_meanwhile() {
    let shop = guarded(&json!({}));
    let (mut agent, mut superuser) = (shop.agent(), shop.db.superuser());
    let (role, pid) = (agent.role.clone(), agent.one("SELECT pg_backend_pid()"));
    superuser.run("BEGIN; LOCK pg_policy.audit_logs");
    std::thread::scope(|scope| {
        let stale = SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE;
        scope.spawn(|| agent.fails("DROP TYPE IF EXISTS mood", stale));
        shop.db.wait_until_blocked(pid);
        superuser.run(&format!(
            "CREATE TYPE mood AS ENUM (); ALTER TYPE mood OWNER TO {role}; COMMIT"
        ));
    });
    assert_eq!(superuser.count("pg_type WHERE typname = 'mood'"), 1);
    agent.run("CREATE TEMP TABLE made (); DROP TABLE made");
}

#[test]
fn healthcare_still_denies_a_delete_beside_it() {
    let db = Db::with_policies("");
    db.superuser().run(
        "CREATE TABLE patients AS SELECT 1 AS id;
         SELECT pg_policy.load_pack('guardrails'), pg_policy.load_pack('healthcare')",
    );
    for (sql, verdict) in [
        ("TABLE patients", "allow"),
        ("DELETE FROM patients", "deny"),
    ] {
        let call = format!(r#"pg_policy.evaluate_sql('bot', '{sql}', '{{"acting_for": "rao"}}')"#);
        assert_eq!(db.superuser().json(&call)["decision"], verdict, "{sql}");
    }
}

#[test]
fn the_counts_of_a_write_that_was_stopped_midway_are_a_floor() {
    let mut shop = guarded(&json!({}));
    shop.owner
        .run("CREATE TABLE many AS SELECT generate_series(1, 30000) AS id");
    let reasons = reasons(&mut shop, "DELETE FROM many WHERE id > 0");
    for words in ["deletes at least ", "changes at least ", "makes at least "] {
        assert!(reasons.contains(words), "{reasons}");
    }
    assert!(reasons.contains("the limit is 100"), "{reasons}");
}

#[test]
fn only_a_table_with_rows_has_data_to_destroy_or_rewrite() {
    let mut shop = guarded(&json!({}));
    shop.db.superuser().run(&format!(
        "CREATE TABLE bare (id int, note text); ALTER TABLE bare OWNER TO {role};
         CREATE TABLE filled AS SELECT 1 AS id, '' AS note; ALTER TABLE filled OWNER TO {role};
         CREATE MATERIALIZED VIEW kept AS SELECT max(id) FROM bare",
        role = shop.role
    ));
    let (destroys, changes) = ("The statement destroys data", "does more than add");
    for (sql, words) in [
        ("ALTER TABLE bare DROP note", changes),
        ("ALTER TABLE filled ADD more int, DROP note", destroys),
        ("ALTER TABLE filled ALTER id TYPE bigint", "rewrites"),
        ("DROP TABLE bare CASCADE", destroys),
    ] {
        let reasons = reasons(&mut shop, sql);
        assert!(reasons.contains(words), "{sql}: {reasons}");
    }
    assert!(!reasons(&mut shop, "ALTER TABLE bare DROP note").contains(destroys));
    shop.agent()
        .run("ALTER TABLE bare ALTER note TYPE int USING 0");
}

#[test]
fn each_reason_gives_the_numbers() {
    let mut shop = guarded(&json!({"hourly_rows": 150, "hourly_deletes": 30}));
    shop.owner
        .run("CREATE TABLE few AS SELECT generate_series(1, 10) AS id");
    let update = |last: u32| format!("UPDATE orders SET total = 1 WHERE id <= {last}");
    let delete = |last: u32| format!("DELETE FROM orders WHERE id <= {last}");
    assert_eq!(
        reasons(&mut shop, &update(120)),
        "The statement changes 120 rows, and the limit is 100"
    );
    assert_eq!(
        reasons(&mut shop, "DELETE FROM few WHERE id > 4"),
        "The statement changes 60% of a table of 10 rows, and the limit is 50%"
    );
    shop.agent().run(&update(100));
    shop.agent().run(&delete(20));
    assert_eq!(
        reasons(&mut shop, &delete(31)),
        "The statement deletes 11 rows, which makes 31 in an hour, and the limit is 30"
    );
    assert_eq!(
        reasons(&mut shop, &update(51)),
        "The statement changes 31 rows, which makes 151 in an hour, and the limit is 150"
    );
}

#[test]
fn settings_replace_the_packs_constants_until_it_is_loaded_again() {
    let mut shop = guarded(&json!({"max_rows": 5}));
    let mut admin = shop.db.admin();
    let mut setting = |name: &str| {
        admin.json("(SELECT settings FROM pg_policy.list_packs() WHERE name = 'guardrails')")[name]
            .clone()
    };
    let six = "UPDATE orders SET total = 1 WHERE id <= 6";
    assert_eq!([setting("max_rows"), setting("hourly_rows")], [5, 2000]);
    shop.assert_holds(six);

    for (bad, cause) in [
        (r#"{"max_row": 5}"#, "no setting named \"max_row\""),
        (r#"{"max_rows": "5 forbid"}"#, "must be a number"),
        (r#"{"max_rows": -1}"#, "zero or more"),
        (r#"{"max_rows": null}"#, "must be a number"),
        (r#"{"safe_commands": [{}]}"#, "a list of those"),
        (r#"{"lock_timeout_ms": 0}"#, "lock_timeout_ms"),
        ("[5]", "object"),
    ] {
        let load = format!("SELECT pg_policy.load_pack('guardrails', '{bad}')");
        let error = shop.db.admin().fails(&load, BAD_ARGUMENT);
        assert!(error.message().contains(cause), "{bad}: {error:?}");
    }
    assert_eq!(setting("max_rows"), 5);

    shop.db
        .admin()
        .run("SELECT pg_policy.load_pack('guardrails')");
    assert_eq!(setting("max_rows"), 100);
    shop.agent().run(&six.replace("<= 6", "< 7"));
}

#[test]
fn ddl_gives_up_its_wait_for_a_lock() {
    let mut shop = guarded(&json!({"lock_timeout_ms": 50}));
    let mut agent = shop.agent();
    agent.run("CREATE TABLE own (id int); SET lock_timeout = 0");
    let mut reader = shop.db.superuser();
    reader.run("BEGIN; TABLE own");
    let add = "ALTER TABLE own ADD note text";
    agent.fails(add, SqlState::LOCK_NOT_AVAILABLE);
    reader.run("COMMIT");
    agent.run(add);
    shop.assert_holds("ALTER TABLE own DROP note");
}

#[test]
fn the_servers_files_are_denied() {
    let shop = guarded(&json!({}));
    for sql in [
        "SELECT pg_read_file('PG_VERSION')",
        "SELECT pg_reload_conf()",
    ] {
        let ask = format!("pg_policy.evaluate_sql('bot', {})", quote(sql));
        assert_eq!(shop.db.superuser().json(&ask)["decision"], "deny", "{sql}");
    }
}

#[test]
fn a_merge_is_judged_by_the_rows_that_were_there() {
    let mut shop = guarded(&json!({}));
    if shop
        .owner
        .one::<i32>("SELECT current_setting('server_version_num')::int")
        < 150_000
    {
        return;
    }
    shop.owner
        .run("CREATE TABLE few AS SELECT generate_series(1, 12) AS id");
    let merge = |first: u32| {
        format!(
            "MERGE INTO few USING generate_series({first}, 40) AS n ON id = n
             WHEN MATCHED THEN UPDATE SET id = n WHEN NOT MATCHED THEN INSERT VALUES (n)"
        )
    };
    assert!(reasons(&mut shop, &merge(4)).contains("75% of a table of 12 rows"));
    let purge =
        "MERGE INTO few USING generate_series(1, 9) AS n ON id = n WHEN MATCHED THEN DELETE";
    assert!(reasons(&mut shop, purge).contains("75% of a table of 12 rows"));
    shop.agent().run(&merge(7));
}

#[test]
fn an_upsert_is_judged_by_the_rows_that_were_there() {
    let mut shop = guarded(&json!({}));
    shop.owner.run(
        "CREATE TABLE few (id int PRIMARY KEY, n int); INSERT INTO few SELECT generate_series(1, 12)",
    );
    let upsert = |first: u32| {
        format!(
            "INSERT INTO few SELECT generate_series({first}, 40) ON CONFLICT (id) DO UPDATE SET n = 1"
        )
    };
    assert!(reasons(&mut shop, &upsert(4)).contains("75% of a table of 12 rows"));
    shop.agent().run(&upsert(7));
}

#[test]
fn without_kept_changes_a_write_need_not_be_undoable() {
    let mut shop = guarded(&json!({}));
    shop.owner.run("CREATE UNLOGGED TABLE cache (id int)");
    shop.assert_holds("INSERT INTO cache VALUES (1)");
    shop.db.admin().set("change_retention", "off");
    shop.agent().run("INSERT INTO cache VALUES (2)");
}
