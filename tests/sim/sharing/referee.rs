//! Judges every fleet's budget over the machines themselves, whichever fleet has taken them.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::{HaltReason, HoldState, HostFleet, Lifecycle, RollingOperation, WaitReason};
use crate::controller::store::Object;
use crate::sim::world::World;
use crate::sim::world::deeds::Deed;

#[derive(Default)]
pub struct Referee {
    /// By site.
    pub fleets: Vec<Fleet>,
    pub lost: Option<usize>,
    /// A person has said so, and what that site had taken is anybody's.
    pub is_loss_known: bool,
    pub has_wiped: bool,
    /// A fleet could not tell some host, which is then judged by its checks alone.
    has_missed: bool,
    /// By machine: the operation whose step last took it out, and the one that has handed it to a person.
    taken_by: BTreeMap<usize, String>,
    in_hand: BTreeMap<usize, String>,
}

pub struct Fleet {
    pub members: Vec<usize>,
    pub rule: Rule,
    pub ledger: String,
}

#[derive(Clone, Copy, Debug)]
pub enum Rule {
    MostDown(usize),
    Quorum,
    OneRack,
}

fn site_of(operation: &str) -> usize {
    usize::from(operation.as_bytes()[0] - b'a')
}

impl Referee {
    pub fn give_back(&mut self, operation: &str) {
        self.in_hand.retain(|_, by| by != operation);
    }

    fn is_forgotten(&self, site: usize) -> bool {
        self.is_loss_known && self.lost == Some(site)
    }
}

impl World {
    pub fn referee(&mut self) -> &mut Referee {
        self.referee.as_mut().unwrap()
    }

    pub fn referee_step(&mut self, deed: &Deed) {
        let at = deed.about.unwrap();
        self.say(|_| format!("h{}: starts {} of {}", at + 1, deed.step, deed.operation));
        if deed.step != "resume" {
            self.judge_taking(at, &deed.operation, true);
            self.referee().taken_by.insert(at, deed.operation.clone());
        }
    }

    pub fn referee_write(&mut self, old: Option<&Object>, new: &Object) {
        match (old, new) {
            (Some(Object::Fleet(old)), Object::Fleet(new)) => self.referee_ledger(old, new),
            (Some(Object::Operation(old)), Object::Operation(new)) => self.referee_status(old, new),
            _ => {}
        }
    }

    /// `rollgate hold` answers only once the hosts have been told, so a hold that they do not show is not yet one.
    pub fn referee_loss(&mut self) {
        let (site, machines, referee) = (self.site(), &self.machines, self.referee.as_mut().unwrap());
        referee.lost = Some(site);
        let is_posted = |at: &usize| {
            machines[*at]
                .board
                .values()
                .any(|entry| entry.hold_here().is_some_and(|hold| hold.reason.is_some()))
        };
        referee.in_hand.retain(|at, by| site_of(by) != site || is_posted(at));
    }

    /// Nor does it answer before the ledger has the reason, so an operation that is forced away sooner has handed over nothing.
    pub fn referee_removal(&mut self, operation: &str) {
        let holds = self.api.ledger().holds;
        if !holds.iter().any(|hold| hold.owner.operation == operation && hold.reason.is_some()) {
            self.referee().give_back(operation);
        }
    }

    fn referee_ledger(&mut self, old: &HostFleet, new: &HostFleet) {
        let (old, new) = (old.status.clone().unwrap_or_default(), new.status.clone().unwrap_or_default());
        if (&old.holds, &old.sharing.sign_in) != (&new.holds, &new.sharing.sign_in) {
            let holds = Vec::from_iter(new.holds.iter().map(|it| (&it.host, &it.owner.operation, it.state)));
            self.say(|world| format!("site {}: {holds:?}, {:?}", world.site(), new.sharing.sign_in));
        }
        self.referee().has_missed |= !new.sharing.round.missed.is_empty() && new.sharing.revision > 0;
        if new.holds.iter().any(|hold| site_of(&hold.owner.operation) != self.site()) {
            self.reach("a hold is inherited");
        }
        for hold in old.holds.iter().filter(|hold| !new.holds.iter().any(|it| it.host == hold.host)) {
            let at = self.machine_named(&hold.endpoint.address);
            if self.referee().in_hand.get(&at) == Some(&hold.owner.operation) {
                self.violate("Time frees nothing", format!("{} was let go while a person had it", hold.host));
            }
            // Whoever releases a host without `resume` has put it back in service.
            self.machines[at].is_drained &= hold.state == HoldState::Active;
        }
    }

