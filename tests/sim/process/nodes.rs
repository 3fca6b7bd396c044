use async_trait::async_trait;
use futures::stream::{self, BoxStream, StreamExt};
use tokio::sync::watch::Receiver;

use super::Process;
use crate::controller::store::StoreError;
use crate::host::nodes::{Node, NodeEdit, NodeError, Nodes, Pod};
use crate::plan::{OwnNode, Vigour};

fn not_now(error: StoreError) -> NodeError {
    NodeError::NotNow(error.to_string())
}

#[async_trait]
impl Nodes for Process {
    async fn all(&self) -> Result<Vec<Node>, NodeError> {
        self.read(|world| world.existing_nodes()).await.map_err(not_now)
    }

    fn watch(&self) -> BoxStream<'static, Node> {
        if self.sim.world().cluster.forbids_watch {
            return stream::pending().boxed();
        }
        let changes = self.sim.world().changes.subscribe();
        let shown =
            Vec::from_iter(self.sim.world().cluster.nodes.iter().map(|it| (it.is_deleted, Vigour::Ready)));
        let next = |(this, mut changes, mut shown): (Process, Receiver<()>, Vec<_>)| async move {
            loop {
                this.thaw().await;
                let news = (0..shown.len()).find_map(|at| {
                    let world = this.sim.world();
                    let (node, is_deleted) = (world.node(at), world.cluster.nodes[at].is_deleted);
                    let before = std::mem::replace(&mut shown[at], (is_deleted, node.vigour()));
                    (before != shown[at] && !(before.0 && is_deleted)).then_some(node)
                });
                match news {
                    Some(node) => return Some((node, (this, changes, shown))),
                    None => changes.changed().await.ok()?,
                }
            }
        };
        stream::unfold((self.clone(), changes, shown), next).boxed()
    }

    async fn node(&self, name: &str) -> Result<Option<Node>, NodeError> {
        Ok(self.all().await?.into_iter().find(|node| node.entry.name == name))
    }

    async fn edit(&self, node: &Node, edit: &NodeEdit) -> Result<(), NodeError> {
        let (node, edit) = (node.clone(), edit.clone());
        self.write(move |world| Ok(world.edit_node(&node, &edit))).await.map_err(not_now)?
    }

    async fn pods_on(&self, node: &str) -> Result<Vec<Pod>, NodeError> {
        self.read(|world| world.pods_on(world.machine_named(node), world.now())).await.map_err(not_now)
    }

    async fn evict(&self, pod: &Pod) -> Result<(), NodeError> {
        let uid = pod.uid.clone();
        self.write(move |world| Ok(world.evict(&uid))).await.map_err(not_now)?
    }

    async fn attachments(&self, _: &str) -> Result<Vec<String>, NodeError> {
        self.read(|_| Vec::new()).await.map_err(not_now)
    }

    async fn volume_of(&self, _: &str, _: &str) -> Result<Option<String>, NodeError> {
        self.read(|_| None).await.map_err(not_now)
    }

    async fn own_node(&self) -> Result<Option<OwnNode>, NodeError> {
        self.read(|world| world.own_node()).await.map_err(not_now)
    }
}
