//! Forming batches that fit.

use std::collections::HashMap;

use super::budget::{Members, Tally};
use super::{Down, Host, Limit};

/// What the limits have left, as a batch is filled.
#[derive(Default)]
pub struct Room<'a> {
    tallies: Vec<Tally<'a>>,
    down: Vec<Down<'a>>,
    by_selector: Vec<usize>,
    /// There may be thousands of replica sets, of which a host is in few.
    by_name: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Room<'a> {
    pub fn new(limits: impl IntoIterator<Item = &'a Limit>, down: &[Down<'a>]) -> Self {
        let mut room = Self { down: down.to_vec(), ..Self::default() };
        for (index, limit) in limits.into_iter().enumerate() {
            room.tallies.push(limit.tally(down));
            match &limit.members {
                Members::Matching(_) => room.by_selector.push(index),
                Members::Named(names) => {
                    names.iter().for_each(|name| room.by_name.entry(name).or_default().push(index))
                }
            }
        }
        room
    }

    /// Takes the first `size` of `candidates` that fit together. None that it leaves out could be added.
    pub fn fill(mut self, candidates: impl IntoIterator<Item = &'a Host>, size: usize) -> Vec<&'a Host> {
        candidates.into_iter().filter(|host| self.take(host)).take(size).collect()
    }

    /// Why `host` would not fit, even alone.
    pub fn refusal(&self, host: &'a Host) -> Option<String> {
        let mut tallies = self.covering(host).map(|index| &self.tallies[index]);
        let mut tally = tallies.find(|tally| !tally.has_room_for(host))?.clone();
        tally.add(host);
        let why = tally.explain(&self.down);
        let remedy = tally.limit.remedy().map(|remedy| format!(". {remedy}")).unwrap_or_default();
        Some(format!("{} can never go: even with every other host healthy, {why}{remedy}", host.name))
    }

    /// A limit that is exceeded before any host goes.
    pub fn exhausted(&self) -> Option<String> {
        let why = self.tallies.iter().find(|tally| !tally.is_within())?.explain(&self.down);
        Some(format!("no host can ever go: even with every host in service healthy, {why}"))
    }

    fn take(&mut self, host: &'a Host) -> bool {
        let fits = self.covering(host).all(|index| self.tallies[index].has_room_for(host));
        if fits {
            let covering: Vec<_> = self.covering(host).collect();
            covering.into_iter().for_each(|index| self.tallies[index].add(host));
        }
        fits
    }

    fn covering(&self, host: &Host) -> impl Iterator<Item = usize> {
        let by_selector = self.by_selector.iter().filter(|index| self.tallies[**index].limit.covers(host));
        by_selector.chain(self.by_name.get(host.name.as_str()).into_iter().flatten()).copied()
    }
}
