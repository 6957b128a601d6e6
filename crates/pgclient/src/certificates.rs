//! What libpq reads from a server's certificate by itself, once OpenSSL has verified the chain.

use std::net::IpAddr;

use openssl::asn1::Asn1Object;
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::x509::X509Ref;
use spki::AlgorithmIdentifierRef;
use spki::der::asn1::AnyRef;
use spki::der::{Decode, Reader, SliceReader, TagMode, TagNumber};

/// OpenSSL's own check differs from libpq's: it finds an address only among alternative addresses.
pub fn is_for_host(certificate: &X509Ref, host: &str) -> bool {
    let address = host.parse().ok().map(|address| match address {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    });
    let wildcard = (host.split_once('.')).map(|(_, domain)| format!("*.{domain}"));
    let is_host = |name: &[u8]| {
        let mut spellings = wildcard.as_deref().into_iter().chain([host]);
        spellings.any(|spelling| name.eq_ignore_ascii_case(spelling.as_bytes()))
    };
    // The common name counts only if no alternative name is of the host's kind.
    let mut has_same_kind = false;
    for name in certificate.subject_alt_names().iter().flatten() {
        match (name.dnsname(), name.ipaddress()) {
            (Some(name), _) if is_host(name.as_bytes()) => return true,
            (Some(_), _) => has_same_kind |= address.is_none(),
            (_, Some(octets)) if address.as_deref() == Some(octets) => return true,
            (_, Some(_)) => has_same_kind |= address.is_some(),
            _ => {}
        }
    }
    let mut common_names = certificate.subject_name().entries_by_nid(Nid::COMMONNAME);
    !has_same_kind && (common_names.next()).is_some_and(|name| is_host(name.data().as_slice()))
}

/// The hash that binds a login to the channel (RFC 5929). An Ed25519 signature gives none.
pub fn end_point_hash(certificate: &X509Ref) -> Option<Vec<u8>> {
    let digest = match certificate.signature_algorithm().object().nid() {
        Nid::RSASSAPSS => pss_digest(&certificate.to_der().ok()?)?,
        signature => signature.signature_algorithms()?.digest,
    };
    let digest = match digest {
        Nid::MD5 | Nid::SHA1 => MessageDigest::sha256(),
        other => MessageDigest::from_nid(other)?,
    };
    Some(certificate.digest(digest).ok()?.to_vec())
}

/// RSA-PSS names its digest in the signature's parameters, which the `openssl` crate does not show.
fn pss_digest(certificate: &[u8]) -> Option<Nid> {
    let [_, signature, _] = <[AnyRef<'_>; 3]>::from_der(certificate).ok()?;
    let signature: AlgorithmIdentifierRef<'_> = signature.decode_as().ok()?;
    let mut parameters = SliceReader::new(signature.parameters?.value()).ok()?;
    let digest: Option<AlgorithmIdentifierRef<'_>> =
        (parameters.context_specific(TagNumber::N0, TagMode::Explicit)).ok()?;
    match digest {
        Some(digest) => Some(Asn1Object::from_str(&digest.oid.to_string()).ok()?.nid()),
        None => Some(Nid::SHA1),
    }
}
