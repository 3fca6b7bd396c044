//! What must be true when a batch is given its holds.

use super::facts::Lap;
use super::{Verdict, ensure, is_selected};
use crate::api::{
    Duration, Hold, HoldState, HostFleetSpec, HostStatus, ProcedureType, StepPhase, Time, UnhealthyTargets,
};
use crate::plan::WINDOWS;
use crate::sim::world::World;

struct Admission<'a> {
    operation: &'a str,
    /// The holds that there were, and their hosts.
    before: &'a [Hold],
    held: Vec<usize>,
    going: Vec<usize>,
    repairs: bool,
    /// The oldest probe that counts.
    since: Option<Time>,
    /// The same, for a check that has passed.
    passed_since: Option<Time>,
}

impl World {
    pub(super) fn flaw(
        &mut self,
        fleet: &HostFleetSpec,
        before: &[Hold],
        batch: &[&Hold],
        first: &Hold,
    ) -> Verdict {
        let (operation, decided) = (&first.owner.operation, self.really(first.owner.since));
        let facts = &self.observer.operations[operation];
        let since = Some(self.oldest_evidence(decided)).max(facts.batch_ended_at);
        let is_taken =
            |old: &&Hold| old.state == HoldState::Active && batch.iter().any(|new| new.host == old.host);
        if let Some(hold) = before.iter().find(is_taken) {
            return Err((
                "Budget",
                format!("{} was taken from {} while that worked on it", hold.host, hold.owner.operation),
            ));
        }
        if facts.procedure().joins() {
            return self.conditions_flaw(fleet, operation, first.owner.since, since);
        }
        let admission = Admission {
            operation,
            before,
            going: batch.iter().map(|hold| self.machine_named(&hold.host)).collect(),
            held: before.iter().map(|hold| self.machine_named(&hold.host)).collect(),
            repairs: facts.specs.iter().any(|spec| spec.unhealthy_targets == UnhealthyTargets::First),
            since,
            passed_since: self.oldest_check(decided, since),
        };
        let views = self.possibly_unjoined(since);
        let mut verdicts = views.iter().map(|unjoined| self.budget_flaw(fleet, &admission, unjoined));
        verdicts.clone().find(Result::is_ok).or_else(|| verdicts.next()).unwrap()?;
        if !views[0].is_empty() {
            self.reach("an admission beside a host that has not joined");
        }

        let Admission { going, held, repairs, .. } = admission;
        let overall = self.rules(fleet, 0, &[]).remove(0);
        let is_repair =
            repairs && going.iter().all(|at| held.contains(at) || self.was_seen_down(&overall, *at, since));
        going.iter().filter(|_| is_repair).for_each(|at| self.host_mut(*at).is_excused = true);
        self.conditions_flaw(fleet, operation, first.owner.since, since)?;
        // A host that has yet to join has no role and no work, and a Restart halts on it.
        let is_spared = |at| held.contains(at) || views[0].contains(at);
        going.iter().try_for_each(|at| self.answer_flaw(operation, *at, is_spared(at), since))?;
        let mut fresh =
            going.into_iter().filter(|at| !is_repair && !held.contains(at) && !views[0].contains(at));
        fresh.try_for_each(|at| self.order_flaw(operation, at, since, &self.retired(fleet)))
    }

    /// A host must have said that it is due, and lately that it is not busy, unless it is down and to be mended.
    fn answer_flaw(&self, operation: &str, at: usize, is_spared: bool, since: Option<Time>) -> Verdict {
        let (facts, name) = (&self.observer.operations[operation], &self.machines[at].name);
        let (procedure, host) = (facts.procedure(), self.host(at));
        let is_due = procedure.due.is_none() || self.has_said(at, "due true", Some(facts.created_at));
        ensure(is_due, "Due", &format!("{name} was taken, and has not said that it is due"))?;
        let mends = facts.specs.iter().any(|spec| spec.unhealthy_targets == UnhealthyTargets::First);
        let is_excused = is_spared || (mends && host.failed_at.values().any(|time| Some(*time) >= since));
        let is_idle = procedure.busy.is_none() || is_excused || self.has_said(at, "busy false", since);
        ensure(is_idle, "Busy", &format!("{name} was taken, and has not said that it is not busy"))
    }

    pub(super) fn has_said(&self, at: usize, answer: &str, since: Option<Time>) -> bool {
        self.host(at).affirmed_at.get(answer).is_some_and(|time| Some(*time) >= since)
    }

    /// A host may have gone down between its hold and its admission, which is then a repair.
    pub(super) fn excuse_if_seen_down(&mut self, host: &HostStatus) {
        let Some(fleet) = self.api.fleet() else { return };
        let (at, overall) = (self.machine_named(&host.name), self.rules(&fleet.spec, 0, &[]).remove(0));
        let is_down = self.was_seen_down(&overall, at, Some(self.oldest_evidence(self.really(host.since))));
        self.host_mut(at).is_excused |= is_down;
    }

