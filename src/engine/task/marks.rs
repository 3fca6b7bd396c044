//! What the hosts' marks say before an operation begins.

use std::collections::BTreeMap;

use crate::engine::reason::Refusal;
use crate::plan::{Host, Marks, MarksRequest, listed};

#[derive(Debug)]
pub struct ReadMarksTask {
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
pub struct FoundMarks {
    pub by_host: BTreeMap<String, Result<Marks, String>>,
    /// For a Bootstrap: the hosts that pass their checks.
    pub alive: Vec<String>,
}

impl FoundMarks {
    /// The hosts that answered, and whose marks are so.
    pub fn hosts_where(&self, is_so: impl Fn(&Marks) -> bool) -> Vec<&str> {
        let found = self.by_host.iter().filter(|(_, marks)| marks.as_ref().is_ok_and(&is_so));
        found.map(|(name, _)| name.as_str()).collect()
    }

    /// Why this operation must not bootstrap these hosts.
    pub fn objection(&self, operation_id: &str) -> Option<Refusal> {
        let joined = self.hosts_where(|marks| marks.joined_by.is_some());
        let claimed =
            self.hosts_where(|marks| marks.bootstrapped_by.as_ref().is_some_and(|by| by != operation_id));
        if !joined.is_empty() {
            Some(Refusal::HaveJoined(listed(joined)))
        } else if !self.alive.is_empty() {
            Some(Refusal::AreAlive(listed(&self.alive)))
        } else if !claimed.is_empty() {
            Some(Refusal::AreClaimed(listed(claimed)))
        } else {
            let (host, why) =
                self.by_host.iter().find_map(|(name, marks)| Some((name, marks.as_ref().err()?)))?;
            Some(Refusal::Silent { host: host.clone(), why: why.clone() })
        }
    }
}
