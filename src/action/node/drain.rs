//! One try at a drain. All that the next try needs is on the Node, so any controller can make it.

use futures::StreamExt;

use super::pods::{Fate, fate, ignores_cordons};
use super::{LastDrain, Tried, succeeded};
use crate::api::{DrainNode, Duration};
use crate::engine::{Ended, NodeTask, Reply};
use crate::host::nodes::{Node, NodeEdit, NodeError, Pod};
use crate::plan::listed;
use crate::reach::Reach;

const CONCURRENT_EVICTIONS: usize = 8;

pub async fn drain(
    reach: &Reach,
    task: &NodeTask,
    node: &Node,
    last: Option<LastDrain>,
    rules: &DrainNode,
) -> Tried {
    match last.filter(|last| last.is(task)) {
        None => begin(reach, task, node).await?,
        Some(own) if own.is_closed => return Ok(Reply::Closed),
        Some(_) if !task.is_forbidden && node.cordon.is_none() => {
            return Ok(Reply::Failed("somebody has uncordoned the Node".into(), Ended::default()));
        }
        Some(_) => {}
    }
    if task.is_forbidden {
        return Ok(Reply::Stopped);
    }

    let pods = reach.nodes.pods_on(&task.node).await?;
    let with = |wanted| pods.iter().filter(|pod| fate(pod, rules, task.began) == wanted).collect::<Vec<_>>();
    let refusals = listed(pods.iter().filter_map(|pod| match fate(pod, rules, task.began) {
        Fate::Refused(why) => Some(format!("pod {pod} {why}")),
        Fate::Stays | Fate::Evicted | Fate::Awaited => None,
    }));
    if !refusals.is_empty() {
        return Ok(Reply::Failed(refusals, Ended::default()));
    }
    let (evicted, too_soon) = (with(Fate::Evicted), task.began + Duration::seconds(1) - reach.clock.now());
    // A pod's time is in whole seconds, and its replacement must be seen to be younger than the drain.
    if too_soon > Duration::ZERO && evicted.iter().any(|pod| ignores_cordons(pod)) {
        reach.clock.sleep(too_soon.min(Duration::seconds(1))).await;
    }
    let mut obstacles = evict(reach, &evicted).await?;
    obstacles.extend(with(Fate::Awaited).iter().map(|pod| match pod.is_terminating {
        true => format!("pod {pod} is terminating"),
        false => format!("pod {pod} is left to finish"),
    }));
    if obstacles.is_empty() {
        obstacles = attached(reach, node, &with(Fate::Stays)).await?;
    }
    Ok(match obstacles.is_empty() {
        true => succeeded(true, "drained"),
        false => Reply::Pending(listed(obstacles)),
    })
}

/// The cordon, its owner and the attempt's key are one write, so a key cordons at most once. An attempt that may
/// no longer start is closed by a write too, which a late copy of the cordon then loses to.
async fn begin(reach: &Reach, task: &NodeTask, node: &Node) -> Result<(), Reply> {
    // The clock is read after the Node, so a controller that was paused before the write loses the swap.
    let is_closed = task.is_forbidden || task.start_by.is_some_and(|limit| reach.clock.now() > limit);
    let drain = LastDrain::of(task, is_closed).to_string();
    if is_closed {
        reach.nodes.edit(node, &NodeEdit::Mark { drain }).await?;
        return Err(Reply::Closed);
    }
    let edit = match node.cordon {
        None => NodeEdit::Cordon { fleet: reach.fleet.id.clone(), drain },
        Some(_) => NodeEdit::Mark { drain },
    };
    Ok(reach.nodes.edit(node, &edit).await?)
}

/// Says what each pod is waiting for, those that were refused first.
async fn evict(reach: &Reach, pods: &[&Pod]) -> Result<Vec<String>, Reply> {
    let asked = futures::stream::iter(0..pods.len()).map(|at| reach.nodes.evict(pods[at]));
    let answers: Vec<_> = asked.buffered(CONCURRENT_EVICTIONS).collect().await;
    let (mut refused, mut going) = (Vec::new(), Vec::new());
    for (pod, answer) in pods.iter().zip(answers) {
        match answer {
            Ok(()) => going.push(format!("pod {pod} is terminating")),
            Err(error @ NodeError::Forbidden(_)) => return Err(error.into()),
            Err(why) => refused.push(format!("pod {pod} cannot be evicted: {why}")),
        }
    }
    Ok([refused, going].concat())
}

/// The volumes that are still to detach. Those of the pods that stay never will.
async fn attached(reach: &Reach, node: &Node, staying: &[&Pod]) -> Result<Vec<String>, Reply> {
    let mut kept = std::collections::BTreeSet::new();
    for pod in staying {
        for claim in &pod.claims {
            kept.extend(reach.nodes.volume_of(&pod.namespace, claim).await?);
        }
    }
    let mut volumes = reach.nodes.attachments(&node.entry.name).await?;
    volumes.retain(|volume| !kept.contains(volume));
    // Volumes without a CSI driver show only here, under names that cannot be traced to a claim.
    if volumes.is_empty() && node.attached_volumes.len() > kept.len() {
        volumes.clone_from(&node.attached_volumes);
    }
    Ok(volumes.iter().map(|volume| format!("volume {volume} is still attached")).collect())
}
