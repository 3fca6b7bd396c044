//! What probes and actions need to reach a fleet: the seams, the fleet, and its Secrets as last read.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1 as core;

use crate::api::{Endpoint, KeyRef};
use crate::clock::Clock;
use crate::host::nodes::Nodes;
use crate::host::{Credentials, HttpRequest, Login, Machine, Sensitive, Tls, Transport};
use crate::plan::{Fleet, HttpCall, SecretNeed, Usage, Within};

pub struct Reach {
    pub transport: Arc<dyn Transport>,
    pub nodes: Arc<dyn Nodes>,
    pub clock: Arc<dyn Clock>,
    pub fleet: Arc<Fleet>,
    pub secrets: Secrets,
}

/// By name.
#[derive(Clone, Default)]
pub struct Secrets(pub BTreeMap<String, Arc<Secret>>);

// No `Debug`, so that it cannot reach a log.
pub struct Secret {
    pub uid: String,
    pub version: String,
    pub data: BTreeMap<String, Vec<u8>>,
    /// Made once, since `known_hosts` grows with the fleet and every request under way holds it.
    credentials: OnceLock<Arc<Credentials>>,
}

impl Secret {
    pub fn new(uid: String, version: String, data: BTreeMap<String, Vec<u8>>) -> Self {
        Self { uid, version, data, credentials: OnceLock::new() }
    }
}

impl From<core::Secret> for Secret {
    fn from(core::Secret { data, metadata, .. }: core::Secret) -> Self {
        let data = data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect();
        Self::new(metadata.uid.unwrap_or_default(), metadata.resource_version.unwrap_or_default(), data)
    }
}

impl Reach {
    pub fn machine(&self, endpoint: &Endpoint, subject: Option<&str>) -> Result<Machine, String> {
        let ssh = self.fleet.require_ssh()?;
        let jump = ssh.jump.as_ref().map(|jump| Login {
            address: jump.address.clone(),
            port: jump.port,
            user: jump.user.as_ref().unwrap_or(&ssh.user).clone(),
        });
        Ok(Machine {
            login: endpoint.clone(),
            jump,
            sudo: ssh.sudo,
            state_dir: self.fleet.spec.state_dir.clone(),
            subject: subject.map(String::from),
            fleet: Some(self.fleet.clone()),
            credentials: self.secrets.credentials(&ssh.secret_ref.name)?,
        })
    }

    pub fn connect_ahead(&self, endpoints: &[Endpoint]) {
        let machines = endpoints.iter().filter_map(|endpoint| self.machine(endpoint, None).ok());
        self.transport.connect_ahead(machines.collect());
    }

    pub fn http_request(&self, call: &HttpCall) -> Result<HttpRequest, String> {
        let authorization = call.auth_secret.as_ref().map(|name| self.secrets.authorization(name));
        Ok(HttpRequest {
            method: call.method.clone(),
            url: call.url.clone(),
            headers: call.headers.clone(),
            body: call.body.clone(),
            authorization: authorization.transpose()?,
            tls: call.tls_secret.as_ref().map(|name| self.secrets.tls(name).map(Arc::new)).transpose()?,
        })
    }
}

impl Secrets {
    /// Says why a Secret is not fit for its use.
    pub async fn vet(&self, need: &SecretNeed, transport: &dyn Transport) -> Result<(), String> {
        let name = &need.name;
        match &need.usage {
            Usage::Ssh => transport
                .check_credentials(&*self.credentials(name)?)
                .await
                .within(format!("Secret {name:?}")),
            Usage::Auth => self.authorization(name).map(drop),
            Usage::Tls => self.tls(name).map(drop),
            Usage::Key(key) => self.required(name, key).map(drop),
            Usage::File(key) => self.bytes(name, key).map(drop),
        }
    }

    /// Swaps each for its earlier copy if that is the same, so that the tasks of many passes hold one between them.
    pub fn sharing_with(mut self, earlier: &Self) -> Self {
        for (name, secret) in &mut self.0 {
            let is_same = |old: &&Arc<Secret>| old.version == secret.version && old.data == secret.data;
            if let Some(old) = earlier.0.get(name).filter(is_same) {
                *secret = old.clone();
            }
        }
        self
    }

