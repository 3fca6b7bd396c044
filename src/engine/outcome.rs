//! What follows from the end of a step.

use super::Ended;
use super::halt::Certainty;
use super::roll::Running;
use crate::api::{Choice, HaltReason, HostState, Means, StepOutcome, StepPhase, StepResult, next_site};
use crate::plan::{head, tail};

/// What all the results that are kept for later steps may take up in a status, and what one may.
const RESULTS_ROOM: usize = 200_000;
const RESULT_ROOM: usize = 16 * 1024;

impl Running<'_, '_> {
    /// Moves the host past a step whose end has been logged: to the step's next site, or to the next step.
    pub(super) fn pass_step(&mut self, index: usize, result: StepOutcome) {
        let host = &self.status.hosts[index];
        let Some(stage) = self.stage_of(host) else { return };
        let next = self.plan.next_stage(&stage.place, host.rollback.is_some());
        // A wait or an approval changes nothing on the host, so a stop and the second look still apply after it.
        let restarts = matches!(stage.place.phase, StepPhase::Restart | StepPhase::Rollback)
            && self.means_of(host).is_some_and(Means::acts);
        let (skipped, succeeded) = (result.skipped, !result.skipped && !result.failed);
        if result.changed {
            self.notify(index);
        }
        self.keep_result(index, StepOutcome { name: stage.place.name.clone(), ..result });

        let host = &mut self.status.hosts[index];
        host.restarted |= restarts && !skipped;
        host.sites.iter_mut().filter(|site| !site.done).take(1).for_each(|site| site.done = true);
        if next_site(&host.sites).is_some() && !skipped {
            // One attempt goes round all the sites.
            host.attempt = host.attempt.saturating_sub(1);
        } else {
            host.notified.retain(|name| !succeeded || *name != stage.place.name);
            (host.step, host.attempt, host.sites) = (next.map(|stage| stage.place.clone()), 0, Vec::new());
        }
        self.go_on(index);
    }

    /// The host's step has changed something, or may have.
    pub(super) fn notify(&mut self, index: usize) {
        let handlers = self.step_of(&self.status.hosts[index]).into_iter().flat_map(|step| &step.notify);
        let backup = self.backup_of(&self.status.hosts[index]);
        let host = &mut self.status.hosts[index];
        host.notified.extend(handlers.cloned());
        host.notified.sort();
        host.notified.dedup();
        host.unproven.extend(backup.filter(|backup| !host.unproven.contains(backup)));
    }

    fn keep_result(&mut self, index: usize, mut result: StepOutcome) {
        if !self.plan.read_steps.contains(&result.name) {
            return;
        }
        let room = (RESULTS_ROOM / self.plan.read_steps.len() / self.pace.largest_batch()).min(RESULT_ROOM);
        result.output.take_if(|output| output.len() > room);
        let host = &mut self.status.hosts[index];
        if let Some(at) = host.results.iter().position(|old| old.name == result.name) {
            let old = host.results.remove(at);
            if host.sites.iter().any(|site| site.done) {
                (result.changed, result.failed) =
                    (result.changed || old.changed, result.failed || old.failed);
            }
        }
        host.results.push(result);
    }

    /// A person has done the step, so nothing is known of its output, or of the boot that the host is in.
    pub(super) fn mark_done(&mut self, index: usize, because: &str) {
        self.touch(index);
        self.log_end(index, StepResult::Ok, Some(format!("marked done{because}")));
        let step = self.step_of(&self.status.hosts[index]);
        self.status.hosts[index].journal.take_if(|_| step.is_some_and(|step| step.reboot.is_some()));
        self.pass_step(index, StepOutcome { changed: true, ..StepOutcome::default() });
    }

    /// Makes the step due once more, wherever it has not been done.
    pub(super) fn try_again(&mut self, index: usize) {
        let is_reboot = self.step_of(&self.status.hosts[index]).is_some_and(|step| step.reboot.is_some());
        let host = &mut self.status.hosts[index];
        // Where it is to run may have changed, and a boot id that was misread may be read aright.
        host.sites.retain(|site| site.done);
        host.journal.take_if(|journal| is_reboot && !journal.has_boot_id());
        self.go_on(index);
    }

    fn go_on(&mut self, index: usize) {
        let host = &mut self.status.hosts[index];
        let state = if host.step.is_some() { HostState::Due } else { HostState::Finished };
        match host.decided.take() {
            Some(Choice::SkipHost) => self.give_up(index),
            Some(Choice::Retry | Choice::MarkDone | Choice::Rollback | Choice::Approve) | None => {
                self.enter(index, state)
            }
        }
    }

    /// Goes on after a definite failure, if the step asks for that.
    pub(super) fn ignores_failure(
        &mut self,
        index: usize,
        result: StepResult,
        what: &str,
        ended: &Ended,
    ) -> bool {
        if !self.step_of(&self.status.hosts[index]).is_some_and(|step| step.ignore_failure) {
            return false;
        }
        let message = self.with_output(&format!("ignored: it {what}"), &ended.output);
        self.log_end(index, result, Some(message));
        let recap = &mut self.status.recap;
        (recap.failed, recap.ignored, recap.ok) =
            (recap.failed.saturating_sub(1), recap.ignored + 1, recap.ok + 1);
        self.pass_step(index, StepOutcome { failed: true, ..ended.result.clone() });
        true
    }

    pub(super) fn end_badly(
        &mut self,
        index: usize,
        result: StepResult,
        (reason, certainty): (HaltReason, Certainty),
        what: &str,
        output: &str,
    ) {
        let message = self.with_output(what, output);
        self.log_end(index, result, Some(message));
        let host = &self.status.hosts[index];
        let place = host.step.as_ref().map(ToString::to_string).unwrap_or_default();
        let site = next_site(&host.sites).map(|site| format!(" on {}", site.host)).unwrap_or_default();
        let last_line = output.trim().lines().next_back().map(|line| format!(" ({})", tail(line, 200)));
        self.fail(
            index,
            reason,
            certainty,
            &format!("{place}{site} {what}{}", last_line.unwrap_or_default()),
        );
    }

    fn with_output(&self, what: &str, output: &str) -> String {
        let (room, output) = (self.message_room(), output.trim());
        let what = head(what, room);
        if output.is_empty() {
            what
        } else {
            format!("{what}\n{}", tail(output, room.saturating_sub(what.len())))
        }
    }
}
