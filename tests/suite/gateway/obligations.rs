//! What policy asks of the gateway beyond yes and no, and the settings that change its answers.

use super::shop::*;
use crate::harness::*;

in_each_placement!(
    obligations_are_honoured_or_the_call_is_refused,
    only_enforce_mode_stops_a_write,
    a_frozen_database_can_only_be_read,
);

const ONE_DELETE: &str = "DELETE FROM orders WHERE id = 1";

fn obligations_are_honoured_or_the_call_is_refused(placement: Placement) {
    let shop = Shop::new(placement);
    let (mut agent, mut admin) = (shop.launch(&PATIENT), shop.db.admin());
    admin.load(
        r#"policy "tips" guide advice "Aggregate" prefer_tool "explain_query"
           policy "no" forbid resource table "public.customers" reason "Private""#,
    );
    for result in [
        agent.query("SELECT 1").unwrap(),
        agent.call("postgresql_list_tables", json!({})).unwrap(),
        agent.query("TABLE customers").unwrap_err(),
    ] {
        assert_eq!(result["advice"], json!(["Aggregate"]), "{result}");
        assert_eq!(result["prefer_tool"], "explain_query");
    }

    admin.load(r#"policy "quick" guide timeout_ms 200"#);
    assert_fails(agent.query(SLEEP), "57014");
    let slow_write = format!("{ONE_DELETE} AND ({SLEEP}) IS NOT NULL");
    assert_fails(agent.execute(&slow_write), "57014");

    admin.load(r#"policy "mask" guide obligation "redact" ["email"]"#);
    for result in [
        agent.query("TABLE customers"),
        agent.execute(ONE_DELETE),
        agent.call("postgresql_describe", json!({"table": "orders"})),
    ] {
        assert_says(denied(result), "redact");
    }
    // The server has one word for a failure, and denies at once what it cannot honour.
    let outcomes: &[_] = match placement {
        Placement::Bound => &["error", "refused"],
        Placement::Managed => &["cancelled", "refused", "refused", "refused"],
    };
    assert_eq!(shop.outcomes(), outcomes);
}

fn only_enforce_mode_stops_a_write(placement: Placement) {
    let shop = Shop::new(placement);
    let (mut agent, mut admin) = (shop.launch(&[]), shop.db.admin());
    admin.load(r#"policy "few" guide max_rows 2"#);

    admin.set("enforcement_mode", "guide");
    let guided = agent.execute("DELETE FROM orders WHERE id <= 100").unwrap();
    assert_says(&guided["advice"], "needs a person's approval");
    assert_eq!(agent.query("TABLE orders").unwrap()["row_count"], 2);

    admin.set("enforcement_mode", "log_only");
    let observed = agent.execute("DELETE FROM orders WHERE id <= 200").unwrap();
    assert_eq!(observed["advice"], Value::Null);
    let record = shop.db.auditor().audit_row(&observed);
    assert_eq!(record["verdict"], "require_approval");
    assert_eq!(agent.query("TABLE orders").unwrap()["row_count"], 1000);
    assert_eq!(shop.db.approver().count("pg_policy.pending_requests"), 0);

    admin.set("enforcement_mode", "enforce");
    held(agent.execute("DELETE FROM orders"));
    assert_eq!(shop.orders(), ORDERS - 200);
}

fn a_frozen_database_can_only_be_read(placement: Placement) {
    let shop = Shop::new(placement);
    // A launch's context cannot pass a write off as a read.
    let mut agent = shop.launch(&["--context", r#"{"read_only": true}"#]);
    let mut admin = shop.db.admin();
    admin.set("frozen", "on");
    for mode in ["enforce", "log_only"] {
        admin.set("enforcement_mode", mode);
        assert_says(denied(agent.execute(ONE_DELETE)), "frozen");
        agent.query("TABLE orders").unwrap();
        agent.call("postgresql_list_tables", json!({})).unwrap();
    }
    admin.set("frozen", "off");
    agent.execute(ONE_DELETE).unwrap();
}
