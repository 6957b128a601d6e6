//! A cluster that also listens on loopback, where it asks for passwords, and its certificates.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::harness::*;

pub struct TcpServer {
    pub db: Db,
    pub port: u16,
}

impl TcpServer {
    /// Its database does not have the extension yet.
    pub fn start() -> Self {
        let db = Db::empty_on_own_cluster(&["listen_addresses="]);
        let home = db.cluster.home();
        let rules = "local all all trust\n\
                     hostssl all by_certificate 127.0.0.1/32 cert\n\
                     hostnossl all only_encrypted 127.0.0.1/32 reject\n\
                     host all all 127.0.0.1/32 scram-sha-256\n";
        fs::write(home.join("data/pg_hba.conf"), rules).unwrap();
        let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
        let port = free.unwrap().port();
        let server = Self { db, port };
        server.reconfigure(&[
            ("listen_addresses", "127.0.0.1"),
            ("port", &port.to_string()),
        ]);
        // The port names the socket too, and the harness looks for the usual one.
        symlink(format!(".s.PGSQL.{port}"), home.join(".s.PGSQL.5432")).unwrap();
        server
    }

    pub fn reconfigure(&self, settings: &[(&str, &str)]) {
        let mut superuser = self.db.superuser();
        for (name, value) in settings {
            superuser.run(&format!("ALTER SYSTEM SET {name} = '{value}'"));
        }
        self.db.cluster.restart(Shutdown::Clean);
    }
}

/// Runs openssl in the cluster's directory as its owner, who must own a server's key.
pub fn openssl(db: &Db, arguments: &str) {
    stdout_of(
        Command::new(repository().join("scripts/cluster"))
            .args(["run", "env", "--chdir"])
            .arg(db.cluster.home())
            .arg("openssl")
            .args(arguments.split_whitespace()),
    );
}

pub const EC_KEY: &str = "-nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";

/// Makes `ca.crt`, and from it `web.crt` and `web.key` for db.test and 127.0.0.1.
pub fn make_web_certificate(db: &Db) {
    openssl(
        db,
        &format!("req -x509 {EC_KEY} -subj /CN=ca -out ca.crt -keyout ca.key"),
    );
    openssl(
        db,
        &format!(
            "req -x509 {EC_KEY} -subj /CN=ignored.test -CA ca.crt -CAkey ca.key -out web.crt -keyout web.key
             -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:db.test,IP:127.0.0.1"
        ),
    );
}
