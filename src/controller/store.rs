//! The seam between the controller and the API server.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::api::{FleetStatus, HostFleet, OperationRecord, OperationStatus, Procedure, RollingOperation};
use crate::engine::Event;
use crate::reach::Secret;

/// Reads are live. Writes compare and swap the version of the object given, and may land though they fail.
#[async_trait]
pub trait Store: Send + Sync {
    /// Every object of one namespace or more, then `Synced`, then each change, however late. It never ends.
    fn watch(&self) -> BoxStream<'static, Change>;

    async fn operation(&self, key: &Key) -> Result<Option<Arc<RollingOperation>>, StoreError>;

    async fn fleet(&self, key: &Key) -> Result<Option<Arc<HostFleet>>, StoreError>;

    async fn procedure(&self, key: &Key) -> Result<Option<Arc<Procedure>>, StoreError>;

    async fn record(&self, key: &Key) -> Result<Option<OperationRecord>, StoreError>;

    async fn secret(&self, namespace: &str, name: &str) -> Result<Option<Arc<Secret>>, StoreError>;

    /// Its `data` and `binaryData`.
    async fn config_map(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Option<BTreeMap<String, Vec<u8>>>, StoreError>;

    async fn is_terminating(&self, namespace: &str) -> Result<bool, StoreError>;

    async fn write_operation_status(
        &self,
        of: &RollingOperation,
        status: OperationStatus,
    ) -> Result<Arc<RollingOperation>, StoreError>;

    async fn write_fleet_status(
        &self,
        of: &HostFleet,
        status: FleetStatus,
    ) -> Result<Arc<HostFleet>, StoreError>;

    /// Adds or removes our finalizer, and no other.
    async fn protect(&self, kind: Kind, object: &ObjectMeta, protected: bool) -> Result<(), StoreError>;

    /// A record's name stands for its content, so one that exists already is a success.
    async fn create_record(&self, record: &OperationRecord) -> Result<(), StoreError>;

    async fn publish(&self, kind: Kind, about: &ObjectMeta, event: &Event) -> Result<(), StoreError>;
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum StoreError {
    /// The object has changed or gone since it was read.
    #[error("the object has changed")]
    Conflict,
    /// The API server's own sentence on why this controller may not.
    #[error("{0}")]
    Forbidden(String),
    /// The object exists, in a form that this controller does not understand.
    #[error("the object cannot be read: {0}")]
    Unreadable(String),
    #[error("{0}")]
    Failed(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Fleet,
    Procedure,
    Operation,
    Record,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn of(kind: Kind, object: &ObjectMeta) -> Self {
        Self {
            kind,
            namespace: object.namespace.clone().unwrap_or_default(),
            name: object.name.clone().unwrap_or_default(),
        }
    }

    /// Another object in the same namespace.
    pub fn beside(&self, kind: Kind, name: &str) -> Self {
        Self { kind, namespace: self.namespace.clone(), name: name.into() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}/{}", self.kind, self.namespace, self.name)
    }
}

#[derive(Clone, Debug)]
pub enum Object {
    Fleet(Arc<HostFleet>),
    Procedure(Arc<Procedure>),
    Operation(Arc<RollingOperation>),
    /// Records are large and many, so only their metadata is watched.
    Record(Arc<ObjectMeta>),
}

impl Object {
    pub fn meta(&self) -> &ObjectMeta {
        match self {
            Self::Fleet(fleet) => &fleet.metadata,
            Self::Procedure(procedure) => &procedure.metadata,
            Self::Operation(operation) => &operation.metadata,
            Self::Record(metadata) => metadata,
        }
    }

    pub fn key(&self) -> Key {
        let kind = match self {
            Self::Fleet(_) => Kind::Fleet,
            Self::Procedure(_) => Kind::Procedure,
            Self::Operation(_) => Kind::Operation,
            Self::Record(_) => Kind::Record,
        };
        Key::of(kind, self.meta())
    }
}

#[derive(Clone, Debug)]
pub enum Change {
    Applied(Object),
    Deleted(Key),
    Synced,
    /// All the objects of a namespace that was not listed before `Synced`.
    Listed(Vec<Object>),
    /// Whether a kind may be watched in a namespace, or in all of them as `*`. It may come at any time.
    Access {
        namespace: String,
        kind: Kind,
        refusal: Option<String>,
    },
}
