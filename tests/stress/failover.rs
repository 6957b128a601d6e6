//! The primary loses touch with its standby and then dies, and the standby is promoted.

use crate::faults::{WRITER, catch, terminate, wait_for};
use crate::harness::*;
use crate::load::{Breach, Cause, Load, breaches};

fn waiting_writer() -> String {
    format!("{WRITER} AND wait_event = 'SyncRep'")
}

fn add_synchronous_standby(load: &Load, primary: &Db) -> Db {
    let standby = primary.standby();
    primary.set_for_server("synchronous_standby_names", "*");
    wait_for(primary, &waiting_writer());
    load.wait_for_work();
    standby
}

fn cut_link(primary: &Db, standby: &Db) {
    standby.set_for_server("primary_conninfo", "");
    let mut superuser = primary.superuser();
    wait_until("the standby has left", || {
        superuser.count("pg_stat_replication") == 0
    });
}

fn fail_over(load: &Load, primary: &Db, standby: &Db) {
    load.break_calls(&Cause::CRASH, || primary.cluster.stop(Shutdown::Immediate));
    assert!(standby.superuser().one::<bool>("SELECT pg_promote()"));
    load.aim_at(standby);
    load.wait_for_work();
}

fn checkpoint(db: &Db) -> Value {
    db.auditor().json("pg_policy.audit_checkpoint()")
}

fn verifies(db: &Db, checkpoint: &Value) -> bool {
    let verify = format!("pg_policy.verify_audit({})", quote(checkpoint));
    db.auditor().json(&verify)["ok"] == true
}

#[test]
fn a_synchronous_standby_has_every_answer() {
    let primary = Db::on_own_cluster(&[]);
    let load = Load::start(&primary);
    let standby = add_synchronous_standby(&load, &primary);
    let before = checkpoint(&primary);

    // Neither signal may pass for the standby's word.
    cut_link(&primary, &standby);
    catch(&primary, &waiting_writer(), "pg_cancel_backend");
    // The writer may be at a chore instead, which fails nobody.
    load.break_calls(&[Cause::UNRECORDED], || {
        (0..3).for_each(|_| terminate(&primary, &waiting_writer()));
    });

    fail_over(&load, &primary, &standby);
    let causes = [&Cause::CRASH[..], &[Cause::UNRECORDED]].concat();
    load.assert_survived(&standby, &causes);
    assert!(verifies(&standby, &before));
}

#[test]
fn a_synchronous_standby_has_all_that_was_spent_though_records_are_async() {
    let primary = Db::on_own_cluster(&[]);
    primary.admin().set("audit_commit", "async");
    let load = Load::start(&primary);
    let standby = add_synchronous_standby(&load, &primary);

    cut_link(&primary, &standby);
    wait_for(&primary, &waiting_writer());
    fail_over(&load, &primary, &standby);
    let tally = load.stop();
    // A durable call waits for all that is queued before it.
    standby.admin().set("audit_commit", "durable");
    assert_eq!(
        standby.pep().decision(tool("search").in_session("last")),
        "allow"
    );
    let (lost, others): (Vec<_>, Vec<_>) =
        breaches(&standby, &tally)
            .into_iter()
            .partition(|breach| match breach {
                Breach::Lost(position) => !tally.has_spent_at(*position),
                Breach::WrittenWithoutRecord(_) => true,
                _ => false,
            });
    println!("{} records were lost", lost.len());
    assert_eq!(others, []);
}

#[test]
fn an_asynchronous_standby_lacks_only_what_it_had_not_received() {
    let primary = Db::on_own_cluster(&[]);
    let load = Load::start(&primary);
    let standby = primary.standby();
    load.wait_for_work();
    let (safe, before) = (load.tally().len(), checkpoint(&primary));
    let position: String = primary.superuser().one("SELECT pg_current_wal_lsn()::text");
    let has_caught_up = format!("SELECT pg_last_wal_replay_lsn() >= '{position}'");
    wait_until("the standby catches up", || {
        standby.superuser().one(&has_caught_up)
    });

    cut_link(&primary, &standby);
    load.wait_for_work();
    let after = checkpoint(&primary);

    fail_over(&load, &primary, &standby);
    let tally = load.stop().without_losses(&standby, safe);
    tally.assert_honoured(&standby, &Cause::CRASH);
    assert!(verifies(&standby, &before));
    assert!(!verifies(&standby, &after));
}
