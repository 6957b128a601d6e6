//! PgBouncer in transaction mode, where clients take turns on one server connection.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command};

use postgres::{Config, NoTls, SimpleQueryMessage};

use super::shop::*;
use crate::harness::*;

/// Only names the socket: the pooler listens on no address.
const PORT: u16 = 6432;

struct Pooler {
    process: Child,
    home: PathBuf,
    database: String,
    role: String,
}

impl Pooler {
    /// Its files go in the directory of `db`'s cluster, which must be the test's own.
    fn start(db: &Db, role: &str, more_settings: &str) -> Self {
        let program =
            stdout_of(Command::new(repository().join("scripts/install-tool")).arg("pgbouncer"));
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
        fs::write(home.join("pgbouncer.users"), format!("\"{role}\" \"\"\n")).unwrap();
        fs::write(home.join("pgbouncer.ini"), settings).unwrap();
        let process = Command::new(program.trim())
            .arg(home.join("pgbouncer.ini"))
            .stderr(fs::File::create(home.join("pgbouncer.log")).unwrap())
            .spawn()
            .unwrap();
        let (database, role) = (db.name.clone(), role.to_owned());
        let mut pooler = Self {
            process,
            home,
            database,
            role,
        };
        wait_until("PgBouncer listens", || pooler.is_listening());
        pooler
    }

    fn is_listening(&mut self) -> bool {
        let log = fs::read_to_string(self.home.join("pgbouncer.log")).unwrap();
        assert!(self.process.try_wait().unwrap().is_none(), "{log}");
        log.contains("process up")
    }

    fn connect(&self) -> Conn {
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

impl Drop for Pooler {
    fn drop(&mut self) {
        // Either fails only if it has already exited.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The first value of a result, without the named statement that `Conn::one` would prepare.
#[track_caller]
fn value(connection: &mut Conn, sql: &str) -> String {
    let messages = connection.client.simple_query(sql).unwrap();
    let first = messages.iter().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.get(0),
        _ => None,
    });
    first.expect("the result has a value").to_owned()
}

fn assert_governs_pooled_clients(pooler_settings: &str) {
    let shop = Shop::under_risk_pack(Db::on_own_cluster(&[]));
    let pooler = Pooler::start(&shop.db, &shop.role, pooler_settings);
    let (mut first, mut second) = (pooler.connect(), pooler.connect());
    let backend = "SELECT pg_backend_pid()";
    assert_eq!(value(&mut first, backend), value(&mut second, backend));

    first.run("BEGIN; DELETE FROM orders WHERE id = 1; COMMIT");
    assert_eq!(value(&mut second, "SELECT count(*) FROM orders"), "9999");

    let id = shop.assert_holds_mass_delete(&mut first);
    assert_eq!(shop.assert_holds_mass_delete(&mut second), id);
    shop.db.approver().approve(&id);
    second.run(MASS_DELETE);
    assert_eq!(shop.orders(), 0);
}

#[test]
fn clients_that_share_a_server_connection_are_each_governed() {
    assert_governs_pooled_clients("");
}

#[test]
fn a_pooler_that_discards_all_after_each_transaction_frees_nobody() {
    assert_governs_pooled_clients("server_reset_query_always = 1");
}

#[test]
fn the_settings_that_a_pooler_replays_for_a_client_need_no_policy() {
    let shop = Shop::bound_in(Db::on_own_cluster(&[]));
    let pooler = Pooler::start(&shop.db, &shop.role, "");
    let (mut first, mut second) = (pooler.connect(), pooler.connect());
    first.run(
        "SET application_name = 'first'; SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'German';
         SET client_encoding = 'LATIN1'; SET standard_conforming_strings = on",
    );
    assert_ne!(value(&mut second, "SHOW TimeZone"), "Asia/Tokyo");
    assert_eq!(value(&mut first, "SHOW TimeZone"), "Asia/Tokyo");
    assert_eq!(shop.decisions(), 0);
}

#[test]
fn a_pool_s_login_is_governed_only_while_it_acts_as_the_bound_role() {
    let shop = Shop::under_risk_pack(Db::on_own_cluster(&[PRELOADED]));
    let login = shop.db.login("pool", &[&shop.role]).role;
    let pooler = Pooler::start(&shop.db, &login, "");
    let (mut agent, mut person) = (pooler.connect(), pooler.connect());

    agent.run(&format!("BEGIN; SET LOCAL ROLE {}", shop.role));
    assert_eq!(value(&mut agent, "SELECT count(*) FROM orders"), "10000");
    shop.assert_holds_mass_delete(&mut agent);
    agent.run("ROLLBACK");

    person.run(MASS_DELETE);
    assert_eq!(shop.orders(), 0);
}
