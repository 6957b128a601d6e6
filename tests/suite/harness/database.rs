//! A database that belongs to one test, and the ways to log in to it.

use std::process::Command;
use std::sync::Arc;
use std::thread;

use super::cluster::{Cluster, stdout_of, unique_name};
use super::connection::Conn;
use super::timing::wait_until;

const SUPERUSER: &str = "postgres";
const LOG_LINES_ON_FAILURE: usize = 12;

pub struct Db {
    pub cluster: Arc<Cluster>,
    pub name: String,
}

impl Db {
    /// A database with the extension, on the shared cluster.
    pub fn new() -> Self {
        Self::empty("").with_extension()
    }

    /// A database without the extension; `options` are those of CREATE DATABASE.
    pub fn empty(options: &str) -> Self {
        Self::create(Arc::new(Cluster::shared()), options)
    }

    /// For a test that stops the server, exhausts something in it, or needs `name=value` settings.
    pub fn on_own_cluster(settings: &[&str]) -> Self {
        Self::empty_on_own_cluster(settings).with_extension()
    }

    pub fn empty_on_own_cluster(settings: &[&str]) -> Self {
        Self::empty_on(Cluster::create(settings))
    }

    /// Starts the cluster.
    pub fn empty_on(cluster: Cluster) -> Self {
        cluster.start();
        Self::create(Arc::new(cluster), "")
    }

    /// Another database on the same cluster; `options` are those of CREATE DATABASE.
    pub fn sibling(&self, options: &str) -> Self {
        Self::create(Arc::clone(&self.cluster), options)
    }

    pub fn with_extension(self) -> Self {
        self.superuser().run("CREATE EXTENSION pg_policy");
        self
    }

    /// This database on a new hot standby. Roles must have logged in to the primary first.
    pub fn standby(&self) -> Self {
        self.moved_to(self.cluster.standby())
    }

    /// This database after `pg_upgrade` into `cluster`, with the option that the manual asks for.
    /// The old cluster must be stopped.
    pub fn upgraded_into(&self, cluster: Cluster) -> Self {
        let run = self
            .cluster
            .upgrade_into(&cluster, "-c allow_system_table_mods=on");
        assert!(
            run.status.success(),
            "{}",
            String::from_utf8_lossy(&run.stdout)
        );
        cluster.start();
        self.moved_to(cluster)
    }

    /// Restores a `pg_dump` of this database into `target`, stopping at the first error.
    pub fn restore_into(&self, target: &Db, restore_options: &[&str]) {
        let dump = self.cluster.home().join(unique_name("dump"));
        stdout_of(self.program("pg_dump").args(["-Fc", "--file"]).arg(&dump));
        let mut restore = target.program("pg_restore");
        restore.args(["--exit-on-error", "--dbname", &target.name]);
        stdout_of(restore.args(restore_options).arg(&dump));
    }

    pub fn superuser(&self) -> Conn {
        self.connect(&self.name, SUPERUSER)
    }

    /// The superuser in another database of the cluster, from where this one can be dropped.
    pub fn outside(&self) -> Conn {
        self.connect("postgres", SUPERUSER)
    }

    pub fn admin(&self) -> Conn {
        self.login("admin", &["policy_admin"])
    }

    pub fn pep(&self) -> Conn {
        self.login("pep", &["policy_pep"])
    }

    /// An enforcement point inside a read-only transaction whose snapshot is already taken.
    pub fn pep_in_old_snapshot(&self) -> Conn {
        let mut pep = self.pep();
        pep.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT 1");
        pep
    }

    pub fn auditor(&self) -> Conn {
        self.login("auditor", &["policy_auditor"])
    }

    /// Logs in as an ordinary role, which is made on first use and is this database's alone.
    pub fn login(&self, nickname: &str, member_of: &[&str]) -> Conn {
        let role = format!("{}_{nickname}", self.name);
        if let Ok(connection) = Conn::open(&self.cluster, &self.name, &role) {
            return connection;
        }
        let mut superuser = self.outside();
        superuser.run(&format!("CREATE ROLE {role} LOGIN"));
        for group in member_of {
            superuser.run(&format!("GRANT {group} TO {role}"));
        }
        self.connect(&self.name, &role)
    }

    /// Logs in as a role that already exists, such as another database's.
    pub fn login_as(&self, role: &str) -> Conn {
        self.connect(&self.name, role)
    }

    /// A client program, such as psql, aimed at this database as the superuser.
    pub fn program(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        command.env("PGHOST", self.cluster.home());
        command.env("PGDATABASE", &self.name);
        command
    }

    /// Changes a setting of the test's own cluster, which reads it soon afterwards.
    pub fn set_for_server(&self, name: &str, value: &str) {
        assert!(!self.cluster.is_shared(), "use Db::on_own_cluster");
        let mut superuser = self.outside();
        superuser.run(&format!("ALTER SYSTEM SET {name} = '{value}'"));
        superuser.run("SELECT pg_reload_conf()");
        wait_until("new connections have the setting", || {
            self.outside().one::<String>(&format!("SHOW {name}")) == value
        });
    }

    /// Waits until the backend `pid` is in a queue for a lock.
    #[track_caller]
    pub fn wait_until_blocked(&self, pid: i32) {
        let mut observer = self.outside();
        let waiting = format!("pg_locks WHERE pid = {pid} AND NOT granted");
        wait_until("the backend waits for a lock", || {
            observer.count(&waiting) > 0
        });
    }

    fn create(cluster: Arc<Cluster>, options: &str) -> Self {
        let name = unique_name("db");
        let db = Self { cluster, name };
        let create = format!("CREATE DATABASE {} {options}", db.name);
        db.outside().run(&create);
        db
    }

    fn moved_to(&self, cluster: Cluster) -> Self {
        let (cluster, name) = (Arc::new(cluster), self.name.clone());
        Self { cluster, name }
    }

    fn connect(&self, database: &str, role: &str) -> Conn {
        Conn::open(&self.cluster, database, role).expect("the server accepts the connection")
    }

    fn print_server_log(&self) {
        let log = self.cluster.log();
        let own = format!("@{} ", self.name);
        // Lines with no "role@database" come from background processes, of any database.
        let is_routine = |line: &str| {
            ["checkpoint", "background worker"]
                .iter()
                .any(|text| line.contains(text))
        };
        let relevant =
            |line: &&str| line.contains(&own) || !line.contains('@') && !is_routine(line);
        let lines: Vec<_> = log.lines().filter(relevant).collect();
        eprintln!("end of the server's log:");
        for line in &lines[lines.len().saturating_sub(LOG_LINES_ON_FAILURE)..] {
            eprintln!("  {line:.300}");
        }
    }
}

impl Drop for Db {
    fn drop(&mut self) {
        if thread::panicking() {
            self.print_server_log();
        } else if self.cluster.is_shared() {
            // Gives back the writer's worker slot, which it would keep for minutes.
            let drop = format!("DROP DATABASE IF EXISTS {} WITH (FORCE)", self.name);
            self.outside().run(&drop);
        }
    }
}
