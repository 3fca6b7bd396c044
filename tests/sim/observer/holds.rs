//! What must be true of the ledger, and when a hold ends.

use super::amount;
use crate::api::{Duration, Hold, HoldState, HostFleet, HostFleetSpec, StepPhase};
use crate::sim::world::World;

fn holds(fleet: &HostFleet) -> &[Hold] {
    fleet.status.as_ref().map_or(&[], |status| &status.holds)
}

impl World {
    pub(super) fn observe_ledger(&mut self, old: &HostFleet, new: &HostFleet) {
        let (before, after) = (holds(old), holds(new));
        if before != after {
            let shown = |hold: &Hold| format!("{} ({}, {:?})", hold.host, hold.owner.operation, hold.state);
            self.say(|_| format!("ledger: [{}]", after.iter().map(shown).collect::<Vec<_>>().join(", ")));
        }
        let is_new = |hold: &&Hold| {
            hold.state == HoldState::Active && !before.iter().any(|old| old.epoch == hold.epoch)
        };
        for hold in before {
            let (at, now) = (self.machine_named(&hold.host), self.now());
            if self.is_to_join(hold, at) {
                self.host_mut(at).held_to_join_until = Some(now);
            }
        }
        // One write may end some holds and begin others.
        let (kept, ended): (Vec<_>, Vec<_>) =
            before.iter().cloned().partition(|old| after.iter().any(|new| new.host == old.host));
        ended.iter().for_each(|hold| self.observe_freeing(&new.spec, hold));
        let batch: Vec<_> = after.iter().filter(is_new).collect();
        if let Some(flaw) = batch.first().and_then(|first| self.flaw(&new.spec, &kept, &batch, first).err()) {
            self.observer.bad_holds.extend(batch.iter().map(|hold| (hold.epoch, flaw.clone())));
        }
        self.retired(&new.spec).into_iter().for_each(|at| self.host_mut(at).was_retired = true);
        // A release stores an intent too.
        let intent = |hold: &Hold| {
            hold.release.as_ref().filter(|release| release.running).and(hold.owner.stopped_at.clone())
        };
        for hold in after
            .iter()
            .filter(|new| !before.iter().any(|old| old.epoch == new.epoch && intent(old) == intent(new)))
        {
            if let Some(place) = intent(hold) {
                let key = (self.about(&hold.host), place.name);
                *self.facts_mut(&hold.owner.operation).unspent.entry(key).or_default() += 1;
            }
        }

        let unhealthy = new.status.iter().flat_map(|status| &status.unavailable);
        unhealthy.for_each(|host| self.observe_text(&host.message));
    }

    fn observe_freeing(&mut self, fleet: &HostFleetSpec, hold: &Hold) {
        let (at, now) = (self.machine_named(&hold.host), self.now());
        let verdict = self.may_be_freed(fleet, hold, at);
        if let Some(why) = self.marks_flaw(at, hold).filter(|_| hold.state == HoldState::Active) {
            self.violate(
                "Marks",
                format!("{} is through with {}, and {why}", hold.owner.operation, hold.host),
            );
        }
        let host = self.observer.hosts.entry(at).or_default();
        host.freed_at =
            Some(host.releasing.filter(|(epoch, _)| *epoch == hold.epoch).map_or(now, |(_, time)| time));
        host.is_excused =
            hold.state == HoldState::Abandoned || (host.is_excused && self.machines[at].is_taken_out(now));
        if let Err(why) = verdict {
            self.violate(
                "Time frees nothing",
                format!("the hold of {} on {} ended, though {why}", hold.owner.operation, hold.host),
            );
        }
    }

