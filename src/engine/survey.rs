//! Joining a sweep with the ledger into the set of unavailable hosts.

use std::borrow::Cow;

use super::roll::Running;
use super::{FRESH, Purpose, Sweep};
use crate::api::{Hold, HoldState};
use crate::plan::{Down, Host, Limit, Pace, Unjoined};

#[derive(Clone, Copy)]
pub struct Request<'h> {
    pub purpose: Purpose,
    /// The hosts that may go next. They are asked whether they go last, or have joined.
    pub candidates: &'h [&'h Host],
}

pub struct Survey<'a> {
    pub sweep: &'a Sweep,
    pub is_fresh: bool,
    pub down: Vec<Down<'a>>,
    /// The smallest `maxUnavailable` of this operation and those with active holds. Hosts that join are under none.
    shared_limit: Option<Limit>,
    fixed_limits: Cow<'a, [Limit]>,
    live_limits: Vec<Limit>,
}

impl Survey<'_> {
    pub fn budgets(&self) -> impl Iterator<Item = &Limit> {
        self.fixed_limits.iter().chain(&self.live_limits)
    }

    pub fn limits(&self) -> impl Iterator<Item = &Limit> {
        self.budgets().chain(&self.shared_limit)
    }

    /// Whether a refusal would stand if the fleet were swept again now.
    pub fn is_conclusive(&self) -> bool {
        self.is_fresh && !self.down.iter().any(|down| matches!(down, Down::Unprobed(_)))
    }
}

impl<'a> Running<'_, 'a> {
    pub(super) fn survey(&mut self, request: Request) -> Option<Survey<'a>> {
        let sweep = self.sweep(request)?;
        if !self.ledger.accounts_for_all_since(&sweep.ledger) {
            self.sweep_again(request);
            return None;
        }
        let is_fresh = self.is_fresh(sweep);
        if self.plan.procedure().joins() {
            let (down, fixed_limits, live_limits) = Default::default();
            return Some(Survey { sweep, is_fresh, down, shared_limit: None, fixed_limits, live_limits });
        }
        let (inventory, unjoined) = (&self.fleet.inventory, self.count_unjoined(sweep));
        let held = self
            .holds
            .values()
            .filter(|hold| !(request.purpose == Purpose::Admission && self.is_reservation(hold)));
        let mut down: Vec<_> = held.map(|hold| Down::Held(inventory.get(&hold.host), hold)).collect();
        let is_held = |name: &str| {
            self.holds
                .get(name)
                .is_some_and(|hold| request.purpose != Purpose::Admission || !self.is_reservation(hold))
        };
        let failing = sweep.failing.iter().filter_map(|(name, ailment)| {
            Some(Down::Failing(inventory.get(name)?, &ailment.failed, &ailment.applicable))
        });
        let unprobed = sweep
            .unprobed
            .iter()
            .filter_map(|name| inventory.get(name))
            .filter(|host| host.out_of_service.is_none());
        let others = failing.chain(unprobed.map(Down::Unprobed)).chain(self.fleet.out_of_service());
        down.splice(..0, others.filter(|down| !is_held(down.name())));
        down.retain(|down| !unjoined.contains(down.name()));
        down.extend(self.fleet.missing());

        let live = self
            .fleet
            .spec
            .budgets
            .iter()
            .filter_map(|budget| Some((budget, sweep.live_sets.get(&budget.name)?)));
        Some(Survey {
            sweep,
            is_fresh,
            down,
            shared_limit: Some(self.shared_limit()),
            fixed_limits: self.fleet.limits_without(&unjoined),
            live_limits: live
                .flat_map(|(budget, sets)| Limit::of_live_sets(budget, sets, inventory, &unjoined))
                .filter(|limit| !limit.override_name.as_ref().is_some_and(|name| self.is_overridden(name)))
                .collect(),
        })
    }

    /// The hosts that are in no budget. A percentage is of the others.
    fn count_unjoined(&mut self, sweep: &Sweep) -> Unjoined {
        let is_joining = |name: &String| self.fleet.inventory.get(name).is_some_and(|host| host.joining);
        let held = self.holds.values().filter(|hold| hold.joining && is_joining(&hold.host));
        let unjoined: Unjoined = held.map(|hold| &hold.host).chain(&sweep.unjoined).cloned().collect();
        self.status.cursor.unjoined = unjoined.len();
        let counted = self.fleet.serving_count.saturating_sub(unjoined.len());
        self.pace = Pace::new(self.spec, self.plan.targets.len(), counted);
        unjoined
    }

    pub(super) fn is_fresh(&self, sweep: &Sweep) -> bool {
        self.now - sweep.ended_at <= FRESH
    }

    pub(super) fn own_limit(&self) -> Limit {
        Limit::of_operation("maxUnavailable".into(), self.pace.max_unavailable)
    }

    fn shared_limit(&self) -> Limit {
        let others = self
            .holds
            .values()
            .filter(|hold| hold.state == HoldState::Active && !hold.joining && !self.is_mine(hold));
        match others.min_by_key(|hold| hold.limit).filter(|hold| hold.limit < self.pace.max_unavailable) {
            Some(hold) => {
                Limit::of_operation(format!("maxUnavailable of {}", hold.owner.operation), hold.limit)
            }
            None => self.own_limit(),
        }
    }

    /// A hold of ours on a host that is still in service, and that we have yet to begin on.
    pub(super) fn is_reservation(&self, hold: &Hold) -> bool {
        self.is_mine(hold) && hold.round == self.status.cursor.round && hold.taken_from.is_none()
    }
}
