//! From a connection string to a session: each host in turn, with and without TLS as `sslmode` says.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use socket2::TcpKeepalive;
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslMode, SslNegotiation};

use super::cancel::Canceller;
use super::tls::{self, Tls};
use super::transport::{Address, AlreadyOpen, Transport};
use super::{Conninfo, Session, Step, passfile};

const SESSION_KINDS: [&str; 6] = [
    "any",
    "read-write",
    "read-only",
    "primary",
    "standby",
    "prefer-standby",
];
const DEFAULT_CONNECT_SECONDS: u32 = 5;
const DEBIAN_SOCKETS: &str = "/var/run/postgresql";

pub struct Dialer {
    info: Conninfo,
    keepalive: Option<TcpKeepalive>,
    timeout: Duration,
}

struct Route {
    address: Address,
    tls: Option<Tls>,
    login: Config,
    session_kind: &'static str,
}

impl Dialer {
    pub fn new(info: &Conninfo) -> Result<Self> {
        refuse_unsupported(info)?;
        // Faults in the settings are reported now, and not as an outage.
        routes(info, "")?;
        let timeout = info
            .number("connect_timeout")?
            .filter(|&seconds| seconds > 0);
        Ok(Self {
            info: info.clone(),
            keepalive: keepalive(info)?,
            timeout: Duration::from_secs(timeout.unwrap_or(DEFAULT_CONNECT_SECONDS).into()),
        })
    }

    /// Reads the password file and the TLS files each time, as libpq does, so that they can be rotated.
    pub async fn connect(&self) -> Result<Session> {
        let mut failures = Vec::new();
        for route in routes(&self.info, &passfile::read(&self.info))? {
            let attempt =
                tokio::time::timeout(self.timeout, route.connect(self.keepalive.as_ref()));
            let failure = match attempt.await {
                Ok(Ok(session)) => return Ok(session),
                Ok(Err(error)) => format!("{}: {error:#}", route.address),
                Err(_) => format!("{}: no answer in time", route.address),
            };
            if !failures.contains(&failure) {
                failures.push(failure);
            }
        }
        Err(anyhow!(failures.join("; ")))
    }
}

/// Every way to connect, in the order in which to try them. `passwords` is the password file's text.
fn routes(info: &Conninfo, passwords: &str) -> Result<Vec<Route>> {
    let session_kinds = match info.choice("target_session_attrs", &SESSION_KINDS)? {
        Some("prefer-standby") => vec!["standby", "any"],
        kind => vec![kind.unwrap_or("any")],
    };
    let mut routes = Vec::new();
    for session_kind in session_kinds {
        for (address, login) in servers(info, passwords)? {
            let attempts = match address {
                Address::Unix(_) if info.get("requirepeer").is_some() => {
                    let fix = "remove it, and keep the socket where only the server can write";
                    return Err(Conninfo::unsupported("requirepeer", fix));
                }
                Address::Unix(_) => vec![None],
                Address::Tcp { .. } => tls::attempts(info)?,
            };
            routes.extend(attempts.into_iter().map(|tls| Route {
                address: address.clone(),
                tls,
                login: login.clone(),
                session_kind,
            }));
        }
    }
    Ok(routes)
}

impl Route {
    async fn connect(&self, keepalive: Option<&TcpKeepalive>) -> Result<Session> {
        let mut transport = Transport::open(&self.address, self.tls.as_ref(), keepalive).await?;
        let token = self
            .login
            .connect_raw(&mut transport, AlreadyOpen)
            .await
            .map_err(explain)?
            .0
            .cancel_token();
        let canceller = Canceller {
            address: self.address.clone(),
            tls: self.tls.clone(),
            token,
        };
        let mut session = Session::new(transport, canceller);
        let (question, wanted) = match self.session_kind {
            "any" => return Ok(session),
            "read-write" => ("SHOW transaction_read_only", "off"),
            "read-only" => ("SHOW transaction_read_only", "on"),
            "primary" => ("SELECT pg_catalog.pg_is_in_recovery()", "f"),
            _ => ("SELECT pg_catalog.pg_is_in_recovery()", "t"),
        };
        let answer = session.one(Step::new(question)).await?;
        ensure!(
            answer.value() == Some(wanted),
            "the server is not {}",
            self.session_kind
        );
        Ok(session)
    }
}

