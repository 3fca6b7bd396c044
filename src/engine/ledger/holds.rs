use std::collections::BTreeMap;

use crate::api::{Hold, HoldState, HostFleet};

/// A fleet's holds as they were read, from the side of one operation. What it has only just written is not here.
pub struct Holds<'a> {
    by_host: BTreeMap<&'a str, &'a Hold>,
    operation_uid: &'a str,
}

impl<'a> Holds<'a> {
    pub fn of(fleet: Option<&'a HostFleet>, operation_uid: &'a str) -> Self {
        let holds = fleet.into_iter().flat_map(|fleet| &fleet.status).flat_map(|status| &status.holds);
        Self { by_host: holds.map(|hold| (hold.host.as_str(), hold)).collect(), operation_uid }
    }

    pub fn all(&self) -> impl Iterator<Item = &'a Hold> {
        self.by_host.values().copied()
    }

    pub fn active(&self) -> impl Iterator<Item = &'a Hold> {
        self.all().filter(|hold| hold.state == HoldState::Active)
    }

    pub fn on(&self, host: &str) -> Option<&'a Hold> {
        self.by_host.get(host).copied()
    }

    pub fn is_ours(&self, hold: &Hold) -> bool {
        hold.state == HoldState::Active && hold.owner.operation_uid == self.operation_uid
    }

    /// Those that were taken for this round of admission, whose hosts the status does not name yet.
    pub fn of_round(&self, round: u32) -> Vec<&'a Hold> {
        self.all().filter(|hold| self.is_ours(hold) && hold.round == round).collect()
    }

    /// A hold of this round, on a host that is still in service.
    pub fn is_reservation(&self, hold: &Hold, round: u32) -> bool {
        self.is_ours(hold) && hold.round == round && hold.taken_from.is_none()
    }

    /// Counting one that we have taken over.
    pub fn is_abandoned(&self, host: &str) -> bool {
        self.on(host).is_some_and(|hold| {
            hold.state == HoldState::Abandoned || (self.is_ours(hold) && hold.taken_from.is_some())
        })
    }
}
