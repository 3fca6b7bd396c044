//! Kubernetes Nodes as hosts. Only `rebooting` has kubelets; the rest write what a kubelet would.

mod cordons;
mod draining;
mod fixture;
mod health;
mod own_node;
mod rebooting;
mod vanishing;
