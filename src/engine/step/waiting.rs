//! What a round of probes means for the fleet's checks, a `wait` step or a rollback's `when`.

use super::answer::{NONE, RAN, failed};
use super::{Attempt, Outcome, Trace};
use crate::api::{Duration, StepPhase, Time};
use crate::engine::reason::{Delay, StepFault};
use crate::engine::{Ended, Health};

impl Attempt<'_> {
    pub(super) fn of_probe(&self, health: &Health) -> (Outcome, Trace) {
        let (procedure, place) = (self.plan.procedure(), &self.at.place);
        let wait = self.step().and_then(|step| step.wait.as_ref());
        let (is_readiness, is_when) =
            (place.phase == StepPhase::WaitReady, self.plan.precondition(self.stage).is_some());
        let stable_for = match wait {
            Some(wait) => wait.stable_for,
            None if is_readiness => procedure.stable_for,
            None => Duration::ZERO,
        };
        // The time for a postcheck may well be shorter than that between two scrapes.
        let for_samples =
            (health.awaits_samples && wait.is_none()).then(|| self.since + procedure.ready_timeout);
        let deadline = self.deadline.max(for_samples);
        let has_time = deadline.is_some_and(|deadline| health.ended_at < deadline);

        let (host, passed) = (self.subject.to_string(), Outcome::Succeeded(Ended::default()));
        let delayed = |delay, passing_since: Time| Outcome::Delayed(delay, Some(passing_since + stable_for));
        let outcome = match (health.passing_since.clone(), wait) {
            (Ok(_), _) if is_when => passed,
            (Err(failure), _) if is_when => failed(StepFault::NeverPassed(failure.message)),

            (Ok(since), _) if health.started_at - since >= stable_for => {
                // Past `prepare`, a wait alone leaves the host as it was.
                let counts = wait.is_none() || place.phase == StepPhase::Prepare;
                return (passed, if counts { RAN } else { NONE });
            }
            (Ok(since), Some(_)) => delayed(Delay::StableProbe(place.clone(), stable_for), since),
            (Ok(since), None) => delayed(Delay::StableChecks(host, stable_for), since),

            (Err(_), Some(_)) if has_time => Outcome::Delayed(Delay::Probe(place.clone()), deadline),
            (Err(failure), None) if has_time => Outcome::Delayed(Delay::Check(host, failure.name), deadline),
            (Err(failure), Some(_)) => failed(StepFault::NeverPassed(failure.message)),
            (Err(failure), None) if is_readiness => {
                failed(StepFault::NotReady(procedure.ready_timeout, failure))
            }
            (Err(failure), None) => failed(StepFault::NotServing(procedure.postcheck_timeout, failure)),
        };
        (outcome, NONE)
    }
}
