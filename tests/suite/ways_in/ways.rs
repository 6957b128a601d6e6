//! Each way by which a write reaches the judge.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Command, Stdio};

use super::Case;
use crate::harness::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Bound,
    ActAs,
    Gateway,
    Managed,
    /// Where the gateway cannot clear the counters, as before PostgreSQL 15.
    OldManaged,
    Settle,
    Proxy,
    Python,
}

impl Way {
    pub const ALL: [Self; 8] = [
        Self::Bound,
        Self::ActAs,
        Self::Gateway,
        Self::Managed,
        Self::OldManaged,
        Self::Settle,
        Self::Proxy,
        Self::Python,
    ];
    pub const MANAGED: &[Self] = &[Self::Managed, Self::OldManaged];
    /// Their tools commit by themselves. Here those are stand-ins, which accept any text.
    pub const UNCOUNTED: &[Self] = &[Self::Proxy, Self::Python];

    pub fn is_uncounted(self) -> bool {
        Self::UNCOUNTED.contains(&self)
    }
}

pub struct Ways {
    bound: Conn,
    token: String,
    gateway: Launched,
    managed_gateway: Launched,
    old_managed_gateway: Launched,
    /// An unbound role that is its own enforcement point.
    pep: Conn,
    python: Process,
    python_output: BufReader<ChildStdout>,
    /// The superuser, in each database that has the tables.
    stockists: [Conn; 2],
    _managed: Db,
}

impl Ways {
    pub fn open(db: &Db) -> Self {
        let managed = db.sibling("");
        let (owner, agent) = (db.login("owner", &[]).role, db.login("agent", &[]).role);
        let pep = db.login("own_pep", &["policy_pep"]);
        let tables = fs::read_to_string(repository().join("tests/cases/writes.sql")).unwrap();
        let stockists = [db, &managed].map(|db| {
            let mut superuser = db.superuser();
            superuser.run(&format!(
                "GRANT CREATE ON SCHEMA public TO {owner}; SET ROLE {owner}; {tables}; RESET ROLE"
            ));
            superuser
        });
        db.superuser()
            .run(&format!("GRANT {owner} TO {agent}, {}", pep.role));
        db.admin()
            .run(&format!("SELECT pg_policy.bind_role('{agent}', 'bound')"));

        let newer = db.login("newer", &[&owner]).role;
        if server_major() >= 15 {
            managed.superuser().run(&format!(
                "REVOKE ALL ON FUNCTION pg_stat_force_next_flush FROM PUBLIC;
                 GRANT ALL ON FUNCTION pg_stat_force_next_flush TO {newer}"
            ));
        }

        let launch = |principal: &str, data_url: String, more: &[&str]| {
            let mut command = db.gateway("mcp");
            command.env("PG_POLICY_DATA_URL", data_url);
            Launched::start(
                command
                    .args(["--allow-writes", "--principal", principal])
                    .args(more),
            )
        };
        let mut python = Process::start(
            // Debian's own Python is the one that sees Debian's psycopg.
            Command::new("/usr/bin/python3")
                .arg(repository().join("tests/clients/python_gate.py"))
                .args([&db.url(&pep.role), "python"])
                .env("PYTHONPATH", repository().join("clients/python/src"))
                .stdin(Stdio::piped())
                .stdout(Stdio::piped()),
        );
        Self {
            bound: db.login_as(&agent),
            token: db.token_for("actor", "write"),
            gateway: launch("gateway", db.url(&agent), &["--config", &proxy_config(db)]),
            managed_gateway: launch("managed", managed.url(&newer), &[]),
            old_managed_gateway: launch("old", managed.url(&owner), &[]),
            pep,
            python_output: BufReader::new(python.child.stdout.take().unwrap()),
            python,
            stockists,
            _managed: managed,
        }
    }

    /// Returns whether the write went through.
    pub fn send(&mut self, way: Way, case: &Case) -> bool {
        let sql = &case.sql;
        let has_run = match way {
            Way::Bound => self.send_bound(sql),
            Way::ActAs => {
                let act_as = format!("BEGIN; SELECT pg_policy.act_as('{}')", self.token);
                self.bound.run(&act_as);
                self.send_bound(&format!("{sql}; COMMIT"))
            }
            Way::Gateway => self.gateway.execute(sql).is_ok(),
            Way::Managed => self.managed_gateway.execute(sql).is_ok(),
            Way::OldManaged => self.old_managed_gateway.execute(sql).is_ok(),
            Way::Settle => self.send_and_settle(case),
            Way::Proxy => (self.gateway.call("db__execute_sql", json!({"sql": sql}))).is_ok(),
            Way::Python => {
                writeln!(self.python.child.stdin.as_mut().unwrap(), "{sql}").unwrap();
                let mut answer = String::new();
                self.python_output.read_line(&mut answer).unwrap();
                assert!(!answer.is_empty(), "{}", self.python.log());
                answer == "reached\n"
            }
        };
        if has_run && !way.is_uncounted() {
            self.stockists[usize::from(Way::MANAGED.contains(&way))].run("CALL restock()");
        }
        has_run
    }

    fn send_bound(&mut self, sql: &str) -> bool {
        let has_run = self.bound.try_run(sql).is_ok();
        self.bound.run("ROLLBACK");
        has_run
    }

    /// As the manual has it, by an enforcement point that knows what the write does.
    fn send_and_settle(&mut self, case: &Case) -> bool {
        let pep = &mut self.pep;
        let first = pep.json(&format!(
            "pg_policy.evaluate_sql('pep', {})",
            quote(&case.sql)
        ));
        let log_id = first["log_id"].as_str().unwrap();
        if first["allowed"] != true {
            return false;
        }
        let write = format!("BEGIN; {}; SET CONSTRAINTS ALL IMMEDIATE", case.sql);
        let failure = match first["obligations"] == json!([]) {
            true => pep.try_run(&write).err().map(|_| "error"),
            false => Some("refused"),
        };
        if let Some(status) = failure {
            pep.run("ROLLBACK");
            pep.run(&format!(
                "SELECT pg_policy.settle_failure('{log_id}', '{status}')"
            ));
            return false;
        }
        let second = pep.json(&format!(
            "pg_policy.settle('{log_id}', {})",
            quote(&case.report)
        ));
        let is_allowed = second["allowed"] == true;
        pep.run(if is_allowed { "COMMIT" } else { "ROLLBACK" });
        is_allowed
    }
}

/// The path of a file that names one upstream, whose one tool takes SQL.
fn proxy_config(db: &Db) -> String {
    let directory = db.cluster.home().join(format!("{}_upstream", db.name));
    fs::create_dir(&directory).unwrap();
    let tools = json!([{"name": "execute_sql", "inputSchema": {"type": "object"}}]);
    fs::write(directory.join("tools.json"), tools.to_string()).unwrap();
    let program = repository().join("tests/mcp_clients/programs/scripted_server.py");
    let command = json!(["/usr/bin/python3", program, directory]);
    let config = directory.join("pg-policy.toml");
    let text = format!("[servers.db]\ncommand = {command}\nmap = \"postgres\"");
    fs::write(&config, text).unwrap();
    config.display().to_string()
}
