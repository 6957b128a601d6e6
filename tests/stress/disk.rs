//! A disk that fills up, under the tables or under the write-ahead log.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::Command;

use crate::harness::*;
use crate::load::{Cause, Load};
use crate::rounds;

const DISK_FULL: Cause = Cause::Error(SqlState::DISK_FULL);

/// A small tmpfs, to which one directory of a cluster has been moved.
struct Disk(PathBuf);

impl Disk {
    fn under(db: &Db, directory: &str) -> Self {
        let path = db.cluster.home().join("disk");
        fs::create_dir(&path).unwrap();
        let mut mount = Command::new("mount");
        mount.args(["-t", "tmpfs", "-o", "size=160m", "tmpfs"]);
        stdout_of(mount.arg(&path));
        let disk = Self(path);
        db.cluster.stop(Shutdown::Clean);
        let original = db.cluster.home().join("data").join(directory);
        stdout_of(Command::new("mv").arg(&original).arg(&disk.0));
        std::os::unix::fs::symlink(disk.0.join(directory), original).unwrap();
        db.cluster.start();
        disk
    }

    fn fill(&self) {
        let mut ballast = File::create(self.0.join("ballast")).unwrap();
        let error = io::copy(&mut io::repeat(0), &mut ballast).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::StorageFull);
    }

    fn free(&self) {
        fs::remove_file(self.0.join("ballast")).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        // If this fails, `scripts/with-server` tries again.
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

#[test]
#[ignore = "needs the right to mount"]
fn the_disk_of_the_tables_fills() {
    let db = Db::on_own_cluster(&[]);
    let disk = Disk::under(&db, "base");
    let load = Load::start(&db);
    for _ in 0..rounds() {
        load.break_calls(&[Cause::UNRECORDED], || disk.fill());
        disk.free();
        load.wait_for_work();
    }
    load.assert_survived(&db, &[Cause::UNRECORDED, DISK_FULL]);
    assert!(!db.cluster.log().contains("PANIC"));
}

#[test]
#[ignore = "needs the right to mount"]
fn the_disk_of_the_write_ahead_log_fills() {
    // Postgres cannot go on without its log, and would fail to recover until there is room.
    let db = Db::on_own_cluster(&["restart_after_crash=off"]);
    let disk = Disk::under(&db, "pg_wal");
    let load = Load::start(&db);
    for _ in 0..rounds().min(3) {
        let mut superuser = db.superuser();
        load.break_calls(&Cause::CRASH, || {
            disk.fill();
            wait_until("the log needs a new file", || {
                superuser.try_run("SELECT pg_switch_wal()").is_err()
            });
        });
        let pid_file = db.cluster.home().join("data/postmaster.pid");
        wait_until("the server has stopped", || !pid_file.exists());
        disk.free();
        db.cluster.start();
        load.wait_for_work();
    }
    load.assert_survived(&db, &[&Cause::CRASH[..], &[DISK_FULL]].concat());
    assert!(db.cluster.log().contains("No space left on device"));
}
