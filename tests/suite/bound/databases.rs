//! A binding belongs to one database, and the role to the whole cluster.

use super::*;

/// The bound role's attempt at a query in `db`, where the connection itself may be refused.
fn query_as(role: &str, db: &Db) -> Result<(), Error> {
    let mut config = Config::new();
    config.host_path(db.cluster.home()).dbname(&db.name);
    config.user(role).connect(NoTls)?.batch_execute("SELECT 1")
}

fn bind_in(db: &Db, role: &str) {
    let mut admin = db.admin();
    admin.load(PERMIT_ALL);
    admin.run(&binding_of(role, &json!({}), &json!({})));
}

#[test]
fn a_bound_role_is_refused_wherever_it_is_not_bound() {
    let shop = Shop::with("");
    let other = shop.db.sibling("");
    assert_sqlstate("no extension", query_as(&shop.role, &other), REFUSED);
    let other = other.with_extension();
    other.admin().load(PERMIT_ALL);
    assert_sqlstate("no binding", query_as(&shop.role, &other), REFUSED);
    bind_in(&other, &shop.role);
    query_as(&shop.role, &other).unwrap();
}

#[test]
fn only_the_last_unbinding_frees_the_role() {
    let shop = Shop::with("");
    let other = shop.db.sibling("").with_extension();
    bind_in(&other, &shop.role);
    let unbind = format!("SELECT pg_policy.unbind_role('{}')", shop.role);
    other.admin().run(&unbind);
    assert_sqlstate("bound elsewhere", query_as(&shop.role, &other), REFUSED);
    shop.db.admin().run(&unbind);
    query_as(&shop.role, &other).unwrap();
}

#[test]
fn the_extension_cannot_be_dropped_until_its_roles_are_unbound() {
    let mut shop = Shop::with(NO_ORDERS);
    for drop in [
        "DROP EXTENSION pg_policy",
        "DROP EXTENSION plpgsql CASCADE",
        "SET session_replication_role = replica; DROP EXTENSION pg_policy CASCADE",
    ] {
        let mut superuser = shop.db.superuser();
        let error = superuser.fails(drop, SqlState::DEPENDENT_OBJECTS_STILL_EXIST);
        assert!(error.detail().unwrap().contains(&shop.role), "{error:?}");
    }
    shop.assert_stops(ONE_ROW, DENIED);

    shop.db.superuser().run(
        "SELECT pg_policy.unbind_role(role) FROM pg_policy.bindings; DROP EXTENSION pg_policy",
    );
    shop.agent().run(ONE_ROW);
}

#[test]
fn a_copy_made_from_a_template_is_governed() {
    let db = Db::new();
    let role = db.login("agent", &[]).role;
    db.admin().run(&binding_of(&role, &json!({}), &json!({})));
    let copy = db.sibling(&format!("TEMPLATE {}", db.name));
    let error = assert_sqlstate("the copy", query_as(&role, &copy), REFUSED);
    assert!(error.message().starts_with(DENIED), "{error}");
}

#[test]
fn a_restore_on_another_cluster_binds_the_role_again_or_fails() {
    let db = Db::new();
    let role = db.login("agent", &[]).role;
    db.admin().run(&binding_of(&role, &json!({}), &json!({})));
    let dump = stdout_of(&mut db.program("pg_dump"));

    let without_role = Db::empty_on_own_cluster(&[]);
    let file = without_role.cluster.home().join("dump.sql");
    fs::write(&file, dump).unwrap();
    let mut psql = without_role.program("psql");
    psql.args(["--set", "ON_ERROR_STOP=1", "--file"]).arg(&file);
    let restore = psql.output().unwrap();
    assert!(!restore.status.success());
    assert!(String::from_utf8_lossy(&restore.stderr).contains(&role));

    let copy = without_role.sibling("");
    copy.superuser().run(&format!("CREATE ROLE {role} LOGIN"));
    db.restore_into(&copy, &[]);
    let error = assert_sqlstate("the copy", query_as(&role, &copy), REFUSED);
    assert!(error.message().starts_with(DENIED), "{error}");
}
