//! TLS as a connection string and libpq's default files ask for it. Like libpq, it uses OpenSSL.

use std::net::IpAddr;
use std::path::PathBuf;
use std::pin::Pin;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use openssl::pkey::PKey;
use openssl::ssl::{
    self, Ssl, SslContext, SslContextBuilder, SslFiletype, SslMethod, SslMode, SslRef,
    SslVerifyMode, SslVersion,
};
use openssl::x509::X509VerifyResult;
use openssl::x509::store::X509Lookup;
use openssl::x509::verify::X509VerifyFlags;
use openssl_sys as sys;
use tokio::net::TcpStream;
use tokio_openssl::SslStream;

use super::Conninfo;
use super::certificates::is_for_host;

const SSL_MODES: [&str; 6] = [
    "disable",
    "allow",
    "prefer",
    "require",
    "verify-ca",
    "verify-full",
];
/// These sort as text in the order of their age.
const VERSIONS: [&str; 4] = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];

#[derive(Clone)]
pub struct Tls {
    context: SslContext,
    checks_name: bool,
    sends_name: bool,
    /// The handshake begins without asking the server first.
    pub is_direct: bool,
}

impl Tls {
    pub async fn handshake(&self, socket: TcpStream, host: &str) -> Result<SslStream<TcpStream>> {
        let mut ssl = Ssl::new(&self.context)?;
        if self.sends_name && host.parse::<IpAddr>().is_err() {
            ensure!(!host.contains('\0'), "host holds a NUL character");
            ssl.set_hostname(host)?;
        }
        let mut stream = SslStream::new(ssl, socket)?;
        if let Err(error) = Pin::new(&mut stream).connect().await {
            return Err(explain(&error, stream.ssl()));
        }
        let certificate = stream.ssl().peer_certificate();
        ensure!(
            !self.checks_name || certificate.is_some_and(|found| is_for_host(&found, host)),
            "the server's certificate is not for this host; use the name that it has, with hostaddr if need be"
        );
        Ok(stream)
    }
}

/// Puts a failed handshake in the words of a connection string.
fn explain(error: &ssl::Error, ssl: &SslRef) -> anyhow::Error {
    let result = ssl.verify_result();
    if ssl.verify_mode() == SslVerifyMode::NONE || result == X509VerifyResult::OK {
        let reason = (error.ssl_error()).and_then(|stack| stack.errors().first()?.reason());
        return anyhow!("TLS failed: {}", reason.unwrap_or(&error.to_string()));
    }
    let (fault, fix) = match result.as_raw() {
        sys::X509_V_ERR_CERT_HAS_EXPIRED | sys::X509_V_ERR_CERT_NOT_YET_VALID => {
            ("has expired, or is not valid yet", "check it and the clock")
        }
        sys::X509_V_ERR_CERT_REVOKED => ("is revoked", "give the server a new one"),
        sys::X509_V_ERR_UNABLE_TO_GET_CRL
        | sys::X509_V_ERR_CRL_SIGNATURE_FAILURE
        | sys::X509_V_ERR_CRL_NOT_YET_VALID
        | sys::X509_V_ERR_CRL_HAS_EXPIRED => (
            "cannot be checked for revocation",
            "sslcrl, sslcrldir or root.crl needs a current list from each CA in its chain",
        ),
        _ => (
            "is not signed by sslrootcert in a valid chain",
            "name the file of its CA",
        ),
    };
    anyhow!("the server's certificate {fault} ({result}); {fix}")
}

/// The ways to try a server, in order. `None` is without TLS.
pub fn attempts(info: &Conninfo) -> Result<Vec<Option<Tls>>> {
    let default = if info.get("sslrootcert") == Some("system") {
        "verify-full"
    } else {
        "prefer"
    };
    let mode = info.choice("sslmode", &SSL_MODES)?.unwrap_or(default);
    if mode == "disable" {
        return Ok(vec![None]);
    }
    let is_direct = info.choice("sslnegotiation", &["postgres", "direct"])? == Some("direct");
    ensure!(
        !is_direct || !["allow", "prefer"].contains(&mode),
        "sslnegotiation=direct needs sslmode=require or stricter"
    );
    let tls = Some(Tls {
        context: context(info, mode)?,
        checks_name: mode == "verify-full",
        sends_name: info.get("sslsni").is_none_or(|sni| sni.starts_with('1')),
        is_direct,
    });
    Ok(match mode {
        "allow" => vec![None, tls],
        "prefer" => vec![tls, None],
        _ => vec![tls],
    })
}

