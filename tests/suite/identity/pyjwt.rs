//! PyJWT, as an independent maker and reader of tokens.

use std::process::Command;

use super::*;

/// A key pair of an identity provider.
pub struct KeyPair {
    algorithm: &'static str,
    private_pem: String,
    pub jwk: Value,
}

impl KeyPair {
    pub fn new(algorithm: &'static str, kid: &str) -> Self {
        let program = "
from cryptography.hazmat.primitives import serialization as s
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
key = {'RS256': lambda: rsa.generate_private_key(65537, 2048),
       'ES256': lambda: ec.generate_private_key(ec.SECP256R1()),
       'EdDSA': ed25519.Ed25519PrivateKey.generate}[given]()
pem = key.private_bytes(s.Encoding.PEM, s.PrivateFormat.PKCS8, s.NoEncryption())
jwk = jwt.algorithms.get_default_algorithms()[given].to_jwk(key.public_key())
result = {'pem': pem.decode(), 'jwk': json.loads(jwk)}";
        let pair = python(program, json!(algorithm));
        let jwk = changed(pair["jwk"].clone(), json!({"kid": kid}));
        Self {
            algorithm,
            private_pem: text(&pair["pem"]),
            jwk,
        }
    }

    pub fn sign(&self, claims: &Value) -> Token {
        encode(
            claims,
            &self.private_pem,
            self.algorithm,
            json!({"kid": self.jwk["kid"]}),
        )
    }
}

/// HS256 with the shared [`SECRET`], and no `kid`.
pub fn sign(claims: &Value) -> Token {
    encode(claims, SECRET, "HS256", json!({}))
}

pub fn encode(claims: &Value, key: &str, algorithm: &str, headers: Value) -> Token {
    let given = json!([claims, key, algorithm, headers]);
    Token(text(&python("result = jwt.encode(*given)", given)))
}

/// The claims, once PyJWT has checked the signature, issuer, audience and times.
pub fn decode(token: &Token, secret: &str) -> Value {
    let program =
        "result = jwt.decode(*given, ['HS256'], issuer='pg_policy', audience='pg_policy')";
    python(program, json!([token.0, secret]))
}

pub fn header(token: &Token) -> Value {
    python("result = jwt.get_unverified_header(given)", json!(token.0))
}

/// Runs a program that reads `given` and sets `result`.
fn python(program: &str, given: Value) -> Value {
    let program = format!(
        "import json, jwt, sys\ngiven = json.loads(sys.argv[1])\n{program}\nprint(json.dumps(result))"
    );
    // The distribution's packages are for its own Python, which may not be the first on PATH.
    let mut python = Command::new("/usr/bin/python3");
    serde_json::from_str(&stdout_of(python.args([
        "-c",
        &program,
        &given.to_string(),
    ])))
    .unwrap()
}
