//! From a stream to a login: the key exchange, the host's key and ours.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use itertools::Itertools;
use russh::client::{self, AuthResult, Config, DisconnectReason, Handle, Session};
use russh::keys::{Certificate, HashAlg, PrivateKeyWithHashAlg, PublicKeyBase64, PublicKeyOrCertificate};
use russh::{MethodKind, MethodSet, Names};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;

use super::algorithms::{self, mismatch};
use super::keyring::Keyring;
use super::known_hosts::{Trust, check_validity, describe};
use crate::host::tcp::endpoint;
use crate::host::{HostError, Login};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);
/// The third interval in a row without a word from the host ends the connection.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(5);

/// What a login is tried with.
#[derive(Clone, Copy, PartialEq)]
pub enum Proof {
    CertificateThenKey,
    Key,
}

pub struct LoggedIn {
    pub handle: Handle<Verifier>,
    pub is_dropbear: bool,
    /// In base64. Of a certificate, the key that it certifies.
    pub host_key: String,
}

pub struct Setback {
    pub error: HostError,
    pub remedy: Option<Remedy>,
}

pub enum Remedy {
    /// The host hung up on the certificate, as `MaxAuthTries 1` makes it.
    KeyAlone,
    /// The host hung up without a word, as it does on some callers while `MaxStartups` others are logging in.
    Pause,
}

impl From<HostError> for Setback {
    fn from(error: HostError) -> Self {
        Self { error, remedy: None }
    }
}

pub async fn shake_hands(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    login: &Login,
    keyring: &Keyring,
    proof: Proof,
) -> Result<LoggedIn, Setback> {
    let place = endpoint(&login.address, login.port);
    let trust = keyring.known_hosts.trust_for(&login.address, login.port);
    let certificate = keyring.certificate.as_ref().filter(|_| proof == Proof::CertificateThenKey);
    let handshake = async {
        let (config, is_dropbear) = (Arc::new(config(&trust)), Arc::<AtomicBool>::default());
        let host_key = Arc::<OnceLock<String>>::default();
        let verifier = Verifier { trust, host_key: host_key.clone(), is_dropbear: is_dropbear.clone() };
        let mut handle = client::connect_stream(config, stream, verifier).await?;
        log_in(&mut handle, login, keyring, certificate).await?;
        let host_key = host_key.get().cloned().unwrap_or_default();
        Ok(LoggedIn { handle, host_key, is_dropbear: is_dropbear.load(Ordering::Relaxed) })
    };
    let denied = |why: &str| Setback::from(HostError::Denied(format!("{place} {why}")));
    let refused = |why: &str| {
        denied(&format!("refused the login of {:?} with {}{why}", login.user, offer(keyring, certificate)))
    };
    let failed = |why: &dyn std::fmt::Display| {
        Setback::from(HostError::Unreachable(format!("the SSH handshake with {place} failed: {why}")))
    };
    let late = |_| {
        HostError::Unreachable(format!(
            "{place} did not finish the SSH handshake within {HANDSHAKE_TIMEOUT:?}"
        ))
    };
    timeout(HANDSHAKE_TIMEOUT, handshake).await.map_err(late)?.map_err(|failure| match failure {
        Failure::HostKey(reason) => HostError::HostKey(reason).into(),
        Failure::WantsSha1 => refused(": it takes RSA only as ssh-rsa (too weak). Use another type of key"),
        Failure::Refused { wants, is_partial } => refused(&wanted(&wants, is_partial)),
        Failure::Dismissed(words) if words.contains("authentication failures") => {
            Setback { remedy: certificate.map(|_| Remedy::KeyAlone), ..refused("") }
        }
        Failure::Dismissed(words) => failed(&format_args!("it said {words:?}")),
        Failure::Ssh(russh::Error::NoCommonAlgo { kind, ours, theirs }) => {
            denied(&mismatch(&kind, &ours, &theirs))
        }
        Failure::Ssh(russh::Error::NoAuthMethod) => refused(": it takes no keys"),
        Failure::Ssh(russh::Error::SshEncoding(russh::keys::ssh_encoding::Error::CharacterEncoding)) => {
            denied("sends text that is not UTF-8: convert sshd's Banner file")
        }
        Failure::Ssh(error @ (russh::Error::Disconnect | russh::Error::IO(_))) => {
            Setback { remedy: Some(Remedy::Pause), ..failed(&error) }
        }
        Failure::Ssh(error) => failed(&error),
    })
}

