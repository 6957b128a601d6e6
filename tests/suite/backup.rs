//! Dump, restore and `pg_upgrade` keep everything.

use crate::harness::*;

/// The copy decides as the original did, and its chain carries on from the original's checkpoint.
#[track_caller]
pub fn assert_carries_on(copy: &Db, checkpoint: &Value) {
    let mut pep = copy.pep();
    assert_eq!(pep.decision(tool("search")), "allow");
    assert_eq!(pep.decision(tool("mail")), "deny");
    copy.admin().run("SELECT pg_policy.drop_policy('no_mail')");
    assert_eq!(pep.decision(tool("mail")), "allow");

    let verify = format!("pg_policy.verify_audit({})", quote(checkpoint));
    assert_eq!(copy.auditor().json(&verify)["ok"], true);
    copy.assert_audit_intact();
}

#[track_caller]
pub fn assert_keeps_what_was_in_force(copy: &Db, before: &Populated) {
    let (mut pep, mut approver) = (copy.pep(), copy.approver());
    let issued = pep.json(&format!("pg_policy.issue_token('{}')", before.api_key));
    assert!(issued["access_token"].is_string(), "{issued}");
    let verify = |token| format!("SELECT pg_policy.verify_token('{token}')");
    assert_eq!(pep.one::<Value>(&verify(&before.token))["user_id"], "bot");
    pep.fails(
        &verify(&before.revoked_token),
        SqlState::INVALID_AUTHORIZATION_SPECIFICATION,
    );

    let declared = pep.json("pg_policy.inspect_sql('SELECT pg_sleep(1)')");
    assert_eq!(declared["statement_type"], "CALL");

    let mut bound = copy.login_as(&before.bound_role);
    assert_eq!(bound.one::<String>("SHOW app.tenant_id"), "acme");
    bound.fails(
        "SET app.tenant_id = 'birch'",
        SqlState::INSUFFICIENT_PRIVILEGE,
    );

    assert_eq!(pep.allowed_of(3, tool("export")), 1);
    assert_eq!(pep.allowed_of(1, tool("refund_used")), 0);
    let shown = approver.json(&format!(
        "(SELECT arguments FROM pg_policy.pending_requests WHERE request_id = '{}')",
        before.pending_hold
    ));
    assert_eq!(shown["order"], 7);
    assert_eq!(pep.allowed_of(2, tool("refund_approved")), 1);
    let pending = tool("refund_pending").with(json!({"order": 7}));
    assert_eq!(pep.hold(pending.clone()), before.pending_hold);
    approver.approve(&before.pending_hold);
    assert_eq!(pep.allowed_of(2, pending), 1);
}

#[test]
fn every_table_and_sequence_is_marked_for_dumping() {
    let db = Db::new();
    let marked: Vec<String> = db.pep().column(
        "SELECT unnest(extconfig)::regclass::text FROM pg_extension
         WHERE extname = 'pg_policy' ORDER BY 1",
    );
    assert_eq!(marked, db.relations("rpS"));
}

#[test]
fn a_restore_in_another_time_zone_keeps_every_row_and_the_chain() {
    let db = Db::new();
    let populated = db.populate();
    let checkpoint = db.auditor().json("pg_policy.audit_checkpoint()");
    let contents = db.contents();
    let empty = contents.iter().filter(|(_, rows)| rows.is_empty());
    let empty: Vec<_> = empty.map(|(table, _)| table).collect();
    assert_eq!(
        empty,
        ["pg_policy.audit_outbox"],
        "Db::populate must fill every lasting table"
    );

    let elsewhere = Db::empty_on_own_cluster(&["timezone=Pacific/Chatham", "datestyle=SQL, DMY"]);
    let bound_role = format!("CREATE ROLE {} LOGIN", populated.bound_role);
    elsewhere.superuser().run(&bound_role);
    let limited_role = format!("CREATE ROLE {}_limited LOGIN", db.name);
    elsewhere.superuser().run(&limited_role);
    for option in ["--single-transaction", "--jobs=2"] {
        let copy = elsewhere.sibling("");
        db.restore_into(&copy, &[option]);
        assert_eq!(copy.contents(), contents, "{option}");
        assert_keeps_what_was_in_force(&copy, &populated);
        assert_carries_on(&copy, &checkpoint);
    }
}

#[test]
fn pg_upgrade_keeps_every_row_and_the_chain() {
    let db = Db::on_own_cluster(&[]);
    let populated = db.populate();
    let checkpoint = db.auditor().json("pg_policy.audit_checkpoint()");
    let contents = db.contents();

    db.cluster.stop(Shutdown::Clean);
    let upgraded = db.upgraded_into(Cluster::create(&[]));
    assert_eq!(upgraded.contents(), contents);
    assert_keeps_what_was_in_force(&upgraded, &populated);
    assert_carries_on(&upgraded, &checkpoint);
}
