//! The ledger: the one record of which hosts are taken.

mod holds;

use std::borrow::Cow;

pub use self::holds::Holds;
use super::{Snapshot, Sweep};
use crate::api::{FleetStatus, Hold, HoldState, HostFleet, Lifecycle, Time, Unhealthy};
use crate::plan::head;

const MAX_UNAVAILABLE_SHOWN: usize = 100;

/// A fleet's status, with the changes that one decision makes to it.
pub struct Ledger<'a> {
    fleet_uid: &'a str,
    status: Cow<'a, FleetStatus>,
}

impl<'a> Ledger<'a> {
    pub fn of(fleet: Option<&'a HostFleet>) -> Self {
        let status = fleet.and_then(|fleet| fleet.status.as_ref()).map(Cow::Borrowed).unwrap_or_default();
        Self { fleet_uid: fleet.map(Lifecycle::id).unwrap_or_default(), status }
    }

    pub fn status(&self) -> &FleetStatus {
        &self.status
    }

    pub fn edit(&mut self) -> &mut FleetStatus {
        self.status.to_mut()
    }

    pub fn is_edited(&self) -> bool {
        matches!(self.status, Cow::Owned(_))
    }

    pub fn into_edited(self) -> Option<FleetStatus> {
        let Cow::Owned(mut status) = self.status else { return None };
        status.counts.held = status.holds.len();
        status.counts.abandoned =
            status.holds.iter().filter(|hold| hold.state == HoldState::Abandoned).count();
        Some(status)
    }

    /// Follows the clock, so that it rises even when the fleet is made anew.
    pub fn next_epoch(&mut self, now: Time) -> u64 {
        let status = self.edit();
        status.grants += 1;
        status.epoch = (status.epoch + 1).max(now.micros().try_into().unwrap_or_default());
        status.epoch
    }

    pub fn has_hold_on(&self, host: &str) -> bool {
        self.status.holds.iter().any(|hold| hold.host == host)
    }

    /// Replaces any other hold on that host.
    pub fn put(&mut self, hold: Hold) {
        let holds = &mut self.edit().holds;
        match holds.iter_mut().find(|old| old.host == hold.host) {
            Some(old) => *old = hold,
            None => holds.push(hold),
        }
    }

    pub fn remove(&mut self, hold: &Hold) {
        self.edit().holds.retain(|other| other.epoch != hold.epoch);
    }

    /// What the hold took over may not have been shut out yet, so it is passed on.
    pub fn abandon(&mut self, mut hold: Hold) {
        let sites = &mut hold.owner.open_sites;
        sites.extend(hold.taken_from.take().into_iter().flat_map(|owner| owner.open_sites));
        sites.sort();
        sites.dedup();
        self.put(Hold { state: HoldState::Abandoned, ..hold });
    }

    /// Leaves the host as the hold found it: free, or abandoned by another.
    pub fn undo(&mut self, hold: &Hold) {
        match hold.taken_from.clone() {
            Some(owner) => {
                self.put(Hold { owner, state: HoldState::Abandoned, taken_from: None, ..hold.clone() })
            }
            None => self.remove(hold),
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        let FleetStatus { epoch, grants, ref holds, .. } = *self.status;
        let held = holds.iter().map(|hold| hold.host.clone()).collect();
        Snapshot { fleet_uid: self.fleet_uid.into(), epoch, grants, held }
    }

    /// Promise 1, budget: whether every hold taken since `then` is still here. If not, some host that a sweep found healthy may
    /// have been out of service since, and there is no telling which.
    pub fn accounts_for_all_since(&self, then: &Snapshot) -> bool {
        let newer = self.status.holds.iter().filter(|hold| hold.epoch > then.epoch).count();
        then.fleet_uid == self.fleet_uid && self.status.grants.checked_sub(then.grants) == Some(newer as u64)
    }

    /// Shows a sweep in the status. Unless `always`, only if it names other hosts than the last did.
    pub fn show_sweep(&mut self, sweep: &Sweep, always: bool) {
        let shown = &self.status.unavailable;
        let found = || {
            let first_failures =
                sweep.failing.iter().filter_map(|(host, failures)| Some((host, failures.failed.first()?)));
            first_failures.take(MAX_UNAVAILABLE_SHOWN)
        };
        let is_news = !found()
            .map(|(host, failure)| (host, &failure.name))
            .eq(shown.iter().map(|old| (&old.host, &old.check)));
        if !(always || is_news) || self.status.last_sweep_at >= Some(sweep.ended_at) {
            return;
        }
        let unavailable = found()
            .map(|(host, failure)| Unhealthy {
                host: host.clone(),
                check: failure.name.clone(),
                message: head(&failure.message, 300),
                since: shown.iter().find(|old| old.host == *host).map_or(sweep.ended_at, |old| old.since),
            })
            .collect();
        let status = self.edit();
        status.unavailable = unavailable;
        status.counts.unhealthy = sweep.failing.len();
        status.last_sweep_at = Some(sweep.ended_at);
    }
}
