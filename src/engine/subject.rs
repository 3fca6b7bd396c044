//! A host in flight, as its steps and checks see it.

use super::retire::subject_of_operation;
use super::roll::Running;
use super::subject_of;
use crate::api::{HostStatus, Means, Step};
use crate::plan::template::Scope;
use crate::plan::{Action, Host, Stage, applies};

impl<'a> Running<'_, 'a> {
    pub(super) fn stage_of(&self, host: &HostStatus) -> Option<&'a Stage> {
        Some(&self.plan.course[self.plan.stage_index(host.step.as_ref()?)?])
    }

    pub(super) fn step_of(&self, host: &HostStatus) -> Option<&'a Step> {
        self.stage_of(host)?.step.as_ref()
    }

    /// The fleet's checks and a rollback's `when` are probes too.
    pub(super) fn means_of(&self, host: &HostStatus) -> Option<Means> {
        Some(self.stage_of(host)?.step.as_ref().map_or(Means::Probe, Step::means))
    }

    /// The host as steps see it: as it was at the start, and at the address that it had when it was taken.
    pub(super) fn frozen_host(&self, host: &HostStatus) -> Option<Host> {
        self.plan.host(&host.name, &self.hold_of(host)?.endpoint)
    }

    /// The host as checks see it: as it is now, but for its address.
    pub(super) fn live_host(&self, host: &HostStatus) -> Option<Host> {
        match self.fleet.inventory.get(&host.name) {
            Some(live) => Some(Host { endpoint: self.hold_of(host)?.endpoint.clone(), ..live.clone() }),
            None => self.frozen_host(host),
        }
    }

    pub(super) fn scope_of(&self, host: &HostStatus) -> Option<Scope> {
        let scope = match (host.is_operation(), self.status.cursor.result) {
            (false, _) => self.plan.scope(Some(&self.frozen_host(host)?)),
            (true, None) => self.plan.scope(None),
            (true, Some(result)) => {
                self.plan.scope(None).with("operation", self.plan.operation(&format!("{result:?}")))
            }
        };
        Some(scope.with_results(self.status.cursor.results.iter().chain(&host.results)))
    }

    /// Names its journals on the hosts of `runOn`.
    pub(super) fn subject(&self, host: &HostStatus) -> Option<String> {
        match host.is_operation() {
            true => Some(subject_of_operation(self.operation_id())),
            false => Some(subject_of(&self.hold_of(host)?.endpoint)),
        }
    }

    /// What the host's step does, whatever its `when` says: a refreshed plan may skip one that is running already.
    pub(super) fn action_of(&self, host: &HostStatus) -> Option<(Action, Scope)> {
        let scope = self.scope_of(host)?;
        Some((self.plan.action(self.step_of(host)?, &scope, self.fleet).ok()?, scope))
    }

    /// What the host's step is to do, unless it is to be skipped. `None` for a stage that is no step.
    pub(super) fn due_action(&self, host: &HostStatus) -> Option<Result<Option<Action>, String>> {
        let (step, scope) = (self.step_of(host)?, self.scope_of(host)?);
        if self.is_unnotified(host, step) {
            return Some(Ok(None));
        }
        let action = || self.plan.action(step, &scope, self.fleet);
        Some(applies(step, &scope).and_then(|applies| applies.then(action).transpose()))
    }

    pub(super) fn is_unnotified(&self, host: &HostStatus, step: &Step) -> bool {
        self.plan.is_handler(step) && !host.notified.contains(&step.name)
    }
}

/// How a message names where the host's step runs.
pub fn whereabouts(host: &HostStatus) -> &str {
    crate::api::next_site(&host.sites).map_or(&host.name, |site| &site.host)
}
