//! Judges the key or certificate that one host shows.

use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Algorithm, Certificate, HashAlg, PublicKeyOrCertificate};

use super::{Role, canonical, fits};

/// What `known_hosts` says about one host.
pub struct Trust {
    pub(super) address: String,
    pub(super) name: String,
    pub(super) keys: Vec<(Role, usize, KeyData)>,
    pub(super) skipped_note: String,
}

impl Trust {
    pub fn has_authority(&self) -> bool {
        self.keys_in(Role::Authority).next().is_some()
    }

    pub fn has_key_for(&self, algorithm: &Algorithm) -> bool {
        let same_kind = |own: Algorithm| own == *algorithm || (is_rsa(&own) && is_rsa(algorithm));
        self.keys_in(Role::HostKey).any(|(_, key)| same_kind(key.algorithm()))
    }

    /// `now` is in Unix seconds.
    pub fn verify(&self, offered: &PublicKeyOrCertificate, now: u64) -> Result<(), String> {
        let (key, certificate) = match offered {
            PublicKeyOrCertificate::PublicKey { key, .. } => (key.key_data(), None),
            PublicKeyOrCertificate::Certificate(certificate) => (certificate.public_key(), Some(certificate)),
        };
        let offer = format!("{} offered the host key {}", self.name, describe(key));
        if let Some(line) = self.line_of(Role::Revoked, key) {
            return Err(format!("{offer}, which line {line} of known_hosts revokes"));
        }
        if let Some(line) = certificate.and_then(|c| self.line_of(Role::Revoked, c.signature_key())) {
            return Err(format!(
                "{offer}, certified by an authority that line {line} of known_hosts revokes"
            ));
        }
        if self.line_of(Role::HostKey, key).is_some() {
            return Ok(());
        }
        if let Some(certificate) = certificate {
            return self
                .check(certificate, now)
                .map_err(|fault| format!("{offer} with a certificate that {fault}"));
        }
        Err(match self.keys_in(Role::HostKey).next() {
            Some((line, known)) => format!(
                "{offer}, but line {line} of known_hosts has {}. If the host's key was really changed, \
                 update known_hosts in the SSH Secret",
                describe(known)
            ),
            None if self.has_authority() => {
                format!("{offer} without a certificate, and known_hosts has only an authority for it")
            }
            None => format!(
                "{offer}, and known_hosts has no entry for it{}. Check the fingerprint, then add the key to \
                 known_hosts in the SSH Secret",
                self.skipped_note
            ),
        })
    }

    fn check(&self, certificate: &Certificate, now: u64) -> Result<(), String> {
        let authority = certificate.signature_key();
        let principals = certificate.valid_principals();
        // One without principals is for any host that the authority's line covers.
        let is_named = principals.is_empty()
            || principals.iter().any(|principal| fits(&canonical(principal), &self.address));
        if self.line_of(Role::Authority, authority).is_none() {
            Err(format!("is signed by {}, which known_hosts does not trust for it", describe(authority)))
        } else if certificate.signature().algorithm() == (Algorithm::Rsa { hash: None }) {
            Err("is signed with SHA-1".into())
        } else if certificate.verify_signature().is_err() {
            Err("has a false signature".into())
        } else if !certificate.cert_type().is_host() {
            Err("is for a user, not a host".into())
        } else if !is_named {
            Err(format!("does not name {} among its principals {principals:?}", self.address))
        } else if let Some(option) = certificate.critical_options().keys().next() {
            Err(format!("has the unknown critical option {option:?}"))
        } else {
            check_validity(certificate, now)
        }
    }

    fn keys_in(&self, wanted: Role) -> impl Iterator<Item = (usize, &KeyData)> {
        self.keys.iter().filter(move |(role, ..)| *role == wanted).map(|(_, line, key)| (*line, key))
    }

    fn line_of(&self, role: Role, wanted: &KeyData) -> Option<usize> {
        self.keys_in(role).find(|(_, key)| *key == wanted).map(|(line, _)| line)
    }
}

pub fn check_validity(certificate: &Certificate, now: u64) -> Result<(), String> {
    let date = |seconds: u64| {
        let time =
            i64::try_from(seconds).ok().and_then(|seconds| chrono::DateTime::from_timestamp(seconds, 0));
        time.map_or_else(|| "the far future".into(), |time| time.to_string())
    };
    if now < certificate.valid_after() {
        Err(format!("is not valid until {}", date(certificate.valid_after())))
    } else if now >= certificate.valid_before() {
        Err(format!("expired at {}", date(certificate.valid_before())))
    } else {
        Ok(())
    }
}

pub fn describe(key: &KeyData) -> String {
    format!("{} {}", key.algorithm(), key.fingerprint(HashAlg::Sha256))
}

fn is_rsa(algorithm: &Algorithm) -> bool {
    matches!(algorithm, Algorithm::Rsa { .. })
}
