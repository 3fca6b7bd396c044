//! What the hosts' marks say before an operation begins.

use std::collections::BTreeMap;

use crate::plan::{Host, Marks, MarksRequest, head, listed};

#[derive(Debug)]
pub struct CensusTask {
    pub hosts: Vec<Host>,
    pub marks: MarksRequest,
    pub bootstrap: Option<BootstrapTask>,
}

/// The hosts' checks are run as well.
#[derive(Debug)]
pub struct BootstrapTask {
    pub operation_id: String,
    /// If nothing speaks against it, every host is marked as this operation's.
    pub claims: bool,
}

#[derive(Debug)]
pub struct Census {
    pub marks: BTreeMap<String, Result<Marks, String>>,
    /// For a Bootstrap: the hosts that pass their checks.
    pub alive: Vec<String>,
}

impl Census {
    /// The hosts that answered, and whose marks are so.
    pub fn hosts_where(&self, is_so: impl Fn(&Marks) -> bool) -> Vec<&str> {
        let found = self.marks.iter().filter(|(_, marks)| marks.as_ref().is_ok_and(&is_so));
        found.map(|(name, _)| name.as_str()).collect()
    }

    /// Why this operation must not bootstrap these hosts.
    pub fn objection(&self, operation_id: &str) -> Option<String> {
        let joined = self.hosts_where(|marks| marks.joined_by.is_some());
        let claimed =
            self.hosts_where(|marks| marks.bootstrapped_by.as_ref().is_some_and(|by| by != operation_id));
        if !joined.is_empty() {
            Some(format!("a cluster exists: marks/joined is in the stateDir of {}", listed(joined)))
        } else if !self.alive.is_empty() {
            Some(format!("a cluster exists: the checks pass on {}", listed(&self.alive)))
        } else if !claimed.is_empty() {
            Some(format!(
                "another Bootstrap has begun on {}; if it left nothing worth keeping, delete marks/bootstrap from \
                 each stateDir, or from the host's folder under machines/ there",
                listed(claimed)
            ))
        } else {
            let (host, why) =
                self.marks.iter().find_map(|(name, marks)| Some((name, marks.as_ref().err()?)))?;
            Some(format!("a cluster may exist: {host} cannot be asked ({})", head(why, 300)))
        }
    }
}
