//! The one interpreter of steps: for a host's turn, a rollback, `before`, `after` and a release.
//!
//! An [`Attempt`] says what is [due](Attempt::due), [sends](Attempt::send) it and reads its
//! [answer](Attempt::answer). It changes nothing: what follows from an answer is up to whoever asked.

mod answer;
mod journals;
mod send;
mod waiting;

use std::fmt;

pub use self::answer::{Answer, Outcome, Trace};
pub use self::journals::{journal_of_host, journal_of_operation, open_task};
pub use self::send::Permit;
use super::FRESH;
use super::reason::{Ending, HostFault, StepFault};
use crate::api::{
    Duration, Endpoint, Kept, Phase, Place, Site, Step, StepKind, StepOutcome, StepPhase, Time, next_site,
};
use crate::plan::template::Scope;
use crate::plan::{Action, Fleet, Host, Plan, SealingKeys, Stage, applies, timeout_of};

/// What a step is run for.
#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Host(String),
    Before,
    /// With the phase that the operation is to end in.
    After(Phase),
}

impl Subject {
    pub fn host(&self) -> Option<&str> {
        match self {
            Self::Host(name) => Some(name),
            Self::Before | Self::After(_) => None,
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.host().unwrap_or("the operation"))
    }
}

/// The step that a subject is at.
#[derive(Clone, Debug, PartialEq)]
pub struct Position {
    pub place: Place,
    /// How many attempts have begun.
    pub attempt: u32,
    /// Where it runs, if it has `runOn`.
    pub sites: Vec<Site>,
}

impl Position {
    pub fn new(place: &Place) -> Self {
        Self { place: place.clone(), attempt: 0, sites: Vec::new() }
    }

    pub fn site(&self) -> Option<&Site> {
        next_site(&self.sites)
    }

    /// Where an attempt is sent now.
    pub fn sites_in_play(&self) -> impl Iterator<Item = &Site> {
        let open = self.sites.iter().filter(|site| !site.done);
        open.take(if self.is_parallel() { usize::MAX } else { 1 })
    }

    pub fn is_parallel(&self) -> bool {
        self.site().is_some_and(|site| site.parallel)
    }

    /// Where the step runs, as a message names it.
    pub fn whereabouts(&self, subject: &Subject) -> String {
        self.site().map_or_else(|| subject.to_string(), |site| site.host.clone())
    }

    /// One attempt goes round all the sites.
    pub fn at_next_site(mut self) -> Self {
        self.sites.iter_mut().filter(|site| !site.done).take(1).for_each(|site| site.done = true);
        Self { attempt: self.attempt.saturating_sub(1), ..self }
    }

    /// Where the step has yet to run may have changed by its next attempt.
    pub fn without_open_sites(mut self) -> Self {
        self.sites.retain(|site| site.done);
        self
    }

    pub fn fault(&self, fault: StepFault, output: String) -> HostFault {
        let site = self.site().map(|site| site.host.clone());
        HostFault::Step { place: self.place.clone(), site, fault, output }
    }
}

/// How far the steps that have run for a host, or may have, have taken it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reached {
    Nothing,
    /// It still serves.
    Prepare,
    /// It may be out of service.
    Drain,
    /// A restart step has run, so it goes on to the end even if the operation stops.
    Restart,
}

impl Reached {
    /// Whether a step here would take away capacity that the host still has, or could be given back unharmed.
    pub fn is_disrupted_by(self, place: &Place) -> bool {
        self < Self::Restart && place.phase.disrupts()
    }
}

/// One attempt of one step, with all that it may depend on.
pub struct Attempt<'a> {
    pub fleet: &'a Fleet,
    pub plan: &'a Plan,
    pub stage: &'a Stage,
    pub at: &'a Position,
    pub operation_id: &'a str,
    pub subject: &'a Subject,
    /// A journal refuses any step of a lower epoch than it has seen.
    pub epoch: u64,
    /// The host's own, if the subject is a host.
    pub endpoint: Option<&'a Endpoint>,
    pub kept: &'a Kept,
    /// When it became due, or its intent was stored.
    pub since: Time,
    /// When it was first seen, if another clock wrote `since`. There is then no telling how long ago that was.
    pub inherited_at: Option<Time>,
    pub deadline: Option<Time>,
    pub reached: Reached,
    pub in_rollback: bool,
    pub results_of_before: &'a [StepOutcome],
    /// A Secret of the step whose data is not what the plan froze.
    pub changed_secret: Option<&'a str>,
    pub sealing_keys: &'a SealingKeys,
}