    pub fn value(&self, key: &KeyRef) -> Result<Sensitive, String> {
        self.required(&key.name, &key.key).map(Sensitive)
    }

    pub fn bytes(&self, name: &str, key: &str) -> Result<&[u8], String> {
        let bytes = self.0.get(name).and_then(|secret| secret.data.get(key));
        bytes.map(Vec::as_slice).ok_or_else(|| format!("Secret {name:?} has no key {key:?}"))
    }

    fn credentials(&self, name: &str) -> Result<Arc<Credentials>, String> {
        let secret = self.0.get(name).ok_or_else(|| format!("Secret {name:?} has not been read"))?;
        if let Some(made) = secret.credentials.get() {
            return Ok(made.clone());
        }
        let made = Credentials {
            private_key: Sensitive(self.required_file(name, "ssh-privatekey")?),
            known_hosts: self.required_file(name, "known_hosts")?,
            certificate: self.file(name, "ssh-certificate"),
            passphrase: self.line(name, "passphrase")?.map(Sensitive),
        };
        Ok(secret.credentials.get_or_init(|| Arc::new(made)).clone())
    }

    fn authorization(&self, name: &str) -> Result<Sensitive, String> {
        match (self.line(name, "token")?, self.line(name, "username")?, self.line(name, "password")?) {
            (Some(token), ..) => Ok(Sensitive(format!("Bearer {token}"))),
            (None, Some(user), Some(password)) => Ok(Sensitive(basic(&user, &password))),
            (None, ..) => Err(format!("Secret {name:?} needs the key token, or username and password")),
        }
    }

    fn tls(&self, name: &str) -> Result<Tls, String> {
        match (self.file(name, "ca.crt"), self.file(name, "tls.crt")) {
            (None, None) => Err(format!("Secret {name:?} needs the key ca.crt, or tls.crt and tls.key")),
            (ca, None) => Ok(Tls { ca, identity: None }),
            (ca, Some(chain)) => {
                Ok(Tls { ca, identity: Some((chain, Sensitive(self.required_file(name, "tls.key")?))) })
            }
        }
    }

    fn file(&self, name: &str, key: &str) -> Option<String> {
        self.required_file(name, key).ok()
    }

    /// Keys and certificates are ASCII, but the comments around them may be in any encoding.
    fn required_file(&self, name: &str, key: &str) -> Result<String, String> {
        Ok(encoding_rs::UTF_8.decode(self.bytes(name, key)?).0.into_owned())
    }

    /// Without the byte order mark and the line ending that `echo` and editors add.
    fn line(&self, name: &str, key: &str) -> Result<Option<String>, String> {
        let bare =
            |text: String| text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned();
        self.bytes(name, key).is_ok().then(|| self.required(name, key).map(bare)).transpose()
    }

    fn required(&self, name: &str, key: &str) -> Result<String, String> {
        match std::str::from_utf8(self.bytes(name, key)?) {
            Ok(text) if !text.contains('\0') => Ok(text.into()),
            Ok(_) | Err(_) => Err(format!("the key {key:?} of Secret {name:?} is not text")),
        }
    }
}

/// The value of an `Authorization` header.
pub fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(known_hosts: &str) -> Secrets {
        let data = [("ssh-privatekey".into(), "key".into()), ("known_hosts".into(), known_hosts.into())];
        Secrets([("ssh".into(), Arc::new(Secret::new("a".into(), "1".into(), data.into())))].into())
    }

    #[test]
    fn passes_share_one_copy_of_the_credentials_until_they_change() {
        let first = read("old");
        let held = first.credentials("ssh").unwrap();
        assert!(Arc::ptr_eq(&held, &read("old").sharing_with(&first).credentials("ssh").unwrap()));
        assert_eq!(read("new").sharing_with(&first).credentials("ssh").unwrap().known_hosts, "new");
    }
}
