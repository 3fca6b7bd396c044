//! The TLS settings of a client, from a Secret's PEM.

mod certificate;
mod signatures;
mod verifier;

use std::sync::Arc;

use rustls::ClientConfig;
use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use self::certificate::Certificate;
use self::verifier::CaVerifier;
use crate::host::Tls;

pub fn config(tls: &Tls) -> Result<ClientConfig, String> {
    let provider = Arc::new(provider());
    let unusable = |error| format!("the TLS settings cannot be used: {error}");
    let verifier: Arc<dyn ServerCertVerifier> = match &tls.ca {
        Some(ca) => {
            let trusted: Vec<_> = certificates(ca).iter().filter_map(Certificate::parse).collect();
            if trusted.is_empty() {
                return Err("ca.crt holds no PEM certificate".into());
            }
            Arc::new(CaVerifier { trusted })
        }
        None => Arc::new(rustls_platform_verifier::Verifier::new(provider.clone()).map_err(unusable)?),
    };
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(unusable)?
        .dangerous()
        .with_custom_certificate_verifier(verifier);
    let mut config = match &tls.identity {
        Some((chain, key)) => {
            let identity = SingleCertAndKey::from(identity(chain, &key.0, &provider)?);
            builder.with_client_cert_resolver(Arc::new(identity))
        }
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(config)
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but is the one provider in the build")]
pub fn ring_provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn provider() -> CryptoProvider {
    CryptoProvider { signature_verification_algorithms: *signatures::ALGORITHMS, ..ring_provider() }
}

fn certificates(pem: &str) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect()
}

/// rustls would check that the two belong together, but only for a certificate of version 3.
fn identity(chain: &str, key: &str, provider: &CryptoProvider) -> Result<CertifiedKey, &'static str> {
    const NOT_PEM: &str = "tls.crt and tls.key are not a PEM certificate and key";
    if key.contains("ENCRYPTED") {
        return Err("tls.key is encrypted: store what openssl pkey -in FILE prints");
    }
    let chain = certificates(chain);
    let own = chain.first().and_then(Certificate::parse).ok_or(NOT_PEM)?;
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| NOT_PEM)?;
    let key = (provider.key_provider.load_private_key(key))
        .map_err(|_| "tls.key is not an RSA key of 2048 to 4096 bits, nor a P-256, P-384 or Ed25519 key")?;
    if key.public_key().is_some_and(|public| !public.ends_with(own.public_key())) {
        return Err("tls.key is not the key of the first certificate in tls.crt");
    }
    Ok(CertifiedKey::new(chain, key))
}
