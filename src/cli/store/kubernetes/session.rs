//! A client that stays logged in.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use chrono::Utc;
use http::header::AUTHORIZATION;
use http::{HeaderValue, Request, Response, StatusCode};
use kube::client::{Body, ConfigExt};
use kube::{Client, Config};
use tokio::sync::Mutex;
use tower::ServiceBuilder;

use super::login::{Credentials, Login};
use super::{Failure, wire};

struct Keeper {
    config: Config,
    login: Login,
    session: Option<Arc<Session>>,
}

struct Session {
    credentials: Credentials,
    wire: Client,
    was_refused: AtomicBool,
}

/// It logs in before it returns, so that a plugin that asks a person has all the time that it needs.
pub async fn client(config: Config, login: Login) -> Result<Client, Failure> {
    let layers = ServiceBuilder::new().layer(config.base_uri_layer()).layer(config.extra_headers_layer()?);
    let namespace = config.default_namespace.clone();
    let mut keeper = Keeper { config, login, session: None };
    keeper.renew().await?;
    let keeper = Arc::new(Mutex::new(keeper));
    Ok(Client::new(layers.service_fn(move |request| send(keeper.clone(), request)), namespace))
}

async fn send(keeper: Arc<Mutex<Keeper>>, mut request: Request<Body>) -> Result<Response<Body>, Failure> {
    let mut keeper = keeper.lock_owned().await;
    let session = match keeper.session.clone().filter(|session| session.is_good()) {
        Some(session) => {
            drop(keeper);
            session
        }
        // A request that gives up must not lose the answer to a refresh token that has been spent.
        None => tokio::spawn(async move { keeper.renew().await }).await??,
    };
    if let Some(authorization) = &session.credentials.authorization {
        let mut value = HeaderValue::try_from(authorization).or(Err("the token is not one line of text"))?;
        value.set_sensitive(true);
        request.headers_mut().insert(AUTHORIZATION, value);
    }
    let response = session.wire.send(request).await?;
    session.was_refused.fetch_or(response.status() == StatusCode::UNAUTHORIZED, Ordering::Relaxed);
    Ok(response)
}

impl Keeper {
    async fn renew(&mut self) -> Result<Arc<Session>, Failure> {
        let credentials = self.login.credentials().await?;
        // A connection keeps the certificate that it was opened with.
        let wire = match &self.session {
            Some(old) if old.credentials.identity == credentials.identity => old.wire.clone(),
            _ => wire::open(&self.config, credentials.identity.as_ref())?,
        };
        let session = Session { credentials, wire, was_refused: AtomicBool::new(false) };
        Ok(self.session.insert(Arc::new(session)).clone())
    }
}

impl Session {
    fn is_good(&self) -> bool {
        !self.was_refused.load(Ordering::Relaxed)
            && self.credentials.renew_at.is_none_or(|time| Utc::now() < time)
    }
}
