//! Dump, restore and `pg_upgrade` keep everything.

use crate::harness::*;

/// The copy decides as the original did, and its chain carries on from the original's checkpoint.
#[track_caller]
fn assert_carries_on(copy: &Db, checkpoint: &Value) {
    let mut pep = copy.pep();
    assert_eq!(pep.decision(tool("search")), "allow");
    assert_eq!(pep.decision(tool("mail")), "deny");
    copy.admin().run("SELECT pg_policy.drop_policy('no_mail')");
    assert_eq!(pep.decision(tool("mail")), "allow");

    let verify = format!("pg_policy.verify_audit({})", quote(checkpoint));
    assert_eq!(copy.auditor().json(&verify)["ok"], true);
    copy.assert_audit_intact();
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
    db.populate();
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
    for option in ["--single-transaction", "--jobs=2"] {
        let copy = elsewhere.sibling("");
        db.restore_into(&copy, &[option]);
        assert_eq!(copy.contents(), contents, "{option}");
        assert_carries_on(&copy, &checkpoint);
    }
}

#[test]
fn pg_upgrade_keeps_every_row_and_the_chain() {
    let db = Db::on_own_cluster(&[]);
    db.populate();
    let checkpoint = db.auditor().json("pg_policy.audit_checkpoint()");
    let contents = db.contents();

    let upgraded = db.upgraded("-c allow_system_table_mods=on");
    assert_eq!(upgraded.contents(), contents);
    assert_carries_on(&upgraded, &checkpoint);
}
