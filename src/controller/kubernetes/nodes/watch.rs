//! The few changes of Nodes that bear on a budget, out of a stream of heartbeats.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use k8s_openapi::api::core::v1 as core;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Client};

use super::PAGE;
use crate::controller::kubernetes::watch::{REWATCH, WATCH_SECONDS, is_forbidden};
use crate::host::nodes::Node;
use crate::plan::Vigour;

const ASK_AGAIN: Duration = Duration::from_secs(60);

pub fn changes(client: &Client) -> BoxStream<'static, Node> {
    let config = watcher::Config::default().timeout(WATCH_SECONDS).page_size(PAGE);
    let events = watcher(Api::<core::Node>::all(client.clone()), config).filter_map(|event| async move {
        if let Err(error) = &event {
            tracing::warn!(%error, "Nodes cannot be watched, so one that dies and is deleted between two lists goes unseen");
            tokio::time::sleep(if is_forbidden(error) { ASK_AGAIN } else { REWATCH }).await;
        }
        event.ok()
    });
    let mut unready = BTreeMap::new();
    let news = move |event: Event<core::Node>| {
        let (node, is_gone) = match event {
            Event::InitApply(node) | Event::Apply(node) => (Node::from(node), false),
            Event::Delete(node) => (Node::from(node), true),
            Event::Init | Event::InitDone => return std::future::ready(None),
        };
        let before = match node.vigour() {
            vigour if vigour == Vigour::Ready || is_gone => unready.remove(&node.entry.name),
            vigour => unready.insert(node.entry.name.clone(), vigour),
        };
        std::future::ready((is_gone || before.unwrap_or(Vigour::Ready) != node.vigour()).then_some(node))
    };
    events.filter_map(news).boxed()
}
