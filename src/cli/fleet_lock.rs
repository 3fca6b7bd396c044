//! The FleetLock protocol, by which Fedora CoreOS and Flatcar ask whether they may reboot. A lock is a hold.
//!
//! The protocol has no authentication, so a client is the host whose address it connects from.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{ConnectInfo, DefaultBodyLimit, Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use futures::StreamExt;
use serde::Deserialize;
use serde_json::json;

use super::hand_over::{Taken, give_back, take, withdraw};
use super::store::Objects;
use super::{Failure, live_fleet};
use crate::api::{HostFleet, Lifecycle, RollingOperation};
use crate::plan::{Fleet, Host, digest, head};

/// A client asks again, and then finds its hold under way.
const PATIENCE: Duration = Duration::from_secs(20);
const CONCURRENT_LOOKUPS: usize = 32;

pub struct Server {
    /// In the namespace that a URL without one means.
    pub objects: Objects,
    /// `None` is all of them.
    pub namespaces: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Request {
    client_params: Client,
}

#[derive(Deserialize)]
struct Client {
    id: String,
    /// The HostFleet.
    group: String,
}

#[derive(Deserialize)]
struct Route {
    namespace: Option<String>,
    verb: String,
}

/// With the protocol's `kind` and `value`.
struct Refusal(StatusCode, &'static str, String);

pub fn endpoints(server: Server) -> Router {
    let routes =
        Router::new().route("/v1/{verb}", post(answer)).route("/{namespace}/v1/{verb}", post(answer));
    routes.layer(DefaultBodyLimit::max(4096)).with_state(Arc::new(server))
}

async fn answer(
    State(server): State<Arc<Server>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Path(Route { namespace, verb }): Path<Route>,
    headers: HeaderMap,
    body: String,
) -> Result<(), Refusal> {
    let bad = |why: &str| Refusal(StatusCode::BAD_REQUEST, "bad_request", why.into());
    if headers.get("fleet-lock-protocol").is_none_or(|value| value != "true") {
        return Err(bad("it lacks the header fleet-lock-protocol: true"));
    }
    let client =
        serde_json::from_str::<Request>(&body).map_err(|error| bad(&error.to_string()))?.client_params;
    let namespace = namespace.unwrap_or_else(|| server.objects.namespace.clone());
    let is_name =
        |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    if client.id.is_empty() || !is_name(&client.group) || !is_name(&namespace) {
        return Err(bad("it needs an id, and a HostFleet's name as its group"));
    }
    let objects = server.objects.within(&namespace);
    let is_served = server.namespaces.as_ref().is_none_or(|served| served.contains(&namespace));
    let fleet = if is_served { objects.find::<HostFleet>(&client.group).await? } else { None };
    let lock =
        Lock { host: identify(&objects, fleet, &client, peer.ip().to_canonical()).await?, objects, client };
    match verb.as_str() {
        // It goes on if the client hangs up, so that a refusal is always cleared away.
        "pre-reboot" => match tokio::time::timeout(PATIENCE, tokio::spawn(lock.take())).await {
            Ok(Ok(taken)) => taken,
            Ok(Err(_)) | Err(_) => Err(locked_out("the fleet is still being asked".into())),
        },
        "steady-state" => Ok(lock.give_back().await?),
        _ => Err(Refusal(
            StatusCode::NOT_FOUND,
            "bad_request",
            "it is neither pre-reboot nor steady-state".into(),
        )),
    }
}

/// A stranger is told nothing of which fleets exist.
async fn identify(
    objects: &Objects,
    fleet: Option<HostFleet>,
    client: &Client,
    peer: IpAddr,
) -> Result<String, Refusal> {
    let stranger = |why: String| Refusal(StatusCode::FORBIDDEN, "unknown_client", why);
    let unknown =
        || stranger(format!("{peer} is not the address of one host of the fleet {:?}", client.group));
    let object = fleet.ok_or_else(unknown)?;
    let fleet = live_fleet::validated(&object, &live_fleet::nodes(objects, &object).await?)?;
    let [host] = hosts_at(&fleet, peer).await[..] else { return Err(unknown()) };
    if fleet.inventory.get(&client.id).is_some_and(|named| named.name != host.name) {
        return Err(stranger(format!("{peer} is {}, and cannot speak for {}", host.name, client.id)));
    }
    Ok(host.name.clone())
}

async fn hosts_at(fleet: &Fleet, peer: IpAddr) -> Vec<&Host> {
    let hosts = fleet.inventory.hosts();
    let at_peer = |at: usize| async move {
        let mut found = tokio::net::lookup_host((hosts[at].endpoint.address.as_str(), 0)).await.ok()?;
        found.any(|address| address.ip().to_canonical() == peer).then_some(&hosts[at])
    };
    let found = futures::stream::iter(0..hosts.len()).map(at_peer).buffer_unordered(CONCURRENT_LOOKUPS);
    found.collect::<Vec<_>>().await.into_iter().flatten().collect()
}

struct Lock {
    objects: Objects,
    client: Client,
    host: String,
}

impl Lock {
    /// One for each host, so that every replica and every repeat means the same hold.
    fn name(&self) -> String {
        format!("fleetlock-{}", digest(format!("{} {}", self.client.group, self.host).as_bytes(), 12))
    }

    /// With the id, so that two clients behind one address never share a lock.
    fn reason(&self) -> String {
        format!("it reboots itself, as FleetLock client {}", head(&self.client.id, 128))
    }

    fn is_ours(&self, operation: &RollingOperation) -> bool {
        operation.spec.hold.as_ref().is_some_and(|hold| hold.reason == self.reason())
    }

    async fn take(self) -> Result<(), Refusal> {
        let operation = match self.objects.find::<RollingOperation>(&self.name()).await? {
            Some(old) if old.is_finished() || old.is_cancelled() => {
                self.objects.delete(&old).await?;
                self.objects.wait_for(&old, PATIENCE, |_| None::<()>).await;
                None
            }
            Some(old) if !self.is_ours(&old) || !old.spec.decisions.is_empty() => {
                return Err(locked_out(format!("an earlier lock on {} has yet to end", self.host)));
            }
            found => found,
        };
        let spec =
            json!({"fleet": self.client.group, "hosts": [self.host], "hold": {"reason": self.reason()}});
        let operation = match operation {
            Some(operation) => operation,
            None => self.objects.apply(&self.name(), spec).await?,
        };
        match take(&self.objects, operation, false).await? {
            Taken::Held(_) => Ok(()),
            Taken::Refused(why) | Taken::Halted(why) => Err(locked_out(why)),
        }
    }

    /// The hold then ends by itself, once the host passes its checks.
    async fn give_back(self) -> Result<(), Failure> {
        let found = self.objects.find::<RollingOperation>(&self.name()).await?;
        let Some(operation) = found.filter(|it| self.is_ours(it) && !it.is_finished()) else { return Ok(()) };
        if operation.spec.decisions.is_empty() && withdraw(&self.objects, &operation).await? {
            return Ok(());
        }
        if !operation.state().halts.is_empty() {
            give_back(&self.objects, operation.name(), std::slice::from_ref(&self.host), None).await?;
        }
        Ok(())
    }
}

fn locked_out(why: String) -> Refusal {
    Refusal(StatusCode::CONFLICT, "failed_lock", why)
}

/// The cause may name things that a client has no business knowing, so only the log has it.
impl From<Failure> for Refusal {
    fn from(error: Failure) -> Self {
        tracing::warn!(%error, "a FleetLock request failed");
        Self(StatusCode::INTERNAL_SERVER_ERROR, "internal_error", "see the controller's log".into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = json!({"kind": self.1, "value": self.2}).to_string();
        (self.0, [(header::CONTENT_TYPE, "application/json")], body).into_response()
    }
}
