//! One host in flight. Only [`Turn::on`] takes it from one state to another.

mod stored;

pub use self::stored::{load, store};
use super::state::{Intent, Move, State};
use crate::api::{Choice, Hold, Kept, Place, RollbackCause, Site, Step, StepPhase, Time};
use crate::engine::step::{Attempt, Position, Reached, Subject};
use crate::engine::{Context, Holds, HostTask, TaskKey};
use crate::plan::{IN_HAND, Plan, Stage};

#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    pub subject: Subject,
    pub epoch: u64,
    state: State,
    /// When it entered that state.
    since: Time,
    pub(super) way: Way,
    pub(super) reached: Reached,
    pub kept: Kept,
}

/// Which steps a turn takes.
#[derive(Clone, Debug, PartialEq)]
pub enum Way {
    Forward,
    /// None after `prepare`, since no restart step was left to run.
    Unchanged,
    /// Back into service without a restart, because of `onCancel`.
    Resuming,
    RollingBack(RollbackCause),
}

impl Turn {
    /// `before` and `after` have no hold, and their journals are the operation's alone.
    pub const EPOCH_OF_OPERATION: u64 = 1;

    pub fn new(subject: Subject, epoch: u64, first: &Place, now: Time) -> Self {
        let state = State::Due { at: Position::new(first), patience: None };
        Self {
            subject,
            epoch,
            state,
            since: now,
            way: Way::Forward,
            reached: Reached::Nothing,
            kept: Kept::default(),
        }
    }

    /// A move that the table does not allow is a bug. It leaves the host as it is, and held.
    pub(super) fn on(&mut self, by: Move, now: Time) {
        let next = self.state.clone().next(by.clone());
        assert!(!crate::engine::CHECKS_ITSELF || next.is_some(), "{by:?} cannot follow {:?}", self.state);
        if let Some(next) = next {
            (self.state, self.since) = (next, now);
        }
    }

    pub(super) fn set_patience(&mut self, until: Option<Time>) {
        if let State::Due { patience, .. } | State::Marking { patience } = &mut self.state {
            *patience = until;
        }
    }

    pub(super) fn set_may_yet_run(&mut self, is_so: bool) {
        if let State::Running { tried, .. } = &mut self.state {
            tried.may_yet_run = is_so;
        }
    }

    /// Until a step has begun, where it runs may change.
    pub(super) fn set_open_sites(&mut self, sites: &[Site]) {
        if let State::Due { at, .. } = &mut self.state {
            at.sites.retain(|site| site.done);
            at.sites.extend_from_slice(sites);
        }
    }

    pub(super) fn finish_site(&mut self, host: &str) {
        if let State::Running { tried, .. } = &mut self.state {
            tried.at.sites.iter_mut().filter(|site| site.host == host).for_each(|site| site.done = true);
        }
    }

    pub(super) fn put_site_first(&mut self, host: &str) {
        if let State::Running { tried, .. } = &mut self.state {
            tried.at.sites.sort_by_key(|site| site.host != host);
        }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// Names a task whose answer is good only until the turn's next change of state.
    pub(super) fn task_key(&self, task: HostTask) -> TaskKey {
        TaskKey::Host { epoch: self.epoch, since: self.since, task }
    }

    pub fn is_due(&self) -> bool {
        matches!(self.state, State::Due { .. })
    }

    /// A host on which nothing can have run yet.
    pub(super) fn is_unbegun(&self) -> bool {
        let is_untouched = self.reached == Reached::Nothing && self.way == Way::Forward;
        self.is_due() && is_untouched && self.subject.host().is_some()
    }

    pub(super) fn is_running(&self) -> bool {
        matches!(self.state, State::Running { .. })
    }

    pub fn is_in_flight(&self) -> bool {
        !matches!(self.state, State::Leaving(_))
    }

    /// The decision that takes effect once its attempt has been read back.
    pub(super) fn decision(&self) -> Option<Choice> {
        let State::Running { intent: Intent::ReadBack(choice), .. } = self.state else { return None };
        Some(choice)
    }

    pub fn place(&self) -> Option<&Place> {
        self.state.position().map(|at| &at.place)
    }

    pub fn phase(&self) -> Option<StepPhase> {
        self.place().map(|place| place.phase)
    }

    pub fn rollback(&self) -> Option<&RollbackCause> {
        if let Way::RollingBack(cause) = &self.way { Some(cause) } else { None }
    }

    /// The health of a host that is unchanged or rolled back says nothing of the change.
    pub fn needs_soak(&self) -> bool {
        matches!(self.way, Way::Forward | Way::Resuming)
    }

    /// No step from `drain` on can have run for it.
    pub fn still_serves(&self) -> bool {
        let may_be_draining =
            self.phase() > Some(StepPhase::Prepare) && (self.is_running() || self.state.may_yet_run());
        self.reached < Reached::Drain && !may_be_draining && self.rollback().is_none()
    }

    /// Whether a person has been told that the host is theirs.
    pub fn is_handed_over(&self, cx: &Context) -> bool {
        let is_told = |at: &Position| {
            at.place.phase > StepPhase::Restart || (at.place.name == IN_HAND && at.attempt > 0)
        };
        cx.spec.hold.is_some()
            && self.way == Way::Forward
            && self.state.position().is_some_and(is_told)
            && self.subject.host().is_some()
    }

    pub(super) fn has_no_restart_left(&self, cx: &Context) -> bool {
        self.attempt(cx)
            .is_some_and(|attempt| !cx.plan.has_restart_left(&attempt.scope(), &self.kept.notified))
    }

    pub(super) fn would_disrupt(&self) -> bool {
        self.place().is_some_and(|place| self.reached.is_disrupted_by(place))
    }

    pub fn hold<'a>(&self, holds: &Holds<'a>) -> Option<&'a Hold> {
        holds.on(self.subject.host()?).filter(|hold| holds.is_ours(hold) && hold.epoch == self.epoch)
    }

    pub(super) fn stage<'a>(&self, plan: &'a Plan) -> Option<&'a Stage> {
        Some(&plan.stages[plan.stage_index(self.place()?)?])
    }

    pub(super) fn step<'a>(&self, plan: &'a Plan) -> Option<&'a Step> {
        self.stage(plan)?.step.as_ref()
    }

    /// Its current step, for the interpreter. A host without a hold has none, so nothing is sent for it.
    pub(super) fn attempt<'a>(&'a self, cx: &Context<'a>) -> Option<Attempt<'a>> {
        let endpoint = match self.subject {
            Subject::Host(_) => Some(&self.hold(cx.holds)?.endpoint),
            Subject::Before | Subject::After(_) => None,
        };
        Some(Attempt {
            fleet: cx.fleet,
            plan: cx.plan,
            stage: self.stage(cx.plan)?,
            at: self.state.position()?,
            operation_id: cx.operation.operation_id(),
            subject: &self.subject,
            epoch: self.epoch,
            endpoint,
            kept: &self.kept,
            since: self.since,
            inherited_at: cx.inputs.foreign.first_seen.get(&self.since).copied(),
            deadline: self.state.deadline(),
            reached: self.reached,
            in_rollback: self.rollback().is_some(),
            results_of_before: &cx.operation.state().cursor.results,
            changed_secret: self.step(cx.plan).and_then(|step| cx.changed_secret(step)),
            sealing_keys: cx.inputs.sealing_keys,
        })
    }
}
