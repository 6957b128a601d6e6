//! libpq's rules for trusting a server, on top of rustls.
//!
//! The recipes in the Postgres manual make certificates that the Web PKI has no room for: of
//! version 1, self-signed, or named only by their common name. libpq accepts them, so we do.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use x509_cert::Certificate;
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{Decode, Encode};

use super::Conninfo;
use crate::tls::{certificate_chain, private_key, provider};

type Checked<T> = Result<T, rustls::Error>;

pub fn client_config(info: &Conninfo, mode: &str) -> Result<ClientConfig> {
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
    let mut anchors = RootCertStore::empty();
    anchors.add_parsable_certificates(roots.iter().flatten().cloned());
    let verifier = Verifier {
        roots,
        anchors,
        checks_name: mode == "verify-full",
        algorithms: provider().signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match file(info, "sslcert", "postgresql.crt") {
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
    Ok(config)
}

/// The file that a parameter names, or else libpq's default if that exists.
fn file(info: &Conninfo, parameter: &str, default: &str) -> Option<PathBuf> {
    let default = || {
        Some(std::env::home_dir()?.join(".postgresql").join(default)).filter(|path| path.exists())
    };
    info.get(parameter).map(PathBuf::from).or_else(default)
}

#[derive(Debug)]
struct Verifier {
    /// Without any, the connection is encrypted but the server is not identified.
    roots: Option<Vec<CertificateDer<'static>>>,
    anchors: RootCertStore,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// For a certificate that is itself a root, or is of version 1 and signed by one.
    fn check_directly(&self, certificate: &Certificate, now: UnixTime) -> Checked<()> {
        let body = &certificate.tbs_certificate;
        let validity = [body.validity.not_before, body.validity.not_after]
            .map(|time| time.to_unix_duration().as_secs());
        if !(validity[0]..=validity[1]).contains(&now.as_secs()) {
            return Err(CertificateError::Expired.into());
        }
        let signed = body.to_der().map_err(|_| CertificateError::BadEncoding)?;
        let vouches = |root: Certificate| {
            root == *certificate
                || body.version == x509_cert::Version::V1
                    && root.tbs_certificate.subject == body.issuer
                    && has_signed(
                        &root,
                        self.algorithms.all,
                        &signed,
                        certificate.signature.raw_bytes(),
                    )
        };
        let roots = self.roots.iter().flatten();
        match roots
            .filter_map(|root| Certificate::from_der(root).ok())
            .any(vouches)
        {
            true => Ok(()),
            false => Err(CertificateError::UnknownIssuer.into()),
        }
    }

    fn check_handshake(
        &self,
        message: &[u8],
        der: &[u8],
        signed: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        let scheme = self
            .algorithms
            .mapping
            .iter()
            .find(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = scheme.map_or(&[][..], |(_, algorithms)| algorithms);
        match has_signed(&parse(der)?, algorithms, message, signed.signature()) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Checked<ServerCertVerified> {
        let (certificate, for_web) = (parse(der)?, ParsedCertificate::try_from(der));
        let for_web = || for_web.as_ref().map_err(Clone::clone);
        if self.roots.is_some() {
            let by_web_pki = for_web().and_then(|parsed| {
                verify_server_cert_signed_by_trust_anchor(
                    parsed,
                    &self.anchors,
                    intermediates,
                    now,
                    self.algorithms.all,
                )
            });
            by_web_pki.or_else(|_| self.check_directly(&certificate, now))?;
        }
        if self.checks_name && !has_common_name(&certificate, &host.to_str()) {
            verify_server_name(
                for_web().map_err(|_| CertificateError::NotValidForName)?,
                host,
            )?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        self.check_handshake(message, der, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        self.check_handshake(message, der, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn parse(der: &[u8]) -> Checked<Certificate> {
    Ok(Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding)?)
}

fn has_signed(
    signer: &Certificate,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = signer
        .tbs_certificate
        .subject_public_key_info
        .subject_public_key
        .raw_bytes();
    algorithms
        .iter()
        .any(|algorithm| algorithm.verify_signature(key, message, signature).is_ok())
}

/// The common name counts only where there are no alternative names.
fn has_common_name(certificate: &Certificate, host: &str) -> bool {
    let body = &certificate.tbs_certificate;
    let mut extensions = body.extensions.iter().flatten();
    if extensions.any(|extension| extension.extn_id == rfc5280::ID_CE_SUBJECT_ALT_NAME) {
        return false;
    }
    let wildcard = host
        .split_once('.')
        .map(|(_, domain)| format!("*.{domain}"));
    let mut attributes = body.subject.0.iter().flat_map(|part| part.0.iter());
    attributes
        .find(|attribute| attribute.oid == rfc4519::CN)
        .is_some_and(|name| {
            let mut spellings = wildcard.as_deref().into_iter().chain([host]);
            spellings.any(|spelling| name.value.value().eq_ignore_ascii_case(spelling.as_bytes()))
        })
}
