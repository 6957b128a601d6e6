//! Other extensions use the same hooks, and each must see its statements whichever loads first.

use super::shop::*;
use crate::harness::*;

const READ: &str = "SELECT count(*) FROM customers";
const WRITE: &str = "UPDATE orders SET status = DEFAULT WHERE id = 1";
const UTILITY: &str = "SHOW work_mem";

/// Before pg_policy, after it, and alone, which leaves pg_policy to the role's own login.
fn load_orders(other: &str) -> [String; 3] {
    [
        format!("{other},pg_policy"),
        format!("pg_policy,{other}"),
        other.to_owned(),
    ]
    .map(|libraries| format!("shared_preload_libraries={libraries}"))
}

/// A shop in which the bound role has run each kind of statement, and has been governed.
fn shop_after_a_session(extension: &str, settings: &[&str]) -> Shop {
    let shop = Shop::under_risk_pack(Db::on_own_cluster(settings));
    shop.db
        .superuser()
        .run(&format!("CREATE EXTENSION {extension}"));
    let mut agent = shop.agent();
    for statement in [READ, WRITE, UTILITY] {
        agent.run(statement);
    }
    assert_eq!(shop.decisions(), 2, "{settings:?}");
    shop.assert_holds_mass_delete(&mut agent);
    // The estimate allows this one: only the executor's hooks see its cascade.
    let cascade = "DELETE FROM customers WHERE id IN (1, 2, 3)";
    agent.fails(cascade, SqlState::INSUFFICIENT_PRIVILEGE);
    shop
}

#[test]
fn pg_stat_statements_counts_each_statement_once_in_any_load_order() {
    for order in load_orders("pg_stat_statements") {
        let shop = shop_after_a_session("pg_stat_statements", &[&order]);
        let counted = shop.db.superuser().json(&format!(
            "(SELECT jsonb_object_agg(query, calls) FROM pg_stat_statements
              WHERE userid = '{}'::regrole)",
            shop.role
        ));
        for statement in [READ, &WRITE.replace('1', "$1"), UTILITY] {
            assert_eq!(counted[statement], 1, "{order}: {statement} in {counted:#}");
        }
    }
}

#[test]
#[ignore = "needs the extension pgaudit"]
fn pgaudit_logs_no_parameter_of_the_extensions_own_statements() {
    let db = Db::on_own_cluster(&[
        "shared_preload_libraries=pgaudit",
        "pgaudit.log=all",
        "pgaudit.log_parameter=on",
    ]);
    db.token_for("bot", "read");
    let mut superuser = db.superuser();
    superuser.run("SELECT pg_policy.add_signing_key()");
    superuser.run("SELECT pg_policy.open_session('s', 'agent', 'bot', jsonb_build_object('pin', 'hun' || 'ter2'))");
    let mut secrets: Vec<String> = superuser.column("SELECT secret FROM pg_policy.signing_keys");
    assert_eq!(secrets.len(), 2);
    secrets.push("hunter2".into());
    let log = db.cluster.log();
    assert!(log.contains("INSERT INTO pg_policy.signing_keys"));
    assert!(!secrets.iter().any(|secret| log.contains(secret)), "{log}");
}

#[test]
#[ignore = "needs the extension pgaudit"]
fn pgaudit_logs_each_statement_once_in_any_load_order() {
    for order in load_orders("pgaudit") {
        let shop = shop_after_a_session("pgaudit", &[&order, "pgaudit.log=all"]);
        let log = shop.db.cluster.log();
        let prefix = format!("{}@{} LOG:  AUDIT: ", shop.role, shop.db.name);
        let entries: Vec<_> = log.lines().filter(|line| line.contains(&prefix)).collect();
        for statement in [READ, WRITE, UTILITY] {
            let times = entries.iter().filter(|entry| entry.contains(statement));
            assert_eq!(times.count(), 1, "{order}: {statement} in {entries:#?}");
        }
    }
}
