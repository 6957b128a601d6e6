//! Processes that die, worker slots that run out, and a lock on the log.

use std::process::Command;
use std::thread;

use crate::harness::*;
use crate::load::{Cause, Load};
use crate::rounds;

/// Conditions on `pg_stat_activity`.
pub const WRITER: &str = "backend_type = 'pg_policy audit writer'";
const WRITER_IN_MID_BATCH: &str =
    "backend_type = 'pg_policy audit writer' AND backend_xid IS NOT NULL";
const CALLER_AWAITING_WRITER: &str = "backend_type = 'client backend' AND wait_event = 'Extension'";

/// Waits for a process that meets `condition`, and at once passes its id to `function`.
#[track_caller]
pub fn catch(db: &Db, condition: &str, function: &str) -> i32 {
    let (mut superuser, mut caught) = (db.outside(), Vec::new());
    wait_until(condition, || {
        caught = superuser.column(&format!(
            "SELECT pid, {function}(pid)::text FROM (
                 SELECT pid FROM pg_stat_activity WHERE {condition} ORDER BY random() LIMIT 1
             ) AS victim"
        ));
        !caught.is_empty()
    });
    caught[0]
}

#[track_caller]
pub fn wait_for(db: &Db, condition: &str) -> i32 {
    catch(db, condition, "")
}

#[track_caller]
pub fn terminate(db: &Db, condition: &str) {
    let pid = catch(db, condition, "pg_terminate_backend");
    let mut superuser = db.outside();
    wait_until("the process is gone", || {
        superuser.count(&format!("pg_stat_activity WHERE pid = {pid}")) == 0
    });
}

/// The server answers a SIGKILL by ending every other process and recovering.
fn kill_repeatedly(victim: &str) {
    let db = Db::on_own_cluster(&[]);
    let load = Load::start(&db);
    let starts = || db.cluster.log().matches("ready to accept").count();
    for _ in 0..rounds() {
        let before = starts();
        load.break_calls(&Cause::CRASH, || {
            let kill = format!("kill -KILL {}", wait_for(&db, victim));
            stdout_of(Command::new("sh").args(["-c", &kill]));
        });
        wait_until("the server has recovered", || starts() > before);
        load.wait_for_work();
    }
    load.assert_survived(&db, &Cause::CRASH);
}

#[test]
fn the_writer_is_terminated() {
    let db = Db::on_own_cluster(&[]);
    let load = Load::start(&db);
    for _ in 0..5 * rounds() {
        terminate(&db, WRITER_IN_MID_BATCH);
        load.wait_for_work();
    }
    load.assert_survived(&db, &[]);
}

#[test]
fn the_writer_is_killed() {
    kill_repeatedly(WRITER_IN_MID_BATCH);
}

#[test]
fn a_backend_is_terminated() {
    let db = Db::on_own_cluster(&[]);
    let load = Load::start(&db);
    for _ in 0..10 * rounds() {
        load.break_calls(&Cause::CRASH, || terminate(&db, CALLER_AWAITING_WRITER));
    }
    load.assert_survived(&db, &Cause::CRASH);
}

#[test]
fn a_backend_is_killed() {
    kill_repeatedly(CALLER_AWAITING_WRITER);
}

#[test]
fn the_server_crashes() {
    let db = Db::on_own_cluster(&[]);
    let load = Load::start(&db);
    for _ in 0..rounds() {
        wait_for(&db, CALLER_AWAITING_WRITER);
        load.break_calls(&Cause::CRASH, || db.cluster.restart(Shutdown::Immediate));
        load.wait_for_work();
    }
    load.assert_survived(&db, &Cause::CRASH);
}

#[test]
fn the_worker_slots_are_used_up() {
    const HOG: &str = "backend_type = 'parallel worker' AND wait_event = 'PgSleep'";
    let db = Db::on_own_cluster(&[
        "max_worker_processes=1",
        "max_logical_replication_workers=0",
    ]);
    let load = Load::start(&db);
    let (mut superuser, mut hog) = (db.superuser(), db.superuser());
    let leader = hog.pid();
    hog.run(&format!(
        "CREATE FUNCTION keep_slot() RETURNS void PARALLEL SAFE LANGUAGE plpgsql AS
             'BEGIN PERFORM pg_sleep(600) WHERE pg_backend_pid() <> {leader}; END';
         SELECT set_config(name, 'on', false) FROM pg_settings
         WHERE name IN ('force_parallel_mode', 'debug_parallel_query')"
    ));
    let no_slot = [Cause::Error(SqlState::INSUFFICIENT_RESOURCES)];
    for _ in 0..rounds().min(2) {
        thread::scope(|scope| {
            scope.spawn(|| while hog.try_run("SELECT keep_slot()").is_ok() {});
            load.break_calls(&no_slot, || {
                wait_until("a parallel query wins the writer's slot", || {
                    superuser.run(&format!(
                        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {WRITER}"
                    ));
                    superuser.count(&format!("pg_stat_activity WHERE {HOG}")) == 1
                });
            });
            superuser.run(&format!("SELECT pg_cancel_backend({leader})"));
        });
        load.wait_for_work();
    }
    load.assert_survived(&db, &no_slot);
}

#[test]
fn the_log_is_locked() {
    let db = Db::on_own_cluster(&[]);
    let load = Load::start(&db);
    let mut locker = db.superuser();
    let blocked_writer = format!("{WRITER} AND wait_event = 'relation'");
    let cancelled = [Cause::Error(SqlState::QUERY_CANCELED)];
    for _ in 0..rounds() {
        locker.run("BEGIN; LOCK pg_policy.audit_logs");
        // Meanwhile the writer is replaced, and a caller gives up.
        terminate(&db, &blocked_writer);
        wait_for(&db, &blocked_writer);
        load.break_calls(&cancelled, || {
            catch(&db, "wait_event = 'transactionid'", "pg_cancel_backend");
        });
        locker.run("COMMIT");
        load.wait_for_work();
    }
    load.assert_survived(&db, &cancelled);
}
