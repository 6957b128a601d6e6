//! libpq's rules for trusting a server, on top of rustls.
//!
//! The recipes in the Postgres manual make certificates that the Web PKI has no room for: of
//! version 1, self-signed, or named only by their common name. libpq accepts them, so we do.

use std::io;

use anyhow::anyhow;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::{BasicConstraints, KeyUsage};
use x509_cert::{Certificate, Version};

use crate::tls::provider;

const MOST_INTERMEDIATES: u8 = 6;

type Checked<T> = Result<T, rustls::Error>;

/// Puts a failed handshake in the words of a connection string.
pub fn explain(error: io::Error) -> anyhow::Error {
    use CertificateError::{Expired, NotValidForName, NotValidForNameContext, UnknownIssuer};
    let fault = match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(fault)) => fault,
        _ => return error.into(),
    };
    let (fault, fix) = match fault {
        UnknownIssuer => ("is not signed by sslrootcert", "name the file of its CA"),
        NotValidForName | NotValidForNameContext { .. } => (
            "is not for this host",
            "use the name that it has, with hostaddr if need be",
        ),
        Expired => ("has expired, or is not valid yet", "check it and the clock"),
        _ => return error.into(),
    };
    anyhow!("the server's certificate {fault}; {fix}")
}

#[derive(Debug)]
pub struct Verifier {
    /// Without any, the connection is encrypted but the server is not identified.
    roots: Option<Vec<CertificateDer<'static>>>,
    anchors: RootCertStore,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(roots: Option<Vec<CertificateDer<'static>>>, checks_name: bool) -> Self {
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(roots.iter().flatten().cloned());
        Self {
            roots,
            anchors,
            checks_name,
            algorithms: provider().signature_verification_algorithms,
        }
    }

    /// For a certificate that is itself a root, or is of version 1 and leads to one.
    fn check_directly(
        &self,
        certificate: &Certificate,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Checked<()> {
        if !is_current(certificate, now) {
            return Err(CertificateError::Expired.into());
        }
        let parse_all = |all: &[CertificateDer<'_>]| -> Vec<_> {
            all.iter().filter_map(|der| parse(der).ok()).collect()
        };
        let roots = parse_all(self.roots.as_deref().unwrap_or_default());
        if roots.contains(certificate) {
            return Ok(());
        }
        if certificate.tbs_certificate.version == Version::V1 {
            let (intermediates, mut subject) = (parse_all(intermediates), certificate);
            for depth in 0..=MOST_INTERMEDIATES {
                let vouches = |issuer: &&Certificate| {
                    is_current(issuer, now)
                        && may_issue(issuer, depth)
                        && self.has_issued(issuer, subject)
                };
                if roots.iter().any(|root| vouches(&root)) {
                    return Ok(());
                }
                // A certificate of version 1 cannot say that it is an authority's.
                let mut authorities = intermediates
                    .iter()
                    .filter(|issuer| issuer.tbs_certificate.version == Version::V3);
                match authorities.find(vouches) {
                    Some(issuer) => subject = issuer,
                    None => break,
                }
            }
        }
        Err(CertificateError::UnknownIssuer.into())
    }

    fn has_issued(&self, issuer: &Certificate, subject: &Certificate) -> bool {
        let (body, signature) = (&subject.tbs_certificate, subject.signature.raw_bytes());
        issuer.tbs_certificate.subject == body.issuer
            && body
                .to_der()
                .is_ok_and(|signed| has_signed(issuer, self.algorithms.all, &signed, signature))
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
            by_web_pki.or_else(|_| self.check_directly(&certificate, intermediates, now))?;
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

fn is_current(certificate: &Certificate, now: UnixTime) -> bool {
    let validity = certificate.tbs_certificate.validity;
    let [from, to] =
        [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs());
    (from..=to).contains(&now.as_secs())
}

/// `depth` authorities stand below it. One with a limit that is not checked here may not issue.
fn may_issue(issuer: &Certificate, depth: u8) -> bool {
    let body = &issuer.tbs_certificate;
    let is_authority = match body.get::<BasicConstraints>() {
        Ok(Some((_, limits))) => {
            limits.ca && limits.path_len_constraint.is_none_or(|most| depth <= most)
        }
        _ => body.version == Version::V1,
    };
    let may_sign = body
        .get::<KeyUsage>()
        .is_ok_and(|usage| usage.is_none_or(|(_, usage)| usage.key_cert_sign()));
    let is_understood = |extension: &Extension| match extension.extn_id {
        rfc5280::ID_CE_BASIC_CONSTRAINTS | rfc5280::ID_CE_KEY_USAGE => true,
        rfc5280::ID_CE_NAME_CONSTRAINTS | rfc5280::ID_CE_EXT_KEY_USAGE => false,
        _ => !extension.critical,
    };
    is_authority && may_sign && body.extensions.iter().flatten().all(is_understood)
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
