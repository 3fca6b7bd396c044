//! `drainNode` and `uncordonNode`. Both may be repeated, so they need no journal.

mod drain;
mod last_drain;
mod pods;

use self::last_drain::LastDrain;
use crate::api::StepOutcome;
use crate::engine::{Ended, NodeTask, Reply};
use crate::host::nodes::{Cordon, Node, NodeEdit, NodeError};
use crate::plan::{NodeAction, listed};
use crate::reach::Reach;

/// An error is a reply that came early.
type Tried = Result<Reply, Reply>;

pub async fn act_on_node(reach: &Reach, task: &NodeTask) -> Reply {
    let tried = async {
        let node = read(reach, &task.node).await?;
        let last = node.drain.as_deref().and_then(LastDrain::read);
        if last.as_ref().is_some_and(|last| last.has_overtaken(task)) {
            let why = "a later hold or step has drained the Node, says its annotation rollgate.io/drain";
            return Ok(Reply::Failed(why.into(), Ended::default()));
        }
        match &task.action {
            NodeAction::Drain(rules) => drain::drain(reach, task, &node, last, rules).await,
            NodeAction::Uncordon => uncordon(reach, &node).await,
        }
    };
    tried.await.unwrap_or_else(|reply| reply)
}

/// Fails if the Node has been put back to work since its drain.
pub async fn confirm_drained(reach: &Reach, name: &str) -> Reply {
    let asked_at = reach.clock.now();
    let confirmed = async {
        let node = read(reach, name).await?;
        if node.cordon.is_none() {
            return Ok(Reply::Failed("somebody has uncordoned the Node".into(), Ended::default()));
        }
        let pods = reach.nodes.pods_on(name).await?;
        Tried::Ok(match listed(pods.iter().filter(|pod| pods::is_intruder(pod, &node))) {
            none if none.is_empty() => Reply::Drained(asked_at),
            pods => Reply::Failed(format!("the Node has pods again: {pods}"), Ended::default()),
        })
    };
    confirmed.await.unwrap_or_else(|reply| reply)
}

async fn uncordon(reach: &Reach, node: &Node) -> Tried {
    Ok(match &node.cordon {
        None => succeeded(false, "it was not cordoned"),
        Some(Cordon::OfFleet(fleet)) if *fleet == reach.fleet.id => {
            reach.nodes.edit(node, &NodeEdit::Uncordon).await?;
            succeeded(true, "uncordoned")
        }
        Some(_) => succeeded(false, "somebody else has cordoned it, so it stays cordoned"),
    })
}

async fn read(reach: &Reach, name: &str) -> Result<Node, Reply> {
    let node = reach.nodes.node(name).await?;
    node.ok_or_else(|| Reply::Failed("the Node does not exist".into(), Ended::default()))
}

fn succeeded(changed: bool, output: &str) -> Reply {
    let result = StepOutcome { changed, ..StepOutcome::default() };
    Reply::Succeeded(Ended { result, output: output.into(), ..Ended::default() })
}

impl From<NodeError> for Reply {
    fn from(error: NodeError) -> Self {
        match error {
            NodeError::Forbidden(why) => Self::Failed(why, Ended::default()),
            NodeError::Conflict | NodeError::NotNow(_) => Self::Pending(error.to_string()),
        }
    }
}
