//! What a connection string, and libpq's default files, ask of TLS.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, SupportedProtocolVersion};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::Conninfo;
use super::certificates::Verifier;
use super::transport::Tls;
use crate::tls::{certificate_chain, private_key, provider};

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
    let connector = MakeRustlsConnect::new(client_config(info, mode)?);
    let tls = Some(Tls {
        connector,
        is_direct,
    });
    Ok(match mode {
        "allow" => vec![None, tls],
        "prefer" => vec![tls, None],
        _ => vec![tls],
    })
}

fn client_config(info: &Conninfo, mode: &str) -> Result<ClientConfig> {
    let roots = match (
        info.get("sslrootcert"),
        file(info, "sslrootcert", "root.crt"),
    ) {
        (Some("system"), _) if mode != "verify-full" => {
            bail!("sslrootcert=system needs sslmode=verify-full")
        }
        (Some("system"), _) => Some(rustls_native_certs::load_native_certs().certs),
        (_, Some(path)) => Some(certificate_chain(&path)?),
        (_, None) if mode.starts_with("verify") => {
            bail!(
                "sslmode={mode} needs sslrootcert: the file of the server's CA, or the word system"
            )
        }
        (_, None) => None,
    };
    if roots.is_some() {
        refuse_revocation_lists(info)?;
    }
    let verifier = Verifier::new(roots, mode == "verify-full");
    let builder = ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(&versions(info)?)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let sends_certificate = info.choice("sslcertmode", &["disable", "allow"])? != Some("disable");
    let mut config = match file(info, "sslcert", "postgresql.crt").filter(|_| sends_certificate) {
        Some(certificate) => {
            let key = file(info, "sslkey", "postgresql.key").context("sslcert needs sslkey")?;
            let (chain, key) = (certificate_chain(&certificate)?, private_key(&key)?);
            // Unlike `with_client_auth_cert`, this does not parse the certificate.
            let key = rustls::sign::CertifiedKey::new(
                chain,
                provider().key_provider.load_private_key(key)?,
            );
            builder.with_client_cert_resolver(Arc::new(rustls::sign::SingleCertAndKey::from(key)))
        }
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    config.enable_sni = info.get("sslsni").is_none_or(|sni| sni.starts_with('1'));
    Ok(config)
}

/// libpq consults them whenever it checks the server's certificate, and the verifier cannot.
fn refuse_revocation_lists(info: &Conninfo) -> Result<()> {
    const FIX: &str = "certificates are not checked for revocation, so remove it, \
                       and trust an sslrootcert that has signed no revoked certificate";
    for name in ["sslcrl", "sslcrldir"] {
        if info.get(name).is_some() {
            return Err(Conninfo::unsupported(name, FIX));
        }
    }
    if let Some(path) = file(info, "sslcrl", "root.crl") {
        bail!("the revocation list {path:?} is not supported; {FIX}");
    }
    Ok(())
}

fn versions(info: &Conninfo) -> Result<Vec<&'static SupportedProtocolVersion>> {
    let oldest = info.choice("ssl_min_protocol_version", &VERSIONS)?;
    let newest = info.choice("ssl_max_protocol_version", &VERSIONS)?;
    let wanted = oldest.unwrap_or("TLSv1")..=newest.unwrap_or("TLSv1.3");
    let versions: Vec<_> = [("TLSv1.3", &TLS13), ("TLSv1.2", &TLS12)]
        .into_iter()
        .filter_map(|(name, version)| wanted.contains(&name).then_some(version))
        .collect();
    ensure!(
        !versions.is_empty(),
        "ssl_min_protocol_version and ssl_max_protocol_version must leave TLSv1.2 or TLSv1.3"
    );
    Ok(versions)
}

/// The file that a parameter names, or else libpq's default if that exists.
fn file(info: &Conninfo, parameter: &str, default: &str) -> Option<PathBuf> {
    let default = || {
        Some(std::env::home_dir()?.join(".postgresql").join(default)).filter(|path| path.exists())
    };
    info.get(parameter).map(PathBuf::from).or_else(default)
}
