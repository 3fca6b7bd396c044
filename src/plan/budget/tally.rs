//! Counting unavailable hosts against a limit, and saying what that comes to.

use std::collections::BTreeSet;

use super::{Limit, Rule};
use crate::api::Strings;
use crate::plan::{Down, Host, hosts, listed};

impl Limit {
    /// A failing host is shown with a check that counts against this limit.
    pub(super) fn cause<'a>(&self, down: &Down<'a>) -> Down<'a> {
        let Down::Failing(host, failures, applicable) = *down else { return *down };
        let counted = failures.iter().position(|failure| self.checks.contains(&failure.name));
        Down::Failing(host, &failures[counted.unwrap_or(0)..], applicable)
    }

    pub(in crate::plan) fn tally<'a>(&'a self, down: &[Down<'a>]) -> Tally<'a> {
        let mut tally = Tally { limit: self, hosts: 0, former_members: 0, domains: BTreeSet::new() };
        for down in down.iter().filter(|down| self.counts(down)) {
            tally.hosts += 1;
            tally.former_members += usize::from(!down.host().is_some_and(|host| self.covers(host)));
            let labels =
                down.host().map(|host| &*host.labels).into_iter().chain(down.hold().map(|hold| &hold.labels));
            tally.domains.extend(labels.filter_map(|labels| self.domain(labels)));
            tally.domains.extend(matches!(down, Down::Missing).then_some("that of a missing Node"));
        }
        tally
    }

    pub(in crate::plan) fn leftover(&self, down: &[Down]) -> Leftover {
        let ((used, most), spent) = (self.usage(down), self.tally(down).domains);
        let spent = spent.into_iter().map(String::from).collect();
        Leftover { limit: self.clone(), room: most.saturating_sub(used), spent }
    }

    fn domain<'a>(&self, labels: &'a Strings) -> Option<&'a str> {
        if let Rule::Domains { key, .. } = &self.rule { labels.get(key).map(String::as_str) } else { None }
    }
}

/// What a limit has left, as a number of hosts. Under `maxDomains`, each is taken to be in a domain of its own.
#[derive(Debug)]
pub struct Leftover {
    pub limit: Limit,
    pub room: usize,
    /// The domains that have a host down already.
    spent: BTreeSet<String>,
}

impl Leftover {
    pub fn is_drawn_on_by(&self, host: &Host) -> bool {
        self.limit.covers(host) && self.limit.domain(&host.labels).is_none_or(|it| !self.spent.contains(it))
    }
}

/// What counts against one limit.
#[derive(Clone)]
pub struct Tally<'a> {
    pub limit: &'a Limit,
    pub(super) hosts: usize,
    /// Held hosts that have since been relabelled or removed: they keep their budgets.
    pub(super) former_members: usize,
    pub(super) domains: BTreeSet<&'a str>,
}

impl<'a> Tally<'a> {
    pub fn add(&mut self, host: &'a Host) {
        self.hosts += 1;
        self.domains.extend(self.limit.domain(&host.labels));
    }

    pub fn is_within(&self) -> bool {
        self.allows(self.hosts, self.domains.len())
    }

    pub fn has_room_for(&self, host: &Host) -> bool {
        let new_domain = self.limit.domain(&host.labels).is_some_and(|domain| !self.domains.contains(domain));
        // An unknown limit shapes no batch; it refuses whichever is formed.
        matches!(self.limit.rule, Rule::Unknown(_))
            || self.allows(self.hosts + 1, self.domains.len() + usize::from(new_domain))
    }

    fn allows(&self, hosts: usize, domains: usize) -> bool {
        match self.limit.rule {
            Rule::AtMost(most) => hosts <= most,
            Rule::AtLeast { needed, of } => hosts + needed <= of + self.former_members,
            Rule::Majority { of } => 2 * hosts < of + self.former_members,
            Rule::Domains { most, .. } => domains <= most,
            Rule::Unknown(_) => false,
        }
    }

    /// The numbers, and those of `down` that use the limit up.
    pub fn explain(&self, down: &[Down]) -> String {
        let counted = down.iter().filter(|down| self.limit.counts(down));
        let causes = listed(counted.map(|down| self.limit.cause(down)));
        if causes.is_empty() { self.describe() } else { format!("{}: {causes}", self.describe()) }
    }

    fn describe(&self) -> String {
        let title = &self.limit.title;
        let staying =
            |of: usize| format!("{} of {} would stay available", of.saturating_sub(self.hosts), hosts(of));
        match &self.limit.rule {
            Rule::AtMost(most) => {
                format!("{} would be unavailable, the limit is {most} ({title})", hosts(self.hosts))
            }
            Rule::AtLeast { needed, of } if *needed > of + self.former_members => {
                format!("{title} needs {needed} but has only {}, so it can never be met", hosts(*of))
            }
            Rule::AtLeast { needed, of } => {
                format!("{}, {title} needs {needed}", staying(of + self.former_members))
            }
            Rule::Majority { of } => {
                let of = of + self.former_members;
                format!("{}, {title} needs a quorum of {}", staying(of), of / 2 + 1)
            }
            Rule::Domains { key, most } => format!(
                "hosts would be unavailable in {} values of {key:?} ({}), {title} allows {most}",
                self.domains.len(),
                listed(&self.domains)
            ),
            Rule::Unknown(why) => format!("{title} cannot be judged ({why})"),
        }
    }
}
