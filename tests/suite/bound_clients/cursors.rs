//! Cursors, which keep a query open while other statements run.

use super::shop::*;
use crate::harness::*;

const DECLARE: &str = "DECLARE ids SCROLL CURSOR FOR SELECT id FROM orders ORDER BY id";

#[test]
fn a_cursor_is_decided_once_however_it_is_moved() {
    let shop = Shop::new();
    let mut agent = shop.agent();
    agent.run(&format!("BEGIN; {DECLARE}"));
    assert_eq!(agent.column::<i64>("FETCH 3 ids"), [1, 2, 3]);
    agent.run("MOVE 100 ids");
    assert_eq!(agent.column::<i64>("FETCH BACKWARD 2 ids"), [102, 101]);
    assert_eq!(agent.one::<i64>("FETCH LAST ids"), ORDERS);
    agent.run("CLOSE ids; COMMIT");
    assert_eq!(shop.decisions(), 1);
}

#[test]
fn a_cursor_with_hold_outlives_its_transaction() {
    let shop = Shop::new();
    let mut agent = shop.agent();
    agent.run("BEGIN; DECLARE ids CURSOR WITH HOLD FOR SELECT id FROM orders ORDER BY id");
    assert_eq!(agent.one::<i64>("FETCH ids"), 1);
    agent.run("COMMIT");
    assert_eq!(shop.decisions(), 1);
    shop.assert_holds_mass_delete(&mut agent);
    assert_eq!(agent.one::<i64>("FETCH ids"), 2);
}

#[test]
fn statements_between_fetches_are_decided_on_their_own() {
    let shop = Shop::new();
    let mut agent = shop.agent();
    agent.run(&format!("BEGIN; {DECLARE}; FETCH ids"));
    agent.run("DELETE FROM orders WHERE id = 1; SAVEPOINT before_the_rest");
    shop.assert_holds_mass_delete(&mut agent);
    agent.run("ROLLBACK TO before_the_rest");
    assert_eq!(agent.one::<i64>("FETCH ids"), 2);
    agent.run("COMMIT");
    assert_eq!(shop.orders(), ORDERS - 1);
}

#[test]
fn a_write_finds_the_current_row_of_a_cursor() {
    let shop = Shop::new();
    let mut agent = shop.agent();
    agent.run(
        "BEGIN; DECLARE ids CURSOR FOR SELECT id FROM orders WHERE id = 7; FETCH ids;
         DELETE FROM orders WHERE CURRENT OF ids; COMMIT",
    );
    assert_eq!(agent.count("orders WHERE id = 7"), 0);
    assert_eq!(shop.orders(), ORDERS - 1);
}

#[test]
fn a_cursor_over_a_forbidden_table_is_not_opened() {
    let shop = Shop::new();
    let forbid = r#"policy "no_orders" forbid resource table "public.orders""#;
    shop.db.admin().load(forbid);
    let declare = format!("BEGIN; {DECLARE}");
    shop.agent()
        .fails(&declare, SqlState::INSUFFICIENT_PRIVILEGE);
}
