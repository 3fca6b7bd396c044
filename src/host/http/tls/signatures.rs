//! The signatures that can be checked: ring's, and those on the curve P-521, which it lacks.

use std::sync::LazyLock;

use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::ecdsa::{Signature, VerifyingKey};
use ring::digest::{self, SHA256, SHA384, SHA512};
use rustls::SignatureScheme;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id};

pub type Algorithm = &'static dyn SignatureVerificationAlgorithm;

static ON_P521: [Algorithm; 3] = [
    &P521(alg_id::ECDSA_SHA512, &SHA512),
    &P521(alg_id::ECDSA_SHA384, &SHA384),
    &P521(alg_id::ECDSA_SHA256, &SHA256),
];

pub static ALGORITHMS: LazyLock<WebPkiSupportedAlgorithms> = LazyLock::new(|| {
    let ring = super::ring_provider().signature_verification_algorithms;
    WebPkiSupportedAlgorithms {
        all: [ring.all, &ON_P521].concat().leak(),
        mapping: [ring.mapping, &[(SignatureScheme::ECDSA_NISTP521_SHA512, &ON_P521[..1])]].concat().leak(),
    }
});

#[derive(Debug)]
struct P521(AlgorithmIdentifier, &'static digest::Algorithm);

impl SignatureVerificationAlgorithm for P521 {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        // The same number, in as many bytes as the library wants for this curve.
        let (hash, mut padded) = (digest::digest(self.1, message), [0; 64]);
        padded[64 - self.1.output_len()..].copy_from_slice(hash.as_ref());
        let verify =
            || VerifyingKey::from_sec1_bytes(key)?.verify_prehash(&padded, &Signature::from_der(signature)?);
        verify().map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.0
    }
}
