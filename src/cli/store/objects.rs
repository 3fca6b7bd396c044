//! What the commands do with objects, whichever store has them.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::{Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Applying, Kind, Store, Trouble, Versions};
use crate::api::drop_nulls;
use crate::cli::Failure;
use crate::cli::foreground::Foreground;
use crate::cli::words::did_you_mean;
use crate::controller::store::{self as controller, Key};
use crate::host::Network;
use crate::plan::listed;

/// A running operation's status changes often, and each change spoils an edit that is under way.
const EDIT_ATTEMPTS: usize = 50;

pub trait Object: Resource<DynamicType = ()> + DeserializeOwned + 'static {}

impl<K: Resource<DynamicType = ()> + DeserializeOwned + 'static> Object for K {}

/// Those of one namespace.
#[derive(Clone)]
pub struct Objects {
    pub store: Arc<dyn Store>,
    pub namespace: String,
    /// The one that is meant where none is named.
    pub default_namespace: String,
    /// With a local store.
    pub foreground: Option<Arc<Foreground>>,
}

impl Objects {
    pub fn within(&self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self.clone() }
    }

    pub async fn find<K: Object>(&self, name: &str) -> Result<Option<K>, Failure> {
        Ok(self.store.read(&self.kind::<K>(), name).await?.map(typed).transpose()?)
    }

    pub async fn get<K: Object>(&self, name: &str) -> Result<K, Failure> {
        match self.find(name).await? {
            Some(object) => Ok(object),
            None => Err(self.absence(&self.kind::<K>(), name).await),
        }
    }

    pub async fn absence(&self, kind: &Kind, name: &str) -> Failure {
        let others = self.store.names(kind).await.unwrap_or_default();
        let is_file = [".yaml", ".yml", ".json", "/"].iter().any(|end| name.ends_with(end));
        let way_out =
            did_you_mean(name, &others).filter(|_| !is_file).unwrap_or_else(|| match others.len() {
                _ if is_file => {
                    "that looks like a file, which `check`, `plan`, `apply` and `run` take after -f".into()
                }
                0 => {
                    let or_else = match kind.name.as_str() {
                        "Event" | "OperationRecord" => "",
                        "RollingOperation" => ", or start one with `rollgate run -f FILE`",
                        _ => ", or store one with `rollgate apply -f FILE`",
                    };
                    format!("name another namespace with -n{or_else}")
                }
                _ => format!("it has {}", listed(&others)),
            });
        let store = self.foreground.iter().map(|_| format!(" of {},", self.store.whereabouts()));
        let place = format!("namespace {:?}{}", self.namespace, String::from_iter(store));
        format!("{place} has no {} {name:?}; {way_out}", kind.name).into()
    }

    pub async fn list<K: Object>(&self, label: Option<&str>) -> Result<Vec<K>, Failure> {
        self.store.list(&self.kind::<K>(), label).await?.into_iter().map(|it| Ok(typed(it)?)).collect()
    }

    /// Creates it, or changes what an earlier call has set.
    pub async fn apply<K: Object>(&self, name: &str, spec: Value) -> Result<K, Failure> {
        let (version, kind) = (K::api_version(&()), K::kind(&()));
        let mut object =
            json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
        drop_nulls(&mut object);
        self.reserve(&kind, name);
        Ok(typed(self.store.apply(&self.kind::<K>(), name, &object, Applying::default()).await?)?)
    }

    /// For an operation that this process is about to create and follow.
    pub fn reserve(&self, kind: &str, name: &str) {
        if let Some((foreground, key)) = self.driver_of(kind, name).filter(|_| kind == "RollingOperation") {
            foreground.reserve(&key);
        }
    }

    /// With a local store, runs its passes from now on unless another process does. Says whether this one does.
    pub async fn drive<K: Object>(&self, object: &K) -> Result<bool, Failure> {
        let Some((foreground, key)) = self.driver_of(&K::kind(&()), &object.name_any()) else {
            return Ok(false);
        };
        foreground.drive(key.clone(), self).await?;
        Ok(foreground.drives(&key))
    }

    /// Whether the store is a local one, and no process runs the passes of this operation.
    pub fn is_undriven(&self, operation: &str) -> bool {
        self.driver_of("RollingOperation", operation)
            .is_some_and(|(foreground, key)| !foreground.is_driven(&key))
    }

    pub fn network(&self) -> Arc<Network> {
        self.foreground.as_ref().map(|foreground| foreground.network.clone()).unwrap_or_default()
    }

    pub fn driver_of(&self, kind: &str, name: &str) -> Option<(&Foreground, Key)> {
        let kind = [controller::Kind::Operation, controller::Kind::Fleet]
            .into_iter()
            .find(|it| it.name() == kind)?;
        Some((self.foreground.as_ref()?, Key { kind, namespace: self.namespace.clone(), name: name.into() }))
    }

    /// Merges in keys of maps, whatever else has changed. A null removes its key.
    pub async fn merge<K: Object>(&self, name: &str, spec: Value) -> Result<K, Failure> {
        let written = self.store.merge(&self.kind::<K>(), name, &json!({"spec": spec})).await?;
        Ok(typed(written.ok_or_else(|| format!("{name} could not be edited; try again"))?)?)
    }

    pub async fn delete<K: Object>(&self, object: &K) -> Result<(), Failure> {
        self.store.delete(&self.kind::<K>(), &object.name_any()).await
    }

    /// Merges in what `change` makes of the object, provided that the object is still the one that it saw.
    pub async fn edit<K: Object>(
        &self,
        name: &str,
        mut change: impl FnMut(&K) -> Result<Value, Failure>,
    ) -> Result<K, Failure> {
        for _ in 0..EDIT_ATTEMPTS {
            let object = self.get::<K>(name).await?;
            let mut patch = change(&object)?;
            if let Some(spec) = patch.get_mut("spec") {
                drop_nulls(spec);
            }
            patch["metadata"]["resourceVersion"] = json!(object.resource_version());
            if let Some(written) = self.store.merge(&self.kind::<K>(), name, &patch).await? {
                return Ok(typed(written)?);
            }
        }
        Err(format!("{name} changes too fast to be edited, and nothing was written; try again").into())
    }

    /// A later object of the same name is not this one. Whoever follows an object waits for a controller, so it drives.
    pub async fn follow<K: Object>(&self, object: &K) -> Result<Versions<K>, Failure> {
        self.drive(object).await?;
        let uid = object.uid();
        let versions = self.store.follow(&self.kind::<K>(), &object.name_any()).map(move |version| {
            let found = version?.map(typed::<K>).transpose().map_err(Trouble::Passing)?;
            Ok(found.filter(|object| object.uid() == uid))
        });
        Ok(versions.boxed())
    }

    /// Whatever has this name, now and after each change. Unlike `follow`, it drives nothing.
    pub fn observe<K: Object>(&self, name: &str) -> Versions<K> {
        let read = |version: Result<Option<Value>, _>| {
            version?.map(typed::<K>).transpose().map_err(Trouble::Passing)
        };
        self.store.follow(&self.kind::<K>(), name).map(read).boxed()
    }

    /// Waits until `outcome` has something to say of a version. `None` if the time is up or the object goes.
    pub async fn wait_for<K: Object, T>(
        &self,
        object: &K,
        patience: Duration,
        mut outcome: impl FnMut(K) -> Option<T>,
    ) -> Option<T> {
        let mut versions = self.follow(object).await.ok()?;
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

    fn kind<K: Object>(&self) -> Kind {
        Kind { name: K::kind(&()).into(), namespace: self.namespace.clone() }
    }
}

fn typed<K: Object>(object: Value) -> Result<K, String> {
    serde_json::from_value(object).map_err(|cause| unreadable(&cause.to_string()))
}

pub(super) fn unreadable(cause: &str) -> String {
    format!("the cluster's reply cannot be read ({cause}); use the rollgate version of its controller")
}
