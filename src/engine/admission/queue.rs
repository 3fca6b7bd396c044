//! Waiting behind other operations.

use std::collections::BTreeSet;

use crate::api::{Lifecycle, OtherLedger, Phase, RollingOperation, WaitReason};
use crate::engine::reason::{Behind, Rival, Wait, WayBack, release_command};
use crate::engine::{Context, Output};
use crate::plan::{Down, listed};

/// Waits for holds to end. That is `Blocked` only if none of them will without a person.
pub fn wait_behind(cx: &Context, held: &[Down], how: Behind, out: &mut Output) {
    // A gate is asked again and again, and only one that is signed in can tell why it fails.
    if !matches!(how, Behind::Gate(_)) && held.iter().all(Down::is_lent) {
        let way_back = match held[0] {
            Down::Elsewhere(host, other, _) => {
                WayBack::Elsewhere(Rival::new(cx.operation, other, Some(&host.name)))
            }
            own => WayBack::Here(release_command(cx.operation, own.name())),
        };
        return out.wait(Wait::Held(listed(held.iter().map(Down::name)), how, way_back));
    }
    let holds = held.iter().filter_map(Down::hold);
    let owners: BTreeSet<_> = holds.map(|hold| hold.owner.operation.as_str()).collect();
    let is_stuck = |name: &&str| cx.sibling(name).is_some_and(awaits_a_person);
    let wait =
        if !owners.is_empty() && owners.iter().all(is_stuck) { Wait::StuckHolders } else { Wait::Holders };
    out.wait(wait(listed(&owners), how));
}

/// Waits for another fleet to hold fewer hosts.
pub fn wait_for_room(cx: &Context, other: &OtherLedger, how: Behind, out: &mut Output) {
    out.wait(Wait::Held(other.fleet.clone(), how, WayBack::Elsewhere(Rival::new(cx.operation, other, None))));
}

/// An older operation on this fleet that wants room, and could go if it had it.
pub fn older_in_queue<'a>(cx: &Context<'a>) -> Option<&'a RollingOperation> {
    let age = |operation: &&'a RollingOperation| (&operation.metadata.creation_timestamp, operation.name());
    cx.neighbours().filter(|other| wants_room(other) && age(other) < age(&cx.operation)).min_by_key(age)
}

/// All that other operations' decisions take from this one.
pub fn standing(operation: &RollingOperation) -> impl PartialEq {
    let times = (operation.state().started_at, operation.state().finished_at);
    (wants_room(operation), awaits_a_person(operation), times, operation.generation())
}

fn wants_room(operation: &RollingOperation) -> bool {
    let status = operation.state();
    !operation.is_cancelled()
        && match &status.waiting {
            Some(waiting) => waiting.reason == WaitReason::RunningOperation,
            None => status.phase == Phase::Admitting,
        }
}

pub fn awaits_a_person(operation: &RollingOperation) -> bool {
    use WaitReason::{Approval, Decision, DependencyFailed, InvalidSpec, Suspended};
    let status = operation.state();
    status.phase == Phase::Planned
        || status.waiting.as_ref().is_some_and(|waiting| match waiting.reason {
            Suspended => status.hosts.is_empty(),
            reason => [Approval, Decision, DependencyFailed, InvalidSpec].contains(&reason),
        })
}
