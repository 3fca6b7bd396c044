//! Leader election on a Lease. It saves work and is not fencing: every promise holds with two leaders.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;
use kube::{Api, Client};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::writing;

const LEASE_SECONDS: u16 = 15;
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);

pub struct Election {
    api: Api<Lease>,
    name: String,
    identity: String,
    /// The version last seen, and when. Expiry is judged from that, so clocks need not agree.
    seen: Option<(Option<String>, Instant)>,
    renewed_at: Instant,
}

impl Election {
    /// The Lease is in the controller's own namespace.
    pub fn new(client: Client, name: String, identity: String) -> Self {
        Self { api: Api::default_namespaced(client), name, identity, seen: None, renewed_at: Instant::now() }
    }

    /// Returns once this process leads. Calls `on_standby` whenever it finds that another does.
    pub async fn acquire(&mut self, on_standby: impl Fn()) {
        loop {
            match timeout(RENEW_DEADLINE, self.claim()).await {
                Ok(Ok(true)) => return,
                Ok(Ok(false)) => on_standby(),
                Ok(Err(error)) => {
                    tracing::warn!(lease = self.name, %error, "the Lease cannot be read or written")
                }
                Err(_) => tracing::warn!(lease = self.name, "the API server did not answer"),
            }
            sleep(RETRY).await;
        }
    }

    /// Returns once this process no longer leads, or cannot know that it does.
    pub async fn hold(&mut self) {
        loop {
            sleep(RETRY).await;
            let deadline = self.renewed_at + RENEW_DEADLINE;
            if Instant::now() >= deadline {
                return;
            }
            match timeout_at(deadline, self.claim()).await {
                Ok(Ok(true)) => {}
                Ok(Err(error)) => tracing::warn!(lease = self.name, %error, "the Lease was not renewed"),
                Ok(Ok(false)) | Err(_) => return,
            }
        }
    }

    /// Lets a successor take over at once. If that fails, the Lease expires.
    pub async fn resign(&self) {
        let release = async {
            let mut lease = self.api.get(&self.name).await?;
            if let Some(spec) =
                lease.spec.as_mut().filter(|spec| spec.holder_identity.as_ref() == Some(&self.identity))
            {
                spec.holder_identity = None;
                self.api.replace(&self.name, &writing(), &lease).await?;
            }
            kube::Result::<()>::Ok(())
        };
        if !matches!(timeout(RETRY, release).await, Ok(Ok(()))) {
            tracing::warn!(lease = self.name, "the Lease was not given up, and will expire");
        }
    }

    /// Takes or renews the Lease, by compare-and-swap. False if another holds it.
    async fn claim(&mut self) -> kube::Result<bool> {
        let started = Instant::now();
        let found = self.api.get_opt(&self.name).await?;
        if found.as_ref().is_some_and(|lease| self.is_held_by_another(lease)) {
            return Ok(false);
        }
        let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
        let mut lease = found.clone().unwrap_or(Lease { metadata, spec: None });
        self.sign(lease.spec.get_or_insert_default());
        let written = match found {
            Some(_) => self.api.replace(&self.name, &writing(), &lease).await,
            None => self.api.create(&writing(), &lease).await,
        };
        written.map(|_| self.renewed_at = started).map(|()| true)
    }

    fn is_held_by_another(&mut self, lease: &Lease) -> bool {
        let version = &lease.metadata.resource_version;
        let unchanged = self.seen.take().filter(|(seen, _)| seen == version);
        let since = unchanged.map_or_else(Instant::now, |(_, since)| since);
        self.seen = Some((version.clone(), since));
        let Some(spec) = &lease.spec else { return false };
        let seconds =
            spec.lease_duration_seconds.map_or(LEASE_SECONDS.into(), |seconds| seconds.unsigned_abs().into());
        spec.holder_identity.as_ref().is_some_and(|holder| !holder.is_empty() && *holder != self.identity)
            && since.elapsed() < Duration::from_secs(seconds)
    }

    fn sign(&self, spec: &mut LeaseSpec) {
        let now = Some(MicroTime(Timestamp::now()));
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        (spec.renew_time, spec.lease_duration_seconds) = (now, Some(LEASE_SECONDS.into()));
    }
}
