//! One pass over the record of a plan, which its finalizer keeps for as long as its operation needs it.

use std::sync::Arc;

use super::Context;
use super::store::{Key, Kind, Stored};
use super::worker::Next;
use crate::api::{Lifecycle, RollingOperation};

pub async fn pass(context: &Context, key: &Key) -> Stored<Next> {
    let Some(record) = context.cache().record(key) else { return Ok(Next::Done) };
    let is_needed_by = |operation: &RollingOperation, uid: &str| {
        let status = operation.state();
        let is_in_use =
            status.started_at.is_some() && status.plan.as_ref().is_some_and(|plan| plan.record == key.name);
        operation.id() == uid
            && !operation.is_finished()
            && (is_in_use || record.deletion_timestamp.is_none())
    };
    for owner in record.owner_references.iter().flatten() {
        let owner_key = key.beside(Kind::Operation, &owner.name);
        let needs_it = |it: Option<Arc<RollingOperation>>| {
            it.is_some_and(|operation| is_needed_by(&operation, &owner.uid))
        };
        let cached = context.cache().operation(&owner_key);
        if needs_it(cached) || needs_it(context.store.operation(&owner_key).await?) {
            return Ok(Next::Done);
        }
    }
    context.store.protect(Kind::Record, &record, false).await.map(|()| Next::Done)
}
