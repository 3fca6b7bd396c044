//! The auth-provider `oidc`: an ID token, and a refresh token for the next.

use std::collections::HashMap;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use chrono::{DateTime, TimeDelta, Utc};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{Request, Uri};
use kube::Config;
use kube::config::Kubeconfig;
use serde_json::{Value, json};
use url::form_urlencoded;

use super::login::{Credentials, bearer, inline_or_file};
use super::{Failure, proxy, wire};
use crate::reach::basic;

const MARGIN: TimeDelta = TimeDelta::seconds(10);
const PATIENCE: Duration = Duration::from_secs(30);

type Settings = HashMap<String, String>;

pub struct Oidc {
    settings: Settings,
    /// As the file last had them.
    stored: Settings,
    user: String,
    file: PathBuf,
}

impl Oidc {
    pub fn new(settings: Settings, user: &str, file: &Path) -> Self {
        Self { stored: settings.clone(), settings, user: user.into(), file: file.into() }
    }

    pub async fn credentials(&mut self) -> Result<Credentials, Failure> {
        // kubectl may have spent the refresh token, or a person logged in again.
        if let Some(newer) = self.reread().filter(|read| *read != self.stored) {
            (self.stored, self.settings) = (newer.clone(), newer);
        }
        if self.renew_at().is_none_or(|time| time <= Utc::now()) {
            let refreshed = tokio::time::timeout(PATIENCE, self.refresh()).await;
            let refreshed = refreshed.unwrap_or_else(|_| Err("the issuer does not answer".into()));
            refreshed
                .map_err(|why| format!("the OIDC id-token has expired, and was not refreshed ({why})"))?;
            // An issuer may honour each refresh token once, so kubectl needs the new one too.
            if let Err(error) = self.store() {
                tracing::warn!(file = %self.file.display(), %error, "the new OIDC tokens were not saved");
            }
        }
        let authorization = Some(bearer(&self.required("id-token")?));
        Ok(Credentials { authorization, identity: None, renew_at: self.renew_at() })
    }

    fn setting(&self, name: &str) -> Option<String> {
        self.settings.get(name).filter(|value| !value.is_empty()).cloned()
    }

    fn required(&self, name: &str) -> Result<String, String> {
        self.setting(name).ok_or_else(|| format!("the auth-provider has no {name}"))
    }

    fn renew_at(&self) -> Option<DateTime<Utc>> {
        let claims = BASE64_URL_SAFE_NO_PAD.decode(self.setting("id-token")?.split('.').nth(1)?).ok()?;
        let seconds = serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()?;
        DateTime::from_timestamp(seconds as i64, 0)?.checked_sub_signed(MARGIN)
    }

    async fn refresh(&mut self) -> Result<(), Failure> {
        let (token, id) = (self.required("refresh-token")?, self.required("client-id")?);
        let secret = self.setting("client-secret").unwrap_or_default();
        let issuer = self.required("idp-issuer-url")?;
        let discovery = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        let described = self.ask(Request::get(discovery).body(Vec::new())?).await?;
        let endpoint = described["token_endpoint"].as_str().ok_or("the issuer names no token_endpoint")?;

        let post = || Request::post(endpoint).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let form = |more: &[(&str, &str)]| {
            let grant = [("grant_type", "refresh_token"), ("refresh_token", &token)];
            let fields = grant.iter().chain(more).filter(|(_, value)| !value.is_empty());
            form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish().into_bytes()
        };
        let escaped = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        // Some issuers want the client named in a header, and some in the form.
        let in_header =
            post().header(AUTHORIZATION, basic(&escaped(&id), &escaped(&secret))).body(form(&[]))?;
        let in_form = post().body(form(&[("client_id", &id), ("client_secret", &secret)]))?;
        let granted = match self.ask(in_header).await {
            Ok(granted) => granted,
            Err(_) => self.ask(in_form).await?,
        };

        let given = |field: &str| granted[field].as_str().filter(|token| !token.is_empty()).map(String::from);
        self.settings.extend(given("refresh_token").map(|token| ("refresh-token".into(), token)));
        self.settings.insert("id-token".into(), given("id_token").ok_or("the issuer gave no id_token")?);
        Ok(())
    }

    async fn ask(&self, request: Request<Vec<u8>>) -> Result<Value, Failure> {
        let response = self.client_for(request.uri())?.send(request.map(Into::into)).await?;
        let (status, body) = (response.status(), response.into_body().collect_bytes().await?);
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        match answer["error"].as_str() {
            Some(code) => Err(format!("the issuer says {code:?}").into()),
            None if status.is_success() => Ok(answer),
            None => Err(format!("the issuer says {status}").into()),
        }
    }

    fn client_for(&self, url: &Uri) -> Result<kube::Client, Failure> {
        let [inline, file] =
            ["idp-certificate-authority-data", "idp-certificate-authority"].map(|name| self.setting(name));
        let mut config = Config::new(url.clone());
        config.root_cert = inline_or_file(&inline, &file)?.as_deref().map(wire::authorities).transpose()?;
        if url.scheme_str() == Some("http") {
            // A machine may have no authorities at all, and none is needed here.
            config.root_cert.get_or_insert_default();
        }
        config.proxy_url = proxy::choose(None, url)?;
        wire::open(&config, None)
    }

    fn reread(&self) -> Option<Settings> {
        let mut users = Kubeconfig::read_from(&self.file).ok()?.auth_infos.into_iter();
        Some(users.find(|user| user.name == self.user)?.auth_info?.auth_provider?.config)
    }

    fn store(&mut self) -> Result<(), Failure> {
        let text = std::fs::read(&self.file)?;
        let mut whole: Value = serde_saphyr::from_slice(&text).or(Err("it is not YAML"))?;
        let mut users = whole.get_mut("users").and_then(Value::as_array_mut).into_iter().flatten();
        let user = users.find(|user| user["name"] == *self.user);
        let settings = user.and_then(|user| user.pointer_mut("/user/auth-provider/config"));
        *settings.ok_or("the user has gone from it")? = json!(self.settings);
        replace(&self.file, &serde_saphyr::to_string(&whole)?)?;
        self.stored = self.settings.clone();
        Ok(())
    }
}

/// In one step, and with the owner and mode that it has.
fn replace(file: &Path, text: &str) -> std::io::Result<()> {
    let file = file.canonicalize()?;
    let (old, draft) = (file.metadata()?, file.with_added_extension(std::process::id().to_string()));
    let mut new = std::fs::File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
    let mut write = || {
        new.write_all(text.as_bytes())?;
        std::os::unix::fs::fchown(&new, Some(old.uid()), Some(old.gid()))?;
        new.set_permissions(old.permissions())?;
        new.sync_all()?;
        std::fs::rename(&draft, &file)
    };
    write().inspect_err(|_| drop(std::fs::remove_file(&draft)))
}