#[derive(Debug, PartialEq)]
pub enum Due {
    /// The fleet's checks, or a rollback's `when`.
    Checks,
    Action(Box<Action>),
    Skip(Ending),
    Unrunnable(String),
}

impl<'a> Attempt<'a> {
    pub fn step(&self) -> Option<&'a Step> {
        self.stage.step.as_ref()
    }

    pub fn due(&self) -> Due {
        let Some(step) = self.step() else { return Due::Checks };
        if self.plan.is_handler(step) && !self.kept.notified.contains(&step.name) {
            return Due::Skip(Ending::Unnotified);
        }
        if let Some(lost) = self.lost_reply() {
            return Due::Unrunnable(format!(
                "the reply of {lost} cannot be opened, since its Secret has changed"
            ));
        }
        let scope = self.scope();
        let action = || self.plan.action(step, &scope, self.fleet);
        match applies(step, &scope).and_then(|applies| applies.then(action).transpose()) {
            Ok(Some(action)) => Due::Action(Box::new(action)),
            Ok(None) => Due::Skip(Ending::WhenIsFalse),
            Err(why) => Due::Unrunnable(why),
        }
    }

    /// What the step does, whatever its `when` says: a refreshed plan may skip one that is running already.
    pub fn action(&self) -> Option<(Action, Scope)> {
        let (step, scope) = (self.step()?, self.scope());
        Some((self.plan.action(step, &scope, self.fleet).ok()?, scope))
    }

    pub fn timeout(&self) -> Option<Duration> {
        match (self.step(), self.at.place.phase) {
            (Some(step), _) => timeout_of(step),
            (None, StepPhase::WaitReady) => Some(self.plan.procedure().ready_timeout),
            (None, StepPhase::Prepare | StepPhase::Postcheck) => {
                Some(self.plan.procedure().postcheck_timeout)
            }
            (None, _) => None,
        }
    }

    /// Whether it has `runOn`, and no host has been found for it yet.
    pub fn lacks_site(&self) -> bool {
        self.stage.runs_elsewhere() && self.at.site().is_none() && !matches!(self.due(), Due::Skip(_))
    }

    pub fn scope(&self) -> Scope {
        let scope = self.plan.scope(self.frozen_host().as_ref());
        let scope = match self.subject {
            Subject::Host(_) | Subject::Before => scope,
            Subject::After(result) => scope.with("operation", self.plan.operation(&format!("{result:?}"))),
        };
        let opened = self.results().filter_map(|result| self.plan.open(result, self.sealing_keys));
        scope.with_results(self.results()).with_opened(opened).at(self.since)
    }

    fn results(&self) -> impl Iterator<Item = &'a StepOutcome> + use<'a> {
        self.results_of_before.iter().chain(&self.kept.results)
    }

    /// A step whose sealed reply this one reads, and can no longer open.
    fn lost_reply(&self) -> Option<&'a String> {
        let reads = self.plan.private_reads(self.step()?);
        let mut sealed = self.results().filter(|it| it.sealed.is_some() && reads.contains(&&it.name));
        sealed.find(|it| self.plan.open(it, self.sealing_keys).is_none()).map(|it| &it.name)
    }

    /// The host as steps see it: as it was at the start.
    fn frozen_host(&self) -> Option<Host> {
        self.plan.host(self.subject.host()?, self.endpoint?)
    }

    /// A later start would rest on an old sweep. Giving the intent up leads to a new look and a new attempt.
    fn start_by(&self) -> Option<Time> {
        let limit = if self.inherited_at.is_some() { Time::default() } else { self.since + FRESH };
        self.reached.is_disrupted_by(&self.at.place).then_some(limit)
    }

    fn may_start(&self, permit: Permit, now: Time) -> bool {
        matches!(permit, Permit::First | Permit::Again)
            && self.start_by().is_none_or(|limit| now <= limit)
            && self.lost_reply().is_none()
    }

    fn has_time(&self, now: Time) -> bool {
        self.deadline.is_some_and(|deadline| now < deadline)
    }

    fn is_reboot(&self) -> bool {
        self.step().is_some_and(|step| step.reboot.is_some())
    }

    fn kind(&self) -> StepKind {
        self.stage.kind()
    }
}
