//! With the library preloaded, whoever is not bound is left alone.

use super::shop::*;
use crate::harness::*;

/// No policy is loaded, so a statement that was decided would be denied.
fn preloaded_shop(more_settings: &[&str]) -> Shop {
    Shop::bound_in(Db::on_own_cluster(&[&[PRELOADED], more_settings].concat()))
}

fn assert_free_rein(db: &Db) {
    let mut person = db.login("person", &[]);
    db.superuser().run(&format!(
        "GRANT CREATE ON DATABASE {} TO {}",
        db.name, person.role
    ));
    person.run(&format!(
        "CREATE SCHEMA AUTHORIZATION CURRENT_USER; {FIXTURE}"
    ));
    assert_eq!(person.one::<i64>("SELECT purge_orders(1)"), 10);
    person.run("DO $$ BEGIN DELETE FROM customers; END $$; SET app.tenant = 'acme'");
    assert_eq!(person.count("orders"), 0);
    person.run("VACUUM FULL orders");
    person.run("CREATE INDEX CONCURRENTLY ON orders (status)");
    person.run("TRUNCATE orders; DROP TABLE customers CASCADE");
}

#[test]
fn an_unbound_role_is_neither_decided_nor_recorded() {
    let shop = preloaded_shop(&[]);
    assert_free_rein(&shop.db);
    assert_eq!(shop.decisions(), 0);
}

#[test]
fn a_database_without_the_extension_is_left_alone() {
    let shop = preloaded_shop(&[]);
    let other = shop.db.sibling("");
    assert_free_rein(&other);
    assert_eq!(other.writer(), None);
}

#[test]
fn an_open_connection_outlasts_the_creation_and_removal_of_the_extension() {
    let db = Db::empty_on_own_cluster(&[PRELOADED]);
    let mut person = db.login("person", &[]);
    for change in ["CREATE", "DROP", "CREATE"] {
        db.superuser().run(&format!("{change} EXTENSION pg_policy"));
        assert_eq!(person.count("generate_series(1, 3)"), 3);
    }
}

#[test]
fn autovacuum_tends_a_bound_role_s_table() {
    let shop = preloaded_shop(&["autovacuum_naptime=1"]);
    // Autovacuum runs an index's function as the table's owner, and this one runs a query.
    shop.db.superuser().run(&format!(
        "CREATE FUNCTION doubled(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE
             AS 'BEGIN RETURN (SELECT sum(n) FROM generate_series(1, 2)); END';
         CREATE TABLE readings (n int);
         CREATE INDEX ON readings (doubled(n));
         INSERT INTO readings SELECT generate_series(1, 2000);
         ALTER TABLE readings OWNER TO {}",
        shop.role
    ));
    let mut superuser = shop.db.superuser();
    let tended = "pg_stat_user_tables
                  WHERE relname = 'readings' AND autovacuum_count > 0 AND autoanalyze_count > 0";
    wait_until("autovacuum has run", || superuser.count(tended) == 1);
    assert_eq!(shop.decisions(), 0);
}
