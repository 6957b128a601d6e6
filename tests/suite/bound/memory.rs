//! Running out of memory in the hooks.

use super::*;

/// Each cap makes another allocation fail, the server's or ours, in a transaction that has written.
#[test]
fn running_out_of_memory_commits_nothing_and_ends_no_other_connection() {
    let mut shop = Shop::unbound(Db::on_own_cluster(&[]));
    shop.bind(&json!({}), &json!({}));
    shop.db.admin().load(PERMIT_ALL);
    let long = format!("UPDATE notes SET body = '{}'", "x".repeat(3 * MIB));

    let mut refused = 0;
    for cap in (8..=48).rev().step_by(2) {
        shop.db.cluster.cap_memory(cap * MIB);
        let mut agent = shop.agent();
        let work = format!("BEGIN; INSERT INTO notes VALUES ({cap}); {long}; COMMIT");
        let has_committed = agent.try_run(&work).is_ok();
        let rows: i64 = shop
            .owner
            .one(&format!("SELECT count(*) FROM notes WHERE id = {cap}"));
        assert_eq!(rows, i64::from(has_committed), "under {cap} MiB");
        refused += usize::from(!has_committed);
    }

    let log = shop.db.cluster.log();
    assert!(refused > 0 && log.contains("pg_policy ran out of memory"));
    assert!(!log.contains("terminated by signal"));
}
