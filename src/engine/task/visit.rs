//! A visit to the boards of some hosts, or of all.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::{FleetStatus, HostFleet, OtherLedger, Time};
use crate::plan::{Fleet, Host, Posted, Postings};

#[derive(Debug)]
pub struct VisitTask {
    pub hosts: Vec<Host>,
    pub postings: Postings,
    /// Otherwise it only reads.
    pub posts: bool,
    /// What the last round found.
    pub known: Vec<OtherLedger>,
    /// The hosts, in order, on which the ledger has a standing hold. Only with these is a ledger buried.
    pub inherited: Option<Vec<String>>,
    /// By host: what the fleets without SSH that list its address would post. The controller reads that live.
    pub served: BTreeMap<String, Vec<Posted>>,
}

/// Hosts go by their positions in the fleet.
#[derive(Debug, Default)]
pub struct Visited {
    pub ended_at: Time,
    pub others: Vec<OtherLedger>,
    /// Those that could not be told.
    pub missed: BTreeSet<usize>,
    /// A digest of what other ledgers say on each, if they say anything.
    pub heard: BTreeMap<usize, String>,
    /// The highest of any journal.
    pub epoch: u64,
}

/// A hold, to be posted on its host before any step.
#[derive(Debug)]
pub struct Claim {
    pub host: Host,
    pub entry: Posted,
    /// The sign-in did not reach this host.
    pub was_missed: bool,
}

impl VisitTask {
    pub fn new(object: &HostFleet, status: &FleetStatus, fleet: &Fleet, hosts: Vec<Host>) -> Self {
        Self {
            hosts,
            postings: Postings::new(object, status, Some(fleet), &status.holds),
            // A fleet that has never had anything to say leaves no trace.
            posts: status.sharing.revision > 0,
            known: status.elsewhere.clone(),
            inherited: None,
            served: BTreeMap::new(),
        }
    }
}
