//! `bind_role` and `unbind_role`.

use super::*;

const READ: &str = "SELECT count(*) FROM orders";

fn unbind(db: &Db, role: &str) -> bool {
    db.admin()
        .one(&format!("SELECT pg_policy.unbind_role('{role}')"))
}

/// Every value of `session_preload_libraries` that the role has, in any database.
fn preloads(db: &Db, role: &str) -> Vec<String> {
    db.superuser().column(&format!(
        "SELECT split_part(setting, '=', 2) FROM pg_db_role_setting, unnest(setconfig) AS setting
         WHERE setrole = '{role}'::regrole AND setting LIKE 'session_preload_libraries=%'"
    ))
}

#[test]
fn binding_ends_open_connections_and_unbinding_frees_at_once() {
    let shop = Shop::unbound(Db::new());
    let mut earlier = shop.agent();
    shop.db.admin().run(&plain_binding(&shop.role));
    let mut later = shop.agent();
    assert!(earlier.try_run(READ).is_err());
    refusal(&mut later, READ, DENIED);

    assert!(unbind(&shop.db, &shop.role));
    later.run(READ);
    shop.agent().run(READ);
    assert!(!unbind(&shop.db, &shop.role));
    assert_eq!(preloads(&shop.db, &shop.role), [""; 0]);
}

#[test]
fn binding_again_replaces_the_binding_on_open_connections_too() {
    let shop = Shop::with(r#"policy "p" forbid principal agent "intern""#);
    let mut agent = shop.agent();
    agent.run(READ);
    let mut admin = shop.db.admin();
    admin.run(&format!(
        r#"SELECT pg_policy.bind_role('{}', 'intern', '{{"team": "data"}}')"#,
        shop.role
    ));
    refusal(&mut agent, READ, DENIED);
    assert_eq!(
        admin.json("(SELECT to_jsonb(b) - 'bound_at' FROM pg_policy.bindings b)"),
        json!({
            "role": shop.role, "principal_id": "intern",
            "attributes": {"team": "data"}, "settings": {},
        })
    );
}

#[test]
fn a_rollback_undoes_a_binding_and_an_unbinding() {
    let shop = Shop::unbound(Db::new());
    let (mut admin, role) = (shop.db.admin(), &shop.role);
    let mut earlier = shop.agent();
    admin.run(&format!("BEGIN; {}; ROLLBACK", plain_binding(role)));
    admin.run(&format!(
        "BEGIN; SAVEPOINT a; {}; ROLLBACK TO a; COMMIT",
        plain_binding(role)
    ));
    admin.fails(
        &format!("BEGIN; {}; PREPARE TRANSACTION 'bind'", plain_binding(role)),
        SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE,
    );
    earlier.run(READ);
    shop.agent().run(READ);
    assert_eq!(preloads(&shop.db, role), [""; 0]);

    admin.run(&plain_binding(role));
    let mut agent = shop.agent();
    admin.run(&format!("BEGIN; SELECT pg_policy.unbind_role('{role}')"));
    refusal(&mut agent, READ, DENIED);
    admin.run("ROLLBACK");
    refusal(&mut shop.agent(), READ, DENIED);
}

#[test]
fn the_roles_other_libraries_are_kept() {
    let shop = Shop::unbound(Db::new());
    let role = &shop.role;
    shop.db.superuser().run(&format!(
        "ALTER ROLE {role} SET session_preload_libraries = auto_explain"
    ));
    shop.bind(&json!({}), &json!({}));
    shop.bind(&json!({}), &json!({}));
    assert_eq!(preloads(&shop.db, role), ["auto_explain, pg_policy"; 2]);
    refusal(&mut shop.agent(), READ, DENIED);

    unbind(&shop.db, role);
    let mut left = preloads(&shop.db, role);
    left.dedup();
    assert_eq!(left, ["auto_explain"]);
}

#[test]
fn a_connection_that_opens_before_the_binding_commits_is_ended_too() {
    let shop = Shop::unbound(Db::new());
    let mut admin = shop.db.admin();
    admin.run(&format!("BEGIN; {}", plain_binding(&shop.role)));
    let mut in_between = shop.agent();
    in_between.run(READ);
    admin.run("COMMIT");
    assert!(in_between.try_run(READ).is_err());
}

#[test]
fn malformed_arguments_are_refused() {
    let db = Db::new();
    let role = quote(db.login("agent", &[]).role);
    let mut admin = db.admin();
    for arguments in [
        "NULL, 'bot'".to_owned(),
        "4000000000, 'bot'".to_owned(),
        format!("{role}, NULL"),
        format!("{role}, ''"),
        format!("{role}, 'bot', '[]'"),
        format!("{role}, 'bot', '{{}}', '[]'"),
        format!(r#"{role}, 'bot', '{{}}', '{{"app.tenant_id": 7}}'"#),
    ] {
        let call = format!("SELECT pg_policy.bind_role({arguments})");
        admin.fails(&call, BAD_ARGUMENT);
    }
    assert_eq!(admin.count("pg_policy.bindings"), 0);
}

#[test]
fn binding_and_unbinding_are_recorded() {
    let shop = Shop::without_policies();
    unbind(&shop.db, &shop.role);
    let changes: Vec<String> = shop.db.auditor().column(&format!(
        "SELECT tool_name FROM pg_policy.audit_logs
         WHERE kind = 'admin' AND strpos(details::text, '{}') > 0 ORDER BY seq",
        shop.role
    ));
    assert_eq!(changes, ["bind_role", "unbind_role"]);
}

#[test]
fn a_renamed_role_stays_bound() {
    let shop = Shop::without_policies();
    let rename = format!("ALTER ROLE {} RENAME TO {}_new", shop.role, shop.db.name);
    shop.db.superuser().run(&rename);
    refusal(&mut shop.db.login("new", &[]), READ, DENIED);
}

#[test]
fn dropping_a_bound_role_does_not_spoil_the_dump() {
    let db = Db::new();
    let role = db.login("agent", &[]).role;
    db.admin().run(&plain_binding(&role));
    db.superuser().run(&format!("DROP ROLE {role}"));
    let copy = db.sibling("");
    db.restore_into(&copy, &[]);
    assert_eq!(copy.admin().count("pg_policy.bindings"), 0);
}
