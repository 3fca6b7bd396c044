//! Keeping the ledger in step with the status. The status always speaks first: a hold goes only after the stored
//! status has said so, in a way that no later status takes back. So a stale controller frees nothing in use.

use super::roll::{Roll, Running};
use crate::api::{Choice, HaltReason, Hold, HoldState, HostState, Owner, StepResult, next_site};
use crate::plan::listed;

/// The epoch of a host whose hold was lost. It stays in the status until an abandoned hold counts it again.
const NO_HOLD: u64 = 0;

impl Roll<'_> {
    /// The host has come to the end of its way, and is in service.
    pub(super) fn depart(&mut self, index: usize) {
        let host = &self.status.hosts[index];
        let (how, cause) =
            (if host.unchanged { HostState::Passing } else { HostState::Releasing }, host.rollback.clone());
        self.leave(index, how);
        cause.iter().for_each(|cause| self.count_rescue(index, cause));
    }

    /// The host's part is over; it stays in the status until the ledger agrees.
    pub(super) fn leave(&mut self, index: usize, how: HostState) {
        let host = &self.status.hosts[index];
        let (name, progress) = (host.name.clone(), &mut self.status.progress);
        match how {
            _ if host.is_operation() => {}
            HostState::Releasing if host.rollback.is_some() => progress.failed += 1,
            HostState::Releasing if host.reverting => progress.skipped += 1,
            HostState::Releasing => progress.done += 1,
            HostState::Passing if host.unchanged => progress.unchanged += 1,
            HostState::Abandoning => {
                progress.failed += 1;
                self.agenda
                    .warn("HostAbandoned", format!("{name} stays held until it is released or taken over"));
            }
            HostState::Passing
            | HostState::Returning
            | HostState::Due
            | HostState::Running
            | HostState::Halted
            | HostState::Finished
            | HostState::Marking => {}
        }
        self.status.halts.retain(|halt| halt.host.as_ref() != Some(&name));
        self.status.hosts[index].decided = None;
        self.enter(index, how);
    }

    /// Changes the holds of leaving hosts, and drops those hosts whose change the ledger shows. Returns their names.
    pub(super) fn settle_holds(&mut self) -> Vec<(String, HostState)> {
        let mut gone = Vec::new();
        for host in std::mem::take(&mut self.status.hosts) {
            match (self.hold_of(&host), host.state) {
                (
                    _,
                    HostState::Due
                    | HostState::Running
                    | HostState::Halted
                    | HostState::Finished
                    | HostState::Marking,
                ) => {}
                (None, _) if host.epoch == NO_HOLD && self.is_being_held_again(&host.name) => {}
                (None, how) => {
                    gone.push((host.name, how));
                    continue;
                }
                (Some(hold), HostState::Releasing) => self.ledger.remove(hold),
                (Some(hold), HostState::Returning | HostState::Passing) => self.ledger.undo(hold),
                (Some(hold), HostState::Abandoning) => {
                    let site = next_site(&host.sites).filter(|_| host.unsettled);
                    let owner = Owner {
                        stopped_at: host.step.clone(),
                        unsettled_on: site.map(|site| site.host.clone()).into_iter().collect(),
                        ..hold.owner.clone()
                    };
                    self.ledger.abandon(Hold { owner, ..hold.clone() });
                }
            }
            self.status.hosts.push(host);
        }
        gone
    }

    fn is_being_held_again(&self, host: &str) -> bool {
        !self.holds.contains_key(host) && self.ledger.status().holds.iter().any(|hold| hold.host == host)
    }

    /// Holds that a crash or a second controller left behind, for hosts that this operation never began on.
    fn void_holds(&self) -> impl Iterator<Item = &Hold> {
        let in_flight: std::collections::BTreeSet<_> =
            self.status.hosts.iter().map(|host| host.epoch).collect();
        let is_past =
            |hold: &Hold| hold.round < self.status.cursor.round || self.status.finished_at.is_some();
        self.holds
            .values()
            .copied()
            .filter(move |hold| self.is_mine(hold) && is_past(hold) && !in_flight.contains(&hold.epoch))
    }

    pub(super) fn has_void_holds(&self) -> bool {
        self.void_holds().next().is_some()
    }

    pub(super) fn undo_void_holds(&mut self) {
        if !self.keeps_round && self.status.finished_at.is_none() && !self.pending_holds().is_empty() {
            self.status.cursor.round += 1;
        }
        for hold in self.void_holds().cloned().collect::<Vec<_>>() {
            self.ledger.undo(&hold);
        }
    }
}

impl Running<'_, '_> {
    pub(super) fn settle(&mut self) {
        self.raise_limits();
        let gone = self.settle_holds();
        let left = |how| gone.iter().filter(move |(_, state)| *state == how).map(|(name, _)| name);
        for position in left(HostState::Returning).filter_map(|name| self.plan.position(name)) {
            self.status.cursor.taken.remove(position);
        }
        if left(HostState::Releasing).next().is_some() {
            self.agenda.note("HostDone", format!("back in service: {}", listed(left(HostState::Releasing))));
        }
    }

    /// Lets others have the room that an edit has made. A lowered limit reaches them with the next batch.
    fn raise_limits(&mut self) {
        let limit = self.pace.max_unavailable;
        let holds = self.status.hosts.iter().filter_map(|host| self.hold_of(host));
        for hold in holds.filter(|hold| hold.limit < limit).collect::<Vec<_>>() {
            self.ledger.put(Hold { limit, ..hold.clone() });
        }
    }

    /// A host in flight has lost its hold if the fleet was made anew, or both objects were restored from a backup.
    pub(super) fn mend_holds(&mut self) {
        for index in 0..self.status.hosts.len() {
            let host = &self.status.hosts[index];
            if !host.state.is_leaving() && self.hold_of(host).is_none() {
                self.lose_hold(index);
            }
            let host = &self.status.hosts[index];
            let is_uncounted = host.epoch == NO_HOLD && !self.holds.contains_key(host.name.as_str());
            if let Some(live) = self.fleet.inventory.get(&host.name).filter(|_| is_uncounted) {
                let (now, stopped_at) = (self.now, host.step.clone());
                let sites = host.sites.iter().map(|site| site.host.clone()).collect();
                let is_unjoined = host.marks.as_ref().is_some_and(|marks| !marks.joined);
                let epoch = self.ledger.next_epoch(now);
                let mut hold = self.new_hold(live, epoch, is_unjoined);
                (hold.state, hold.owner.stopped_at) = (HoldState::Abandoned, stopped_at);
                hold.owner.unsettled_on = sites;
                self.ledger.put(hold);
            }
        }
    }

    fn lose_hold(&mut self, index: usize) {
        self.log_end(index, StepResult::Unknown, Some("the host's hold was lost".into()));
        self.leave(index, HostState::Abandoning);
        self.status.hosts[index].epoch = NO_HOLD;
        if !self.operation.is_cancelled() {
            let name = &self.status.hosts[index].name;
            let message =
                format!("{name} lost its hold in HostFleet {}, and was left as it is", self.spec.fleet);
            self.halt(HaltReason::OutcomeUnknown, None, message, vec![Choice::Retry]);
        }
    }
}