fn config(trust: &Trust) -> Config {
    // A host with several keys must show one that known_hosts has. The other kinds stay on the list, so that
    // a stranger gets far enough to have its fingerprint reported.
    let mut keys = algorithms::host_keys();
    keys.sort_by_key(|algorithm| !trust.has_key_for(algorithm));
    // A host may show nothing but certificates. One for a known key is as good as that key.
    let mut certified = keys.clone();
    certified.retain(|algorithm| trust.has_authority() || trust.has_key_for(algorithm));
    Config {
        keepalive_interval: Some(KEEPALIVE_INTERVAL),
        keepalive_max: 2,
        // Ends the library's own task where keepalives do not: in a handshake, or stuck in a write.
        inactivity_timeout: Some(HANDSHAKE_TIMEOUT + Duration::from_secs(1)),
        ..algorithms::offering(keys, certified)
    }
}

async fn log_in(
    handle: &mut Handle<Verifier>,
    login: &Login,
    keyring: &Keyring,
    certificate: Option<&Certificate>,
) -> Result<(), Failure> {
    let is_rsa = keyring.key.public_key().key_data().is_rsa();
    let hash = if is_rsa { handle.best_supported_rsa_hash().await? } else { None };
    if hash == Some(None) {
        return Err(Failure::WantsSha1);
    }
    let key = PrivateKeyWithHashAlg::new(keyring.key.clone(), hash.flatten().or(Some(HashAlg::Sha256)));
    if let Some(certificate) = certificate {
        let result = handle.authenticate_openssh_cert(&login.user, key.clone(), certificate.clone()).await?;
        match verdict(handle, result).await {
            Err(Failure::Refused { is_partial: false, .. }) => {}
            verdict => return verdict,
        }
    }
    let result = handle.authenticate_publickey(&login.user, key).await?;
    verdict(handle, result).await
}

async fn verdict(handle: &mut Handle<Verifier>, result: AuthResult) -> Result<(), Failure> {
    match result {
        AuthResult::Success => Ok(()),
        // This is how the library reports a connection that ended. Its task knows why.
        AuthResult::Failure { remaining_methods, .. } if remaining_methods.is_empty() => {
            Err(handle.await.err().unwrap_or(Failure::Ssh(russh::Error::HUP)))
        }
        AuthResult::Failure { remaining_methods, partial_success } => {
            Err(Failure::Refused { wants: remaining_methods, is_partial: partial_success })
        }
    }
}

fn offer(keyring: &Keyring, certificate: Option<&Certificate>) -> String {
    let key = format!("the key {}", describe(keyring.key.public_key().key_data()));
    let Some(certificate) = certificate else { return key };
    match check_validity(certificate, unix_time()) {
        Ok(()) => format!("{key} and its certificate for {:?}", certificate.valid_principals()),
        Err(fault) => format!("{key} and its certificate, which {fault}"),
    }
}

fn wanted(methods: &MethodSet, is_partial: bool) -> String {
    let names = methods.iter().map(String::from).join(" or ");
    if is_partial {
        format!(": it takes the key, but its AuthenticationMethods ask for {names} as well")
    } else if methods.contains(&MethodKind::PublicKey) {
        String::new()
    } else {
        format!(": it takes only {names}")
    }
}

fn unix_time() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

pub struct Verifier {
    trust: Trust,
    host_key: Arc<OnceLock<String>>,
    is_dropbear: Arc<AtomicBool>,
}

#[derive(Debug)]
pub enum Failure {
    HostKey(String),
    WantsSha1,
    Refused {
        wants: MethodSet,
        is_partial: bool,
    },
    /// The host ended the connection with these words.
    Dismissed(String),
    Ssh(russh::Error),
}

impl From<russh::Error> for Failure {
    fn from(error: russh::Error) -> Self {
        Self::Ssh(error)
    }
}

impl client::Handler for Verifier {
    type Error = Failure;

    async fn check_server_key(&mut self, offered: &PublicKeyOrCertificate) -> Result<bool, Failure> {
        self.host_key.get_or_init(|| offered.public_key().public_key_base64());
        self.trust.verify(offered, unix_time()).map(|()| true).map_err(Failure::HostKey)
    }

    async fn kex_done(&mut self, _: Option<&[u8]>, _: &Names, session: &mut Session) -> Result<(), Failure> {
        self.is_dropbear.store(session.remote_sshid().starts_with(b"SSH-2.0-dropbear"), Ordering::Relaxed);
        Ok(())
    }

    async fn disconnected(&mut self, reason: DisconnectReason<Failure>) -> Result<(), Failure> {
        Err(match reason {
            DisconnectReason::ReceivedDisconnect(goodbye) => Failure::Dismissed(goodbye.message),
            DisconnectReason::Error(failure) => failure,
        })
    }
}