    fn budget_flaw(&self, fleet: &HostFleetSpec, admission: &Admission, unjoined: &[usize]) -> Verdict {
        let Admission { operation, before, ref going, ref held, repairs, since, passed_since } = *admission;
        let others = before.iter().filter(|hold| {
            let name = &hold.owner.operation;
            hold.state == HoldState::Active
                && name != operation
                && !self.observer.operations[name].procedure().joins()
        });
        let limit = others.map(|hold| hold.limit).fold(self.largest_limit(operation, unjoined), usize::min);
        let (rules, retired) = (self.rules(fleet, limit, unjoined), self.retired(fleet));
        let was_down = |rule, at: &usize| held.contains(at) || self.was_seen_down(rule, *at, since);
        for rule in &rules {
            if repairs
                && going.iter().all(|at| was_down(&rules[0], at) && (!rule.covers(*at) || was_down(rule, at)))
            {
                continue;
            }
            let is_down = |at: &usize| {
                held.contains(at)
                    || (!retired.contains(at)
                        && !self.is_proven(fleet, rule, *at, passed_since.max(self.host(*at).freed_at)))
            };
            let counts_once = |at: &usize| going.contains(at) && (repairs || held.contains(at));
            let down: Vec<_> =
                self.hosts().filter(|at| is_down(at) && !counts_once(at)).chain(going.clone()).collect();
            if self.is_broken(rule, &down, &retired) {
                let names: Vec<_> = down.iter().map(|at| &self.machines[*at].name).collect();
                return Err((
                    "Budget",
                    format!("{operation} was admitted past {}, with {names:?} not proven healthy", rule.name),
                ));
            }
        }
        Ok(())
    }

    fn conditions_flaw(
        &self,
        fleet: &HostFleetSpec,
        operation: &str,
        decided: Time,
        since: Option<Time>,
    ) -> Verdict {
        let specs = &self.observer.operations[operation].specs;
        let is_overridden = |name: &str| {
            specs
                .iter()
                .flat_map(|spec| &spec.overrides)
                .any(|set| set.names.iter().any(|other| other == name))
        };
        let gate_passed = self.observer.gate_passed_at.is_some() && self.observer.gate_passed_at >= since;
        let has_cluster = self.observer.operations[operation].procedure().r#type != ProcedureType::Bootstrap;
        if has_cluster && fleet.gates.iter().any(|gate| !is_overridden(&gate.name)) && !gate_passed {
            return Err((
                "Fresh evidence",
                format!("{operation} was admitted without a gate that had passed"),
            ));
        }
        // Scenarios open their windows every so many minutes or hours. A controller has only its own clock for that.
        let is_open = fleet.windows.iter().any(|window| {
            let period = if window.start.starts_with("*/2") { 120 } else { 24 * 3600 };
            Duration::millis(decided.micros() / 1000 % (period * 1000)) < window.duration
        });
        if !fleet.windows.is_empty() && !is_open && !is_overridden(WINDOWS) {
            return Err(("Windows", format!("{operation} was admitted at {decided}, outside every window")));
        }
        Ok(())
    }

    fn order_flaw(&self, operation: &str, at: usize, since: Option<Time>, retired: &[usize]) -> Verdict {
        let facts = &self.observer.operations[operation];
        let Some(procedure) = &facts.procedure else { return Ok(()) };
        // Once leadership has moved, or hosts are skipped, which hosts were still to go is not plain from outside.
        let is_plain = since.is_some_and(|since| self.observer.leader_since < since)
            || self.observer.leader_since == Time::default();
        if !is_plain || facts.specs.iter().any(|spec| spec.unhealthy_targets == UnhealthyTargets::Skip) {
            return Ok(());
        }
        let standing = |at: usize| {
            let rank =
                procedure.order.iter().position(|selector| is_selected(Some(selector), &self.machines[at]));
            (procedure.last.is_some() && self.leader == Some(at), rank.unwrap_or(usize::MAX))
        };
        let has_work = |at: usize| {
            self.course(operation, Some(at), Lap::default())
                .iter()
                .any(|(phase, _)| *phase == StepPhase::Restart)
                && !self.has_been_through(at, facts)
                && !self.has_said(at, "due false", Some(facts.created_at))
        };
        let held = self.api.ledger().holds;
        let is_held = |at: usize| {
            held.iter().any(|hold| {
                hold.host == self.machines[at].name
                    && (hold.taken_from.is_some() || hold.state == HoldState::Abandoned)
            })
        };
        let is_left = |other: usize| {
            !facts.admitted.contains(&other)
                && !retired.contains(&other)
                && has_work(other)
                && !is_held(other)
        };
        match facts.targets.iter().find(|other| standing(**other) < standing(at) && is_left(**other)) {
            Some(other) => Err((
                "Order of hosts",
                format!("{} went before {}", self.machines[at].name, self.machines[*other].name),
            )),
            None => Ok(()),
        }
    }
}
