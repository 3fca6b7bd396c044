//! Reaching hosts: SSH, host keys, the runner and its journal, and plain TCP and HTTP.

#[cfg(test)]
pub mod contract;
mod http;
mod network;
mod node_pods;
pub mod nodes;
pub mod openssh;
mod parked;
mod recent;
mod runner;
mod ssh;
mod tcp;
mod transport;

pub use network::Network;
pub use node_pods::{NODE_POD_LABEL, NodePods};
#[cfg(target_os = "linux")]
pub use runner::command_line;
pub use ssh::scan::{ScannedKey, Scanner};
pub use transport::*;