fn context(info: &Conninfo, mode: &str) -> Result<SslContext> {
    // Unlike `SslConnector`, a bare context does not trust the system's roots.
    let mut context = SslContext::builder(SslMethod::tls_client())?;
    // An asynchronous write is retried from wherever its buffer then lies.
    context.set_mode(SslMode::ACCEPT_MOVING_WRITE_BUFFER | SslMode::ENABLE_PARTIAL_WRITE);
    context.set_read_ahead(true);
    context.set_alpn_protos(b"\x0apostgresql")?;
    bound_versions(&mut context, info)?;
    load_roots(&mut context, info, mode)?;
    if info.choice("sslcertmode", &["disable", "allow"])? != Some("disable") {
        load_client_certificate(&mut context, info)?;
    }
    Ok(context.build())
}

fn load_roots(context: &mut SslContextBuilder, info: &Conninfo, mode: &str) -> Result<()> {
    let mut default_list = None;
    if info.get("sslrootcert") == Some("system") {
        ensure!(
            mode == "verify-full",
            "sslrootcert=system needs sslmode=verify-full"
        );
        context.set_default_verify_paths()?;
    } else if let Some(path) = file(info, "sslrootcert", Some("root.crt"))? {
        (context.set_ca_file(&path).ok())
            .with_context(|| format!("cannot read PEM certificates from {path:?}"))?;
        default_list = info.get("sslcrldir").is_none().then_some("root.crl");
    } else {
        ensure!(
            !mode.starts_with("verify"),
            "sslmode={mode} needs sslrootcert: the file of the server's CA, or the word system"
        );
        return Ok(());
    }
    context.set_verify(SslVerifyMode::PEER);

    let (list, directory) = (
        file(info, "sslcrl", default_list)?,
        file(info, "sslcrldir", None)?,
    );
    let store = context.cert_store_mut();
    if let Some(path) = &list {
        let lookup = store.add_lookup(X509Lookup::file())?;
        (lookup.load_crl_file(path, SslFiletype::PEM).ok())
            .with_context(|| format!("cannot read a PEM revocation list from {path:?}"))?;
    }
    if let Some(path) = &directory {
        (store.add_lookup(X509Lookup::hash_dir())?).add_dir(path, SslFiletype::PEM)?;
    }
    if list.or(directory).is_some() {
        store.set_flags(X509VerifyFlags::CRL_CHECK | X509VerifyFlags::CRL_CHECK_ALL)?;
    }
    Ok(())
}

fn load_client_certificate(context: &mut SslContextBuilder, info: &Conninfo) -> Result<()> {
    let Some(certificate) = file(info, "sslcert", Some("postgresql.crt"))? else {
        return Ok(());
    };
    let path = file(info, "sslkey", Some("postgresql.key"))?.context("sslcert needs sslkey")?;
    (context.set_certificate_chain_file(&certificate).ok())
        .with_context(|| format!("cannot read PEM certificates from {certificate:?}"))?;
    // Given no passphrase at all, OpenSSL would ask for one at the terminal.
    let key = (fs::read(&path).ok())
        .and_then(|pem| PKey::private_key_from_pem_passphrase(&pem, b"").ok())
        .with_context(|| format!("cannot read an unencrypted PEM key from {path:?}"))?;
    (context
        .set_private_key(&key)
        .and_then(|()| context.check_private_key())
        .ok())
    .with_context(|| format!("{path:?} is not the key of {certificate:?}"))
}

fn bound_versions(context: &mut SslContextBuilder, info: &Conninfo) -> Result<()> {
    let oldest = info.choice("ssl_min_protocol_version", &VERSIONS)?;
    let newest = info.choice("ssl_max_protocol_version", &VERSIONS)?;
    let wanted = oldest.unwrap_or("TLSv1")..=newest.unwrap_or("TLSv1.3");
    let versions: Vec<_> = [
        ("TLSv1.2", SslVersion::TLS1_2),
        ("TLSv1.3", SslVersion::TLS1_3),
    ]
    .into_iter()
    .filter_map(|(name, version)| wanted.contains(&name).then_some(version))
    .collect();
    ensure!(
        !versions.is_empty(),
        "ssl_min_protocol_version and ssl_max_protocol_version must leave TLSv1.2 or TLSv1.3"
    );
    context.set_min_proto_version(versions.first().copied())?;
    Ok(context.set_max_proto_version(versions.last().copied())?)
}

/// The path that a parameter names, which must exist, or else libpq's default file if that exists.
fn file(info: &Conninfo, parameter: &str, default: Option<&str>) -> Result<Option<String>> {
    if let Some(path) = info.get(parameter) {
        fs::metadata(path).with_context(|| format!("cannot read {parameter} {path:?}"))?;
        return Ok(Some(path.into()));
    }
    let path = default.and_then(|name| Some(env::home_dir()?.join(".postgresql").join(name)));
    // The `openssl` crate panics on any other path.
    let text = |path: PathBuf| Ok(path.to_str().context("HOME is not UTF-8")?.to_owned());
    path.filter(|path| path.exists()).map(text).transpose()
}
