//! PgBouncer in transaction mode, where clients take turns on one server connection.

use postgres::SimpleQueryMessage;

use super::shop::*;
use crate::harness::*;

/// The first value of a result, without the named statement that `Conn::one` would prepare.
#[track_caller]
fn value(connection: &mut Conn, sql: &str) -> String {
    let messages = connection.client.simple_query(sql).unwrap();
    let first = messages.iter().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.get(0),
        _ => None,
    });
    first.expect("the result has a value").to_owned()
}

fn assert_governs_pooled_clients(pooler_settings: &str) {
    let shop = Shop::under_risk_pack(Db::on_own_cluster(&[]));
    let pooler = Pooler::start(&shop.db, &shop.role, pooler_settings);
    let (mut first, mut second) = (pooler.connect(), pooler.connect());
    let backend = "SELECT pg_backend_pid()";
    assert_eq!(value(&mut first, backend), value(&mut second, backend));

    first.run("BEGIN; DELETE FROM orders WHERE id = 1; COMMIT");
    assert_eq!(value(&mut second, "SELECT count(*) FROM orders"), "9999");

    let id = shop.assert_holds_mass_delete(&mut first);
    assert_eq!(shop.assert_holds_mass_delete(&mut second), id);
    shop.db.approver().approve(&id);
    second.run(MASS_DELETE);
    assert_eq!(shop.orders(), 0);
}

#[test]
fn clients_that_share_a_server_connection_are_each_governed() {
    assert_governs_pooled_clients("");
}

#[test]
fn a_pooler_that_discards_all_after_each_transaction_frees_nobody() {
    assert_governs_pooled_clients("server_reset_query_always = 1");
}

#[test]
fn the_settings_that_a_pooler_replays_for_a_client_need_no_policy() {
    let shop = Shop::bound_in(Db::on_own_cluster(&[]));
    let pooler = Pooler::start(&shop.db, &shop.role, "");
    let (mut first, mut second) = (pooler.connect(), pooler.connect());
    first.run(
        "SET application_name = 'first'; SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'German';
         SET client_encoding = 'LATIN1'; SET standard_conforming_strings = on",
    );
    assert_ne!(value(&mut second, "SHOW TimeZone"), "Asia/Tokyo");
    assert_eq!(value(&mut first, "SHOW TimeZone"), "Asia/Tokyo");
    assert_eq!(shop.decisions(), 0);
}

#[test]
fn a_pool_s_login_is_governed_only_while_it_acts_as_the_bound_role() {
    let shop = Shop::under_risk_pack(Db::on_own_cluster(&[PRELOADED]));
    let login = shop.db.login("pool", &[]).role;
    shop.db.superuser().run(&format!(
        "ALTER ROLE {login} NOINHERIT; GRANT {} TO {login}; GRANT SELECT, DELETE ON orders TO {login}",
        shop.role
    ));
    let pooler = Pooler::start(&shop.db, &login, "");
    let (mut agent, mut person) = (pooler.connect(), pooler.connect());

    agent.run(&format!("BEGIN; SET LOCAL ROLE {}", shop.role));
    assert_eq!(value(&mut agent, "SELECT count(*) FROM orders"), "10000");
    shop.assert_holds_mass_delete(&mut agent);
    agent.run("ROLLBACK");

    person.run(MASS_DELETE);
    assert_eq!(shop.orders(), 0);
}
