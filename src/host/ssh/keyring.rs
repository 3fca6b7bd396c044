//! A fleet's SSH Secret, decoded once.

use std::sync::Arc;
use std::time::Duration;

use russh::keys::{Certificate, PrivateKey};

use super::known_hosts::{KnownHosts, describe};
use super::private_key;
use crate::host::Credentials;
use crate::host::recent::Recent;

const KEEP_UNUSED: Duration = Duration::from_secs(600);

pub struct Keyring {
    pub key: Arc<PrivateKey>,
    pub certificate: Option<Certificate>,
    pub known_hosts: KnownHosts,
}

pub struct Keyrings(Recent<Arc<Credentials>, Result<Arc<Keyring>, String>>);

impl Default for Keyrings {
    fn default() -> Self {
        Self(Recent::new(KEEP_UNUSED))
    }
}

impl Keyrings {
    /// Equal credentials give the same keyring.
    pub async fn get(&self, credentials: &Arc<Credentials>) -> Result<Arc<Keyring>, String> {
        self.0.get(credentials, |credentials| Keyring::decode(credentials).map(Arc::new)).await?
    }
}

impl Keyring {
    /// Slow: a passphrase is stretched on purpose.
    fn decode(credentials: &Credentials) -> Result<Self, String> {
        let passphrase = credentials.passphrase.as_ref().map(|passphrase| passphrase.0.as_str());
        let key = private_key::read(&credentials.private_key.0, passphrase)?;
        let certificate =
            credentials.certificate.as_deref().map(|text| certificate(text, &key)).transpose()?;
        let known_hosts = KnownHosts::parse(&credentials.known_hosts)?;
        Ok(Self { key: Arc::new(key), certificate, known_hosts })
    }
}

fn certificate(text: &str, key: &PrivateKey) -> Result<Certificate, String> {
    let certificate = Certificate::from_openssh(text.trim())
        .map_err(|_| "ssh-certificate is not an OpenSSH certificate (the content of a -cert.pub file)")?;
    if certificate.cert_type().is_host() {
        return Err("ssh-certificate is for a host, not a user".into());
    }
    let (certified, own) = (certificate.public_key(), key.public_key().key_data());
    if certified != own {
        let (certified, own) = (describe(certified), describe(own));
        return Err(format!("ssh-certificate is for {certified}, but ssh-privatekey is {own}"));
    }
    Ok(certificate)
}
