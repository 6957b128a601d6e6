//! The `pg-policy` binary.

use std::env;
use std::process::Command;

use super::database::Db;
use super::http::Http;
use super::process::Process;
use super::tools::gateway_binary;

/// The binary, with none of the user's connection settings or files.
pub fn pg_policy() -> Command {
    let mut command = Command::new(gateway_binary());
    remove_variables(&mut command, "PG");
    command.env("HOME", "/nonexistent");
    command
}

fn remove_variables(command: &mut Command, prefix: &str) {
    for (name, _) in env::vars_os() {
        if name.to_string_lossy().starts_with(prefix) {
            command.env_remove(name);
        }
    }
}

impl Db {
    /// A connection string for a role that exists.
    pub fn url(&self, role: &str) -> String {
        let host = self.cluster.home();
        format!("host={} dbname={} user={role}", host.display(), self.name)
    }

    /// `pg-policy SUBCOMMAND`, with this as its policy database.
    pub fn gateway(&self, subcommand: &str) -> Command {
        let mut command = pg_policy();
        command.arg(subcommand);
        command.env("PG_POLICY_URL", self.url(&self.pep().role));
        command
    }

    #[track_caller]
    pub fn serve(&self, arguments: &[&str]) -> Server {
        Server::start(self.gateway("serve").args(arguments))
    }
}

/// `pg-policy serve`, on a free port of loopback.
pub struct Server {
    pub process: Process,
    pub url: String,
}

impl Server {
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let process = Process::start(command.args(["--listen", "127.0.0.1:0"]));
        let url = process.wait_for_log("listening on ");
        Self { process, url }
    }

    pub fn stranger(&self) -> Http {
        Http::new(&self.url)
    }

    /// `credential` is an API key or a token.
    pub fn client(&self, credential: &str) -> Http {
        self.stranger()
            .with("Authorization", &format!("Bearer {credential}"))
    }
}
