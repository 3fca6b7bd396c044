//! Taking a batch that has been found to fit: first into the ledger, then into the status.

use super::choose::Batch;
use super::roll::Running;
use super::survey::Survey;
use crate::api::{
    Choice, HaltReason, Hold, HoldState, HostStatus, Lifecycle, Owner, StepPhase, UnhealthyTargets,
};
use crate::plan::{Host, head, listed};

impl<'a> Running<'_, 'a> {
    /// Holds the batch's hosts; or, if the ledger shows that they are held, takes them into the status.
    pub(super) fn take(&mut self, batch: &Batch<'a>, candidates: &[&Host], survey: &Survey<'a>, size: usize) {
        let pending = self.pending_holds();
        if !pending.is_empty() && (pending.len() != batch.hosts.len() || pending.len() > size) {
            return self.keeps_round = false;
        }
        if let Some(message) = self.unknown_role(batch, candidates, survey) {
            self.keeps_round = false;
            return self.halt(HaltReason::RoleUnknown, None, message, vec![Choice::Retry]);
        }
        if pending.is_empty() {
            batch.hosts.iter().for_each(|host| self.hold(host, survey));
            self.ledger.show_sweep(survey.sweep, true);
        } else {
            self.adopt(batch, survey);
            self.expect_next(size);
        }
    }

    /// A guess, since budgets may choose otherwise. A wrong one costs an idle connection.
    fn expect_next(&mut self, size: usize) {
        if self.runs_on_hosts() {
            let next = self.candidates().into_iter().take(size);
            self.agenda.needed_soon = next.map(|host| host.endpoint.clone()).collect();
        }
    }

    /// Why it is not known whether this batch's turn has come. A repair goes first, whoever leads.
    pub(super) fn unknown_role(
        &self,
        batch: &Batch,
        candidates: &[&Host],
        survey: &Survey,
    ) -> Option<String> {
        let has_no_say = |name| {
            (self.spec.unhealthy_targets == UnhealthyTargets::Skip && survey.sweep.failing.contains_key(name))
                || survey.sweep.unjoined.contains(name)
        };
        let unknown = survey.sweep.roles.iter().filter_map(|(name, role)| Some((name, role.as_ref().err()?)));
        let is_free = |name: &str| self.holds.get(name).is_none_or(|hold| self.is_mine(hold));
        let mut unknown = unknown.filter(|(name, _)| !batch.repair && !has_no_say(*name) && is_free(name));
        let (host, why) = unknown.find(|(name, _)| candidates.iter().any(|host| host.name == **name))?;
        Some(format!("{host} could not say whether it goes last: {}", head(why, 500)))
    }

    /// A host leaves the budgets only if it is known not to have joined: one that is silent may be a member that is down.
    pub(super) fn new_hold(&self, host: &Host, epoch: u64, is_unjoined: bool) -> Hold {
        Hold {
            host: host.name.clone(),
            owner: Owner {
                operation: self.operation.name().into(),
                operation_uid: self.operation.id().into(),
                since: self.now,
                stopped_at: None,
                unsettled_on: Vec::new(),
            },
            state: HoldState::Active,
            epoch,
            round: self.status.cursor.round,
            limit: self.pace.max_unavailable,
            endpoint: host.endpoint.clone(),
            labels: self.fleet.budget_labels(host),
            joining: is_unjoined && self.plan.procedure().joins(),
            taken_from: self.holds.get(host.name.as_str()).map(|abandoned| abandoned.owner.clone()),
            release: None,
        }
    }

    fn hold(&mut self, host: &Host, survey: &Survey) {
        let now = self.now;
        let epoch = self.ledger.next_epoch(now);
        let is_unjoined = match self.holds.get(host.name.as_str()) {
            Some(abandoned) => abandoned.joining,
            None => survey.sweep.unjoined.contains(&host.name),
        };
        let hold = self.new_hold(host, epoch, is_unjoined);
        self.ledger.put(hold);
    }

    fn adopt(&mut self, batch: &Batch<'a>, survey: &Survey<'a>) {
        for host in &batch.hosts {
            let (Some(hold), Some(position)) =
                (self.holds.get(host.name.as_str()).copied(), self.plan.position(&host.name))
            else {
                continue;
            };
            let as_down = survey.down.iter().find(|down| down.name() == host.name);
            let drawn_on = survey
                .limits()
                .filter(|limit| limit.covers(host) && !as_down.is_some_and(|down| limit.counts(down)));
            let status = HostStatus {
                name: host.name.clone(),
                step: self.plan.first_stage(StepPhase::Prepare, false).map(|stage| stage.place.clone()),
                since: self.now,
                epoch: hold.epoch,
                judged_at: survey.sweep.ended_at,
                repair: batch.repair.then(|| drawn_on.map(|limit| limit.title.clone()).collect()),
                ..HostStatus::default()
            };
            self.status.cursor.taken.insert(position);
            self.status.hosts.push(status);
        }
        self.status.cursor.round += 1;
        if !self.pace.is_pinned(self.status.progress.batch) {
            self.status.progress.batch = self.status.cursor.batches_begun + 1;
        }
        let note = format!(
            "batch {}: {}",
            self.status.progress.batch,
            listed(batch.hosts.iter().map(|host| &host.name))
        );
        self.agenda.note("Admitted", note);
    }
}