/// libpq would act on these, so to ignore one would reach another server, or reach it less safely.
fn refuse_unsupported(info: &Conninfo) -> Result<()> {
    let supported: [(_, &[_], _); 5] = [
        (
            "gssencmode",
            &["disable", "prefer"],
            "use sslmode=verify-full instead",
        ),
        (
            "require_auth",
            &[],
            "remove it; channel_binding=require insists on SCRAM over TLS",
        ),
        (
            "sslcertmode",
            &["disable", "allow"],
            "remove it, and have pg_hba.conf ask for the certificate",
        ),
        (
            "load_balance_hosts",
            &["disable"],
            "remove it, and list the hosts in the order to try",
        ),
        (
            "min_protocol_version",
            &["3.0"],
            "remove it, since the protocol spoken is 3.0",
        ),
    ];
    for (name, values, fix) in supported {
        info.choice(name, values)
            .map_err(|_| Conninfo::unsupported(name, fix))?;
    }
    Ok(())
}

fn explain(error: tokio_postgres::Error) -> anyhow::Error {
    let error = anyhow::Error::from(error);
    if error.root_cause().to_string() == "password missing" {
        return anyhow!("the server needs a password; put it in the URL, PGPASSWORD or ~/.pgpass");
    }
    error
}

fn servers(info: &Conninfo, passwords: &str) -> Result<Vec<(Address, Config)>> {
    let list = |name| -> Vec<_> {
        info.get(name)
            .unwrap_or("")
            .split(',')
            .map(str::trim)
            .collect()
    };
    let (hosts, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
    let count = hosts.len().max(addresses.len());
    ensure!(
        info.get("host").and(info.get("hostaddr")).is_none() || hosts.len() == addresses.len(),
        "give one hostaddr for each host"
    );
    ensure!(
        [1, count].contains(&ports.len()),
        "give one port, or one for each host"
    );
    let server = |index: usize| {
        let [name, address] = [&hosts, &addresses]
            .map(|list| list.get(index).copied().filter(|text| !text.is_empty()));
        let port = match ports[index % ports.len()] {
            "" => 5432,
            port => port
                .parse()
                .ok()
                .context("a port is not a number up to 65535")?,
        };
        let sockets = if Path::new(DEBIAN_SOCKETS).exists() {
            DEBIAN_SOCKETS
        } else {
            "/tmp"
        };
        let host = address.or(name).unwrap_or(sockets);
        let name = name.or(address).unwrap_or("localhost");
        let address = match host.starts_with('/') {
            true => Address::Unix(Path::new(host).join(format!(".s.PGSQL.{port}"))),
            false => Address::Tcp {
                host: host.into(),
                port,
                name: name.into(),
            },
        };
        Ok((address, login(info, passwords, name, port)?))
    };
    (0..count).map(server).collect()
}

fn login(info: &Conninfo, passwords: &str, host: &str, port: u16) -> Result<Config> {
    let user = match info.get("user") {
        Some(user) => user.to_owned(),
        None => whoami::username().context("name a user")?,
    };
    let database = info.get("dbname").unwrap_or(&user);
    let stored = || passfile::find(passwords, [host, &port.to_string(), database, &user]);
    let password = info.get("password").map(str::to_owned).or_else(stored);
    let mut config = Config::new();
    config
        .user(&user)
        .dbname(database)
        .application_name(info.get("application_name").unwrap_or("pg-policy"))
        // With these two settings, tokio-postgres goes straight to `AlreadyOpen`.
        .ssl_mode(SslMode::Require)
        .ssl_negotiation(SslNegotiation::Direct)
        .channel_binding(
            match info.choice("channel_binding", &["disable", "prefer", "require"])? {
                Some("disable") => ChannelBinding::Disable,
                Some("require") => ChannelBinding::Require,
                _ => ChannelBinding::Prefer,
            },
        );
    if let Some(password) = password {
        config.password(password);
    }
    if let Some(options) = info.get("options") {
        config.options(options);
    }
    Ok(config)
}

fn keepalive(info: &Conninfo) -> Result<Option<TcpKeepalive>> {
    let value = |name, default| {
        Ok::<_, anyhow::Error>(
            info.number(name)?
                .filter(|&value| value > 0)
                .unwrap_or(default),
        )
    };
    let keepalive = TcpKeepalive::new()
        .with_time(Duration::from_secs(value("keepalives_idle", 60)?.into()))
        .with_interval(Duration::from_secs(
            value("keepalives_interval", 10)?.into(),
        ))
        .with_retries(value("keepalives_count", 3)?);
    Ok((info.number("keepalives")? != Some(0)).then_some(keepalive))
}