    fn may_be_freed(&mut self, fleet: &HostFleetSpec, hold: &Hold, at: usize) -> Result<(), &'static str> {
        let is_abandoned = hold.state == HoldState::Abandoned;
        if is_abandoned && self.retired(fleet).contains(&at) {
            self.reach("a hold ends by retirement");
            return Ok(());
        }
        self.reach(if is_abandoned {
            "a hold ends by release"
        } else if hold.taken_from.is_some() {
            "a takeover"
        } else {
            "a hold ends"
        });
        let runs = self.runs_about(Some(at));
        let is_untouched = !runs.iter().any(|run| run.epoch == hold.epoch && run.phase > StepPhase::Prepare);
        // An idempotent request that has succeeded may come again, and then changes nothing.
        let is_repeat = |at: usize| {
            runs[..at].iter().any(|earlier| {
                let run = &runs[at];
                (&earlier.id, earlier.epoch, earlier.attempt) == (&run.id, run.epoch, run.attempt)
                    && run.claim.is_none()
                    && earlier.end() == Some(super::End::Well)
            })
        };
        let last_ended = (0..runs.len())
            .filter(|at| !is_repeat(*at))
            .filter_map(|at| runs[at].ended)
            .map(|(time, _)| time)
            .max();
        let changes = runs.iter().filter(|run| run.epoch == hold.epoch && run.changed && run.claim.is_some());
        let changed_at = changes.filter_map(|run| run.ended).map(|(time, _)| time).max();
        let facts = &self.observer.operations[&hold.owner.operation];
        let finished_at = facts.finished_at.get(&at).copied();
        let soak =
            facts
                .specs
                .iter()
                .map(|spec| {
                    if spec.strategy == crate::api::Strategy::HostPinned { Duration::ZERO } else { spec.soak }
                })
                .min();
        if runs.iter().any(|run| run.ended.is_none()) {
            Err("a step still runs there")
        } else if is_abandoned
            && !fleet
                .releases
                .iter()
                .any(|entry| entry.host == hold.host && entry.operation == hold.owner.operation)
        {
            Err("nobody released it")
        } else if !is_abandoned && is_untouched && hold.taken_from.is_none() {
            let owes_checks = changed_at.is_some() && facts.were_well.contains(&at);
            match owes_checks && !self.has_passed(fleet, at, changed_at, |_| true) {
                true => Err("it has not passed its checks since `prepare` changed it"),
                false => Ok(()),
            }
        } else if !self.has_passed(fleet, at, last_ended, |_| true) {
            Err("it has not passed its checks since its last step")
        } else if is_abandoned || facts.is_cancelled {
            Ok(())
        } else if finished_at.is_none() {
            Err("it has not been through every step")
        } else if soak > Some(Duration::ZERO)
            && !facts.lap(Some(at)).is_rollback
            && !self.has_passed(fleet, at, finished_at.zip(soak).map(|(time, soak)| time + soak), |_| true)
        {
            Err("it has not soaked")
        } else {
            Ok(())
        }
    }

    /// What the hosts themselves show at the moment that a step takes one out.
    pub(super) fn observe_disruption(&mut self, at: usize) {
        let (Some(fleet), now) = (self.api.fleet(), self.now()) else { return };
        let out: Vec<_> = (self.hosts())
            .filter(|other| {
                (*other == at || self.machines[*other].is_taken_out(now)) && !self.host(*other).is_excused
            })
            .collect();
        let limits = self.observer.operations.values().flat_map(|facts| &facts.specs);
        let limit = limits.map(|spec| amount(spec.max_unavailable, self.hosts().len(), 1)).max().unwrap();
        let broken = |unjoined: Vec<usize>| {
            self.rules(&fleet.spec, limit, &unjoined).into_iter().find(|rule| self.is_broken(rule, &out, &[]))
        };
        if let Some(rules) = self.possibly_unjoined(None).into_iter().map(broken).collect::<Option<Vec<_>>>()
        {
            let names: Vec<_> = out.iter().map(|at| &self.machines[*at].name).collect();
            self.violate("Budget", format!("{names:?} are out at once, past {}", rules[0].name));
        }
    }
}
