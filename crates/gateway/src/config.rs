//! Options, from flags, the environment or a file, in that order of precedence.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::Args;
use serde::Deserialize;

/// What `serve` and `mcp` share.
#[derive(Args)]
pub struct Options {
    /// The database with the extension, as a member of policy_pep
    #[arg(
        long,
        env = "PG_POLICY_URL",
        hide_env_values = true,
        value_name = "URL"
    )]
    policy_url: Option<String>,
    /// Where agents' SQL runs, as a role that is no superuser and in no policy_* role
    #[arg(
        long,
        env = "PG_POLICY_DATA_URL",
        hide_env_values = true,
        value_name = "URL"
    )]
    data_url: Option<String>,
    /// Offer postgresql_execute
    #[arg(long)]
    allow_writes: bool,
    /// A file with any of these options
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Connections to each database [default: 10]
    #[arg(long, value_name = "N")]
    pool_size: Option<Count>,
    /// The longest that an agent's statement runs [default: 30s]
    #[arg(long, value_name = "TIME")]
    statement_timeout: Option<Time>,
    /// The most rows in a result [default: 1000]
    #[arg(long, value_name = "N")]
    max_rows: Option<Count>,
    /// The most data in a result [default: 1MiB]
    #[arg(long, value_name = "SIZE")]
    max_result_size: Option<Size>,
}

#[derive(Args, Default)]
pub struct HttpOptions {
    /// The address to listen on [default: 127.0.0.1:8000]
    #[arg(long, value_name = "ADDRESS")]
    pub listen: Option<Address>,
    /// The URL by which clients reach the gateway, if a proxy stands in front
    #[arg(long, value_name = "URL")]
    pub public_url: Option<String>,
    /// A web origin whose pages may call the gateway; may be repeated
    #[arg(long, value_name = "ORIGIN")]
    pub allow_origin: Vec<String>,
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's PEM key
    #[arg(long, value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    policy_url: Option<Expanded>,
    data_url: Option<Expanded>,
    allow_writes: bool,
    pool_size: Option<Count>,
    statement_timeout: Option<Time>,
    max_rows: Option<Count>,
    max_result_size: Option<Size>,
    listen: Option<Address>,
    public_url: Option<String>,
    allow_origin: Vec<String>,
    tls_cert: Option<PathBuf>,
    tls_key: Option<PathBuf>,
}

pub struct Config {
    pub policy_url: String,
    pub data_url: Option<String>,
    pub allows_writes: bool,
    pub limits: Limits,
    pub http: HttpOptions,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub pool_size: usize,
    pub statement_timeout: Duration,
    pub max_rows: usize,
    pub max_result_bytes: usize,
}

impl Config {
    pub fn load(options: Options, http: HttpOptions) -> Result<Self> {
        let file = options
            .config
            .as_deref()
            .map(read)
            .transpose()?
            .unwrap_or_default();
        let url = |flag: Option<String>, file: Option<Expanded>| {
            flag.filter(|url| !url.trim().is_empty())
                .or(file.map(|url| url.0))
        };
        Ok(Self {
            policy_url: url(options.policy_url, file.policy_url)
                .context("there is no policy database; pass --policy-url, or set PG_POLICY_URL")?,
            data_url: url(options.data_url, file.data_url),
            allows_writes: options.allow_writes || file.allow_writes,
            limits: Limits {
                pool_size: options
                    .pool_size
                    .or(file.pool_size)
                    .map_or(10, |count| count.0),
                statement_timeout: options
                    .statement_timeout
                    .or(file.statement_timeout)
                    .map_or(Duration::from_secs(30), |time| time.0),
                max_rows: options
                    .max_rows
                    .or(file.max_rows)
                    .map_or(1000, |count| count.0),
                max_result_bytes: options
                    .max_result_size
                    .or(file.max_result_size)
                    .map_or(1 << 20, |size| size.0),
            },
            http: HttpOptions {
                listen: http.listen.or(file.listen),
                public_url: http.public_url.or(file.public_url),
                allow_origin: [http.allow_origin, file.allow_origin].concat(),
                tls_cert: http.tls_cert.or(file.tls_cert),
                tls_key: http.tls_key.or(file.tls_key),
            },
        })
    }
}

fn read(path: &Path) -> Result<File> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {path:?}"))?;
    let text = text.trim_start_matches('\u{feff}');
    // The parser's own report would show the line, which may hold a password.
    toml::from_str(text).map_err(|error| {
        let line = 1 + text[..error.span().map_or(0, |span| span.start)]
            .matches('\n')
            .count();
        anyhow!("{}, line {line}: {}", path.display(), error.message())
    })
}

/// Reads a type from a file as it is read from a flag.
macro_rules! from_text {
    ($($name:ident),+) => {$(
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                let text = match serde_json::Value::deserialize(input)? {
                    serde_json::Value::String(text) => text,
                    other => other.to_string(),
                };
                text.parse().map_err(serde::de::Error::custom)
            }
        }
    )+};
}
from_text!(Count, Time, Size, Address, Expanded);

#[derive(Clone)]
struct Count(usize);

impl FromStr for Count {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let count = text
            .trim()
            .parse()
            .ok()
            .filter(|count| (1..=10_000_000).contains(count));
        count
            .map(Self)
            .ok_or("expected a whole number from 1 to 10000000")
    }
}

#[derive(Clone, Copy)]
pub struct Time(pub Duration);

impl FromStr for Time {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let range = Duration::from_millis(1)..=Duration::from_secs(24 * 3600);
        let time = humantime::parse_duration(&text.trim().to_lowercase())
            .ok()
            .filter(|time| range.contains(time));
        time.map(Self)
            .ok_or("expected a time with its unit, from 1ms to 24h, such as 30s")
    }
}

#[derive(Clone)]
struct Size(usize);

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let size = text
            .trim()
            .parse::<bytesize::ByteSize>()
            .ok()
            .filter(|size| (1..=1 << 30).contains(&size.0));
        size.map(|size| Self(size.0 as usize))
            .ok_or("expected a size of up to 1GiB, such as 512KiB")
    }
}

#[derive(Clone, Copy)]
pub struct Address(pub SocketAddr);

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let address = text
            .trim()
            .to_lowercase()
            .replace("localhost:", "127.0.0.1:")
            .parse();
        address
            .map(Self)
            .map_err(|_| "expected an address and a port, such as 127.0.0.1:8000")
    }
}

/// Text in which `${NAME}` has been replaced from the environment.
#[derive(Clone)]
pub struct Expanded(pub String);

impl FromStr for Expanded {
    type Err = String;

    fn from_str(mut text: &str) -> Result<Self, Self::Err> {
        let mut expanded = String::new();
        while let Some((before, rest)) = text.split_once("${") {
            let (name, after) = rest.split_once('}').ok_or("a ${ is not closed")?;
            let value = std::env::var(name)
                .map_err(|_| format!("environment variable {name} is not set"))?;
            expanded.extend([before, &value]);
            text = after;
        }
        Ok(Self(expanded + text))
    }
}