    fn referee_status(&mut self, old: &RollingOperation, new: &RollingOperation) {
        match new.state().waiting.as_ref().map(|waiting| waiting.reason) {
            Some(WaitReason::OtherFleet) => self.reach("a fleet waits for another"),
            Some(WaitReason::Held) => self.reach("a roll waits for a held host"),
            _ => {}
        }
        let handed = new.state().halts.iter().filter(|halt| halt.reason == HaltReason::Approval);
        for halt in handed.filter(|halt| !old.state().halts.contains(halt)) {
            let at = self.machine_named(&halt.host.as_ref().unwrap()[2..]);
            self.say(|_| format!("h{}: is handed over by {}", at + 1, new.name()));
            self.reach("a host is handed over");
            self.judge_taking(at, new.name(), false);
            if self.referee().lost != Some(site_of(new.name())) {
                self.referee().in_hand.insert(at, new.name().into());
            }
        }
    }

    fn judge_taking(&mut self, at: usize, operation: &str, is_step: bool) {
        if let Err(how) = self.may_take(at, operation, is_step) {
            self.violate("Budget", format!("{operation} took h{}, {how}", at + 1));
        }
        let (referee, site) = (self.referee.as_ref().unwrap(), site_of(operation));
        if !referee.has_missed && referee.in_hand.values().any(|by| site_of(by) != site) {
            self.reach("a host goes beside another fleet's hold");
        }
    }

    fn may_take(&self, at: usize, operation: &str, is_step: bool) -> Result<(), String> {
        let (referee, site, now) = (self.referee.as_ref().unwrap(), site_of(operation), self.now());
        let is_blind = referee.has_missed || referee.has_wiped;
        let by_step = |at: usize| referee.taken_by.get(&at).filter(|_| self.machines[at].is_taken_out(now));
        let holder = |at: usize| referee.in_hand.get(&at).or(by_step(at)).map(|by| site_of(by));
        if referee.lost == Some(site) {
            return Ok(());
        }
        if let Some(by) = referee.in_hand.get(&at).filter(|by| site_of(by) == site || !is_blind) {
            return Err(format!("which {by} has handed to a person"));
        }
        // A step posts its hold and then looks, so it is never blind to another's steps.
        let is_excused = referee.has_wiped || (is_blind && !is_step);
        let is_foreign = |by: &&String| site_of(by) != site && !referee.is_forgotten(site_of(by));
        if let Some(by) = by_step(at).filter(is_foreign).filter(|_| !is_excused) {
            return Err(format!("which {by} has out of service"));
        }
        if holder(at).is_some() {
            return Ok(());
        }
        for (owner, fleet) in referee.fleets.iter().enumerate().filter(|(_, it)| it.members.contains(&at)) {
            // A fleet's budget binds another only while it has hosts out itself.
            let has_a_say =
                fleet.members.iter().any(|it| holder(*it) == Some(owner)) && !referee.is_forgotten(owner);
            if owner != site && (is_blind || !has_a_say) {
                continue;
            }
            let counts = |other: &usize| {
                let is_seen = !is_blind && referee.fleets[site].members.contains(other);
                *other == at || holder(*other).is_some_and(|by| by == owner || is_seen)
            };
            let out = Vec::from_iter(fleet.members.iter().copied().filter(counts));
            let is_kept = match fleet.rule {
                Rule::MostDown(most) => out.len() <= most,
                Rule::Quorum => 2 * out.len() < fleet.members.len(),
                Rule::OneRack => BTreeSet::from_iter(out.iter().map(|at| self.machines[*at].rack)).len() == 1,
            };
            if !is_kept {
                return Err(format!(
                    "and so the machines {out:?} are out, past {:?} of site {owner}",
                    fleet.rule
                ));
            }
        }
        Ok(())
    }
}
