//! Finding and opening journals, and the names that hosts keep for them. Those names must never change.

use super::Attempt;
use crate::api::{Endpoint, Owner};
use crate::engine::{HostTask, LocateTask, OpenTask, Task, TaskKey};
use crate::plan::{Action, Fleet, Placement, digest, place_of};

/// Names a host's journal on the hosts where steps run for it. A new name for the machine keeps that journal.
pub fn journal_of_host(endpoint: &Endpoint) -> String {
    place_of(endpoint)
}

/// Names the journals of an operation's `before` and `after`.
pub fn journal_of_operation(operation_id: &str) -> String {
    digest(operation_id.as_bytes(), 16)
}

/// Opening a journal at a new epoch shuts out the steps of the `earlier` owner, wherever one may yet arrive.
pub fn open_task(fleet: &Fleet, endpoint: &Endpoint, epoch: u64, earlier: Option<&Owner>) -> OpenTask {
    let sites = earlier.iter().flat_map(|owner| &owner.open_sites).filter_map(|name| fleet.site(name));
    let sites = sites.filter(|site| site.out_of_service.is_none()).map(|site| site.endpoint.clone());
    OpenTask { endpoint: endpoint.clone(), epoch, sites: sites.collect(), marks: None, claim: None }
}

impl Attempt<'_> {
    /// Promise 4, at most once: a journal runs a key once, and every copy of an attempt has the same key.
    pub(super) fn journal_key(&self) -> String {
        let Self { operation_id, epoch, .. } = self;
        let (host, place) = (self.subject.host().unwrap_or_default(), &self.at.place);
        let readable = place.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        // A rollback passes some places a second time.
        let again = if self.in_rollback { "+" } else { "" };
        let exact = digest(format!("{host} {epoch}{again} {}", place.name).as_bytes(), 12);
        format!("{operation_id}.{}.{readable}.{}.{exact}", place.phase, self.at.attempt)
    }

    pub(super) fn journal_at_site(&self) -> String {
        self.endpoint.map_or_else(|| journal_of_operation(self.operation_id), journal_of_host)
    }

    pub fn locate_key(&self) -> TaskKey {
        self.task_key(HostTask::Locate { place: self.at.place.clone(), attempt: self.at.attempt })
    }

    /// Looks for the hosts of `runOn`. A held one may be down at any moment, so it is the last choice.
    pub fn locate_task(&self, is_held: impl Fn(&str) -> bool) -> Option<Task> {
        let (Action::Run(run), scope) = self.action()? else { return None };
        let (Placement { hosts, mode, condition, .. }, sites) = (run.placement?, &self.at.sites);
        let left = hosts.iter().filter(|host| !sites.iter().any(|site| site.host == host.name));
        let mut hosts: Vec<_> = left.cloned().collect();
        hosts.sort_by_key(|host| is_held(&host.name));
        let (subject, epoch, may_find_none) = (self.journal_at_site(), self.epoch, !sites.is_empty());
        let task = LocateTask { hosts, mode, condition, scope, may_find_none, subject, epoch };
        Some(Task::Locate(Box::new(task)))
    }
}
