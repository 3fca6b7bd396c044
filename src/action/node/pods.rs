//! Which pods a drain takes off a Node: kubectl's rules, and `waitForPods`.

use crate::api::{DrainNode, Duration, Time};
use crate::host::nodes::{Cordon, Keeper, Node, Pod};

/// A scheduler has heard of a cordon by then, so a pod that comes later was placed in spite of it.
const SCHEDULER_LAG: Duration = Duration::seconds(30);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Stays,
    Evicted,
    Awaited,
    /// Nothing is evicted while there is such a pod.
    Refused(&'static str),
}

pub fn fate(pod: &Pod, drain: &DrainNode, began: Time) -> Fate {
    match pod.keeper {
        Keeper::Node => Fate::Stays,
        // Evicting each replacement in turn would never end.
        _ if came_despite_cordon(pod, began) => Fate::Stays,
        _ if pod.is_terminating => Fate::Awaited,
        _ if pod.has_finished => Fate::Evicted,
        _ if drain.wait_for_pods.as_ref().is_some_and(|selector| selector.matches(&pod.labels)) => {
            Fate::Awaited
        }
        Keeper::Nobody if !drain.force => Fate::Refused("has no controller to replace it (set force)"),
        _ if pod.has_empty_dir && !drain.delete_empty_dir_data => {
            Fate::Refused("would lose its emptyDir (set deleteEmptyDirData)")
        }
        Keeper::Controller | Keeper::Nobody => Fate::Evicted,
    }
}

/// Whether finding it on a cordoned Node shows that the drain has been undone.
pub fn is_intruder(pod: &Pod, node: &Node) -> bool {
    // Another's cordon may have come after a spell without one, in the same second as the pod.
    let doubt = Duration::seconds((node.cordon == Some(Cordon::Foreign)).into());
    let is_excused = node.cordoned_at.map_or(pod.is_pinned, |since| came_despite_cordon(pod, since + doubt));
    pod.keeper != Keeper::Node && !pod.tolerates_cordon && !pod.has_finished && !is_excused
}

pub fn ignores_cordons(pod: &Pod) -> bool {
    pod.tolerates_cordon || pod.is_pinned
}

fn came_despite_cordon(pod: &Pod, since: Time) -> bool {
    pod.created_at >= if ignores_cordons(pod) { since } else { since + SCHEDULER_LAG }
}
