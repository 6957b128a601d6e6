//! With `shared_preload_libraries`, a pooler's SET ROLE to a bound role is governed too.

use super::*;

/// The shop, and an unbound login that may become its bound role.
fn pooled(db: Db) -> (Shop, Conn) {
    let shop = Shop::unbound(db);
    shop.bind(&json!({}), &json!({"app.tenant_id": "acme"}));
    shop.db.admin().load(&format!("{PERMIT_ALL} {NO_ORDERS}"));
    let pooler = shop.db.login("pooler", &[]);
    shop.db.superuser().run(&format!(
        "ALTER ROLE {0} NOINHERIT; GRANT {1} TO {0}; GRANT SELECT, DELETE ON orders TO {0}",
        pooler.role, shop.role
    ));
    (shop, pooler)
}

fn preloaded() -> Db {
    Db::on_own_cluster(&["shared_preload_libraries=pg_policy"])
}

#[test]
fn a_login_is_governed_for_as_long_as_it_is_the_bound_role() {
    let (mut shop, mut pooler) = pooled(preloaded());
    let (before, role) = (shop.rows(), shop.role.clone());
    for switch in [
        format!("SET LOCAL ROLE {role}"),
        format!("SELECT set_config('role', '{role}', true)"),
    ] {
        refusal(&mut pooler, &format!("{switch}; {ONE_ROW}"), DENIED);
        assert_eq!(pooler.count("orders"), 10_000);
    }
    pooler.run(&format!("SET ROLE {role}"));
    refusal(&mut pooler, ONE_ROW, DENIED);
    assert_eq!(shop.rows(), before);
    let denial = shop.logged("decision").pop().unwrap();
    assert_eq!(denial["db_role"], role);
    assert_eq!(denial["details"]["login_role"], pooler.role);

    shop.db.admin().load("");
    pooler.run("RESET ROLE");
    pooler.run(ONE_ROW);
    refusal(&mut shop.agent(), "TABLE notes", DENIED);
}

#[test]
fn pins_come_and_go_with_the_role() {
    let (shop, mut pooler) = pooled(preloaded());
    let tenant = "SELECT current_setting('app.tenant_id', true)";
    pooler.run(&format!("SET ROLE {}", shop.role));
    assert_eq!(pooler.one::<String>(tenant), "acme");
    pooler.fails("SET app.tenant_id = 'birch'", REFUSED);
    pooler.run("RESET ROLE");
    assert_ne!(
        pooler.one::<Option<String>>(tenant).as_deref(),
        Some("acme")
    );
    pooler.run("SET app.tenant_id = 'birch'");
    pooler.run(&format!("BEGIN; SET LOCAL ROLE {}", shop.role));
    assert_eq!(pooler.one::<String>(tenant), "acme");
}

#[test]
fn resetting_the_role_inside_a_statement_does_not_free_that_statement() {
    let (mut shop, mut pooler) = pooled(preloaded());
    let before = shop.rows();
    pooler.run(&format!("SET ROLE {}", shop.role));
    let sql = format!("DO $$ BEGIN RESET ROLE; {ONE_ROW}; END $$");
    refusal(&mut pooler, &sql, DENIED);
    assert_eq!(shop.rows(), before);
}

#[test]
fn resetting_the_role_does_not_free_a_deferred_trigger() {
    let (mut shop, mut pooler) = pooled(preloaded());
    shop.owner.run(&format!(
        "CREATE FUNCTION later() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {ONE_ROW}; RETURN NEW; END';
         CREATE CONSTRAINT TRIGGER later AFTER INSERT ON notes INITIALLY DEFERRED
             FOR EACH ROW EXECUTE FUNCTION later()"
    ));
    let before = shop.rows();
    let sql = format!(
        "BEGIN; SET LOCAL ROLE {}; INSERT INTO notes VALUES (2); RESET ROLE; COMMIT",
        shop.role
    );
    refusal(&mut pooler, &sql, DENIED);
    assert_eq!(shop.rows(), before);
}

#[test]
fn without_the_preload_set_role_is_not_governed() {
    let (shop, mut pooler) = pooled(Db::new());
    pooler.run(&format!("SET ROLE {}", shop.role));
    assert_eq!(pooler.count("orders"), 10_000);
}

#[test]
fn the_preload_changes_nothing_for_other_roles_databases_and_autovacuum() {
    let db = Db::on_own_cluster(&[
        "shared_preload_libraries=pg_policy",
        "autovacuum_naptime=1s",
    ]);
    let (mut shop, _pooler) = pooled(db);
    shop.owner
        .run("ALTER TABLE orders RESET (autovacuum_enabled); DELETE FROM orders");
    let elsewhere = Shop::unbound(shop.db.sibling(""));
    elsewhere.agent().run("DELETE FROM orders");
    let mut observer = shop.db.superuser();
    wait_until("autovacuum has been by", || {
        // Statistics are sent when a backend next goes idle.
        shop.owner.run("SELECT 1");
        observer.count("pg_stat_user_tables WHERE relname = 'orders' AND autovacuum_count > 0") == 1
    });
    assert_eq!(shop.db.audit_rows("decision"), 0);
}

#[test]
fn a_role_that_is_bound_elsewhere_is_refused_and_can_be_taken_off() {
    let (shop, _) = pooled(preloaded());
    let other = shop.db.sibling("");
    let mut config = Config::new();
    config.host_path(other.cluster.home()).dbname(&other.name);
    let role = shop.db.login("pooler", &[]).role;
    let client = config.user(&role).connect(NoTls).unwrap();
    let mut pooler = Conn { client, role };
    pooler.run(&format!("SET ROLE {}", shop.role));
    pooler.fails("SELECT 1", REFUSED);
    pooler.run("RESET ROLE");
    pooler.run("SELECT 1");
}
