//! A kubeconfig's user, and the credentials that it yields. Nothing here has `Debug`, so none can reach a log.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, TimeDelta, Utc};
use kube::config::{AuthInfo, Cluster};
use serde::Deserialize;

use super::Failure;
use super::exec::Plugin;
use super::oidc::Oidc;
use crate::reach::basic;

/// Tokens and certificates in files are replaced while a controller runs.
const REREAD: TimeDelta = TimeDelta::seconds(60);

#[derive(Clone, Default)]
pub struct Credentials {
    pub authorization: Option<String>,
    pub identity: Option<Identity>,
    /// Without one, they last until the server refuses them.
    pub renew_at: Option<DateTime<Utc>>,
}

/// A client certificate and its key, in PEM.
#[derive(Clone, PartialEq)]
pub struct Identity {
    pub chain: Vec<u8>,
    pub key: Vec<u8>,
}

#[derive(Default)]
pub struct Login {
    written: Written,
    last_read: Option<Credentials>,
    plugin: Option<Plugin>,
    oidc: Option<Oidc>,
}

/// What the kubeconfig itself gives, or names a file for.
#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Written {
    token: Option<String>,
    #[serde(rename = "tokenFile")]
    token_file: Option<String>,
    username: Option<String>,
    password: Option<String>,
    client_certificate: Option<String>,
    client_certificate_data: Option<String>,
    client_key: Option<String>,
    client_key_data: Option<String>,
}

impl Login {
    /// `file` is the kubeconfig that has the user.
    pub fn of_user(user: &AuthInfo, name: &str, file: &Path, cluster: &Cluster) -> Result<Self, Failure> {
        let oidc = user.auth_provider.as_ref().map(|provider| match provider.name.as_str() {
            "oidc" => Ok(Oidc::new(provider.config.clone(), name, file)),
            other => {
                Err(format!("user {name:?} has the auth-provider {other:?}, which needs an exec plugin"))
            }
        });
        Ok(Self {
            written: serde_json::from_value(serde_json::to_value(user)?)?,
            last_read: None,
            plugin: user.exec.as_ref().map(|exec| Plugin::new(exec, cluster)).transpose()?,
            oidc: oidc.transpose()?,
        })
    }

    pub fn of_token_file(token_file: Option<String>) -> Self {
        Self { written: Written { token_file, ..Written::default() }, ..Self::default() }
    }

    pub async fn credentials(&mut self) -> Result<Credentials, Failure> {
        // A file may be gone for a moment while it is replaced.
        let read = self.written.read().or_else(|error| self.last_read.clone().ok_or(error))?;
        let read = Credentials { renew_at: Some(Utc::now() + REREAD), ..self.last_read.insert(read).clone() };
        match (&self.plugin, &mut self.oidc) {
            _ if read.authorization.is_some() => Ok(read),
            (Some(plugin), _) if read.identity.is_none() => plugin.run().await,
            (_, Some(oidc)) => Ok(Credentials { identity: read.identity, ..oidc.credentials().await? }),
            (_, None) => Ok(read),
        }
    }
}

impl Written {
    fn read(&self) -> Result<Credentials, String> {
        let token = match (inline_or_file(&None, &self.token_file), &self.token) {
            (Ok(Some(bytes)), _) => Some(String::from_utf8_lossy(&bytes).into_owned()),
            (Err(why), None) => return Err(why),
            (_, token) => token.clone(),
        };
        let account = || Some(basic(self.username.as_ref()?, self.password.as_deref().unwrap_or_default()));
        let mut identity = None;
        if let Some(chain) = inline_or_file(&self.client_certificate_data, &self.client_certificate)? {
            let key = inline_or_file(&self.client_key_data, &self.client_key)?;
            let key = key.ok_or("the user has a client-certificate, but no client-key")?;
            identity = Some(Identity { chain, key });
        }
        let authorization = token.as_deref().map(bearer).or_else(account);
        Ok(Credentials { authorization, identity, renew_at: None })
    }
}

pub fn bearer(token: &str) -> String {
    format!("Bearer {}", token.trim())
}

/// A field that a kubeconfig may give in base64, or as the name of a file.
pub fn inline_or_file(base64: &Option<String>, file: &Option<String>) -> Result<Option<Vec<u8>>, String> {
    match (base64, file) {
        (Some(text), _) => (BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).map(Some))
            .map_err(|_| "a field that ends in -data is not base64".into()),
        (None, Some(path)) => std::fs::read(path).map(Some).map_err(|error| format!("{path}: {error}")),
        (None, None) => Ok(None),
    }
}
