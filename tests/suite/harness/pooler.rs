//! PgBouncer in transaction mode, with one server connection for each role.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use postgres::{Config, NoTls};

use super::cluster::stdout_of;
use super::connection::Conn;
use super::database::Db;
use super::process::Process;
use super::tools::installed_tool;

/// Only names the socket: the pooler listens on no address.
const PORT: u16 = 6432;

pub fn pgbouncer() -> Command {
    Command::new(installed_tool("pgbouncer"))
}

pub struct Pooler {
    _process: Process,
    home: PathBuf,
    database: String,
    role: String,
}

impl Pooler {
    /// Its files go in the directory of `db`'s cluster, which must be the test's own.
    pub fn start(db: &Db, role: &str, more_settings: &str) -> Self {
        let home = db.cluster.home();
        // Like Postgres, it refuses to run as root.
        let owner = stdout_of(Command::new("stat").args(["-c", "%U"]).arg(&home));
        let settings = format!(
            "[databases]\n* = host={home}\n[pgbouncer]\nuser = {owner}\n\
             unix_socket_dir = {home}\nlisten_port = {PORT}\n\
             auth_type = trust\nauth_file = {home}/pgbouncer.users\n\
             pool_mode = transaction\ndefault_pool_size = 1\n{more_settings}\n",
            home = home.display()
        );
        let users: String = db.superuser().one(
            r#"SELECT string_agg(format('"%s" ""', rolname), E'\n') FROM pg_roles WHERE rolcanlogin"#,
        );
        fs::write(home.join("pgbouncer.users"), users + "\n").unwrap();
        fs::write(home.join("pgbouncer.ini"), settings).unwrap();
        let process = Process::start(pgbouncer().arg(home.join("pgbouncer.ini")));
        process.wait_for_log("process up");
        Self {
            _process: process,
            home,
            database: db.name.clone(),
            role: role.to_owned(),
        }
    }

    pub fn url(&self, role: &str) -> String {
        let (host, database) = (self.home.display(), &self.database);
        format!("host={host} port={PORT} dbname={database} user={role}")
    }

    /// As the role that it was started with.
    pub fn connect(&self) -> Conn {
        let client = Config::new()
            .host_path(&self.home)
            .port(PORT)
            .dbname(&self.database)
            .user(&self.role)
            .connect(NoTls)
            .expect("PgBouncer accepts the connection");
        let role = self.role.clone();
        Conn { client, role }
    }
}
