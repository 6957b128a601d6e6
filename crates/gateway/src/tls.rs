//! TLS for HTTP, served and called.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// Returns the provider, and makes it the default, which the HTTP client takes.
#[allow(deprecated)] // ring has no post-quantum key exchange, but builds in seconds with only a C compiler
pub fn provider() -> Arc<CryptoProvider> {
    _ = rustls::crypto::ring::default_provider().install_default();
    Arc::clone(CryptoProvider::get_default().expect("just installed"))
}

/// It follows no redirect, which would take a request's headers to another host.
pub fn client() -> reqwest::ClientBuilder {
    provider();
    reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("pg-policy/", env!("CARGO_PKG_VERSION")))
}

pub fn certificate_chain(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let chain: Vec<_> = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read certificates from {path:?}"))?;
    ensure!(!chain.is_empty(), "{path:?} holds no PEM certificate");
    Ok(chain)
}

pub fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_file(path)
        .with_context(|| format!("cannot read an unencrypted PEM key from {path:?}"))
}
