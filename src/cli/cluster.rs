//! The API server as a person meets it: each failure is one sentence with the way out.

use std::fmt::Debug;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use kube::api::{ListParams, Patch, PatchParams};
use kube::core::NamespaceResourceScope;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::words::did_you_mean;
use super::{Failure, Options};
use crate::api::drop_nulls;
use crate::plan::listed;

/// Flux takes back what kubectl's field managers have set, and leaves what others have.
const FIELD_MANAGER: &str = "rollgate-cli";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// A running operation's status changes often, and each change spoils an edit that is under way.
const EDIT_ATTEMPTS: usize = 50;

pub trait Object:
    Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned + Send + 'static
{
}

impl<K> Object for K where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + DeserializeOwned
        + Send
        + 'static
{
}

#[derive(Clone)]
pub struct Cluster {
    pub client: Client,
    pub namespace: String,
    server: String,
}

impl Cluster {
    pub async fn connect(options: &Options) -> Result<Self, Failure> {
        let (client, server) = options.connection.open().await?;
        let namespace = options.namespace.clone().unwrap_or_else(|| client.default_namespace().into());
        Ok(Self { client, namespace, server })
    }

    pub fn within(&self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self.clone() }
    }

    pub fn api<K: Object>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    pub async fn ask<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T, Failure> {
        match tokio::time::timeout(REQUEST_TIMEOUT, request).await {
            Ok(reply) => reply.map_err(|error| self.explain(&error).into()),
            Err(_) => Err(self.unreachable(&format!("no answer within {REQUEST_TIMEOUT:?}")).into()),
        }
    }

    pub async fn find<K: Object>(&self, name: &str) -> Result<Option<K>, Failure> {
        self.ask(async {
            match self.api::<K>().get(name).await {
                Err(kube::Error::Api(status)) if status.code == 404 && names_an_object(&status) => Ok(None),
                found => found.map(Some),
            }
        })
        .await
    }

    pub async fn get<K: Object>(&self, name: &str) -> Result<K, Failure> {
        if let Some(object) = self.find(name).await? {
            return Ok(object);
        }
        let others = self.ask(self.api::<K>().list_metadata(&ListParams::default().limit(500))).await;
        let others: Vec<_> = others.iter().flatten().map(ResourceExt::name_any).collect();
        let way_out =
            did_you_mean(name, others.iter().map(String::as_str)).unwrap_or_else(|| match others.len() {
                0 => "name another namespace with -n".into(),
                _ => format!("it has {}", listed(&others)),
            });
        Err(format!("namespace {:?} has no {} {name:?}; {way_out}", self.namespace, K::kind(&())).into())
    }

    /// Merges in what `change` makes of the object, provided that the object is still the one that it saw.
    pub async fn edit<K: Object>(
        &self,
        name: &str,
        mut change: impl FnMut(&K) -> Result<Value, Failure>,
    ) -> Result<K, Failure> {
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        for _ in 0..EDIT_ATTEMPTS {
            let object = self.get::<K>(name).await?;
            let mut patch = change(&object)?;
            if let Some(spec) = patch.get_mut("spec") {
                drop_nulls(spec);
            }
            patch["metadata"]["resourceVersion"] = json!(object.resource_version());
            let write = async {
                match self.api::<K>().patch(name, &params, &Patch::Merge(&patch)).await {
                    Err(kube::Error::Api(status)) if status.code == 409 => Ok(None),
                    written => written.map(Some),
                }
            };
            if let Some(written) = self.ask(write).await? {
                return Ok(written);
            }
        }
        Err(format!("{name} changes too fast to be edited, and nothing was written; try again").into())
    }

    /// Each version of the object, and `None` once it is gone. It goes on after an error.
    pub fn follow<K: Object>(&self, object: &K) -> BoxStream<'static, Result<Option<K>, Trouble>> {
        let (cluster, uid) = (self.clone(), object.uid());
        let config = watcher::Config::default().fields(&format!("metadata.name={}", object.name_any()));
        let mut listed = None;
        let version = move |event| {
            let version = match event {
                watcher::Event::Init => None,
                watcher::Event::InitApply(object) => listed.replace(object).and(None),
                watcher::Event::InitDone => Some(listed.take()),
                watcher::Event::Apply(object) => Some(Some(object)),
                watcher::Event::Delete(_) => Some(None),
            };
            std::future::ready(Ok(version.map(|found| found.filter(|object: &K| object.uid() == uid))))
        };
        let events = watcher(self.api::<K>(), config).default_backoff();
        events.try_filter_map(version).map_err(move |error| cluster.trouble(&error)).boxed()
    }

    /// Waits until `outcome` has something to say of a version. `None` if the time is up or the object goes.
    pub async fn wait_for<K: Object, T>(
        &self,
        object: &K,
        patience: Duration,
        mut outcome: impl FnMut(K) -> Option<T>,
    ) -> Option<T> {
        let mut versions = self.follow(object);
        let wait = async {
            loop {
                match versions.next().await? {
                    Ok(version) => {
                        if let Some(outcome) = outcome(version?) {
                            return Some(outcome);
                        }
                    }
                    Err(Trouble::Passing(_)) => {}
                    Err(Trouble::Lasting(_)) => return None,
                }
            }
        };
        tokio::time::timeout(patience, wait).await.ok()?
    }

    fn trouble(&self, error: &watcher::Error) -> Trouble {
        use watcher::Error::{InitialListFailed, WatchFailed, WatchStartFailed};
        match error {
            InitialListFailed(cause) | WatchStartFailed(cause) | WatchFailed(cause) => match cause {
                kube::Error::Api(status) if status.code == 403 => Trouble::Lasting(self.explain(cause)),
                _ => Trouble::Passing(self.explain(cause)),
            },
            other => Trouble::Passing(other.to_string()),
        }
    }

    fn explain(&self, error: &kube::Error) -> String {
        let kube::Error::Api(status) = error else {
            let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
            let cause = causes.last().map(ToString::to_string).unwrap_or_default();
            return match error {
                kube::Error::SerdeError(_) => {
                    format!(
                        "the cluster's reply cannot be read ({cause}); use the rollgate version of its controller"
                    )
                }
                _ => self.unreachable(&cause),
            };
        };
        match status.code {
            401 => format!("the cluster at {} does not accept your credentials; log in again", self.server),
            403 => {
                let why =
                    status.message.split_once("is forbidden: ").map_or(&*status.message, |(_, why)| why);
                format!(
                    "no permission: {why}; ask for a role that allows it, or choose another -n or --context"
                )
            }
            404 if !names_an_object(status) => format!(
                "the cluster at {} lacks Rollgate's CRDs; install them with: \
                 rollgate crds | kubectl apply --server-side -f -",
                self.server
            ),
            _ => status.message.clone(),
        }
    }

    fn unreachable(&self, cause: &str) -> String {
        format!(
            "cannot reach the cluster at {}: {cause}; check the network, or choose another --context",
            self.server
        )
    }
}

/// Why a watch is not hearing from the cluster.
pub enum Trouble {
    Passing(String),
    Lasting(String),
}

/// A 404 for a whole kind names none.
fn names_an_object(status: &kube::core::Status) -> bool {
    status.details.as_ref().is_some_and(|details| !details.name.is_empty())
}
