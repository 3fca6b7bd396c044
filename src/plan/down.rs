use std::fmt;

use super::{Host, NODE_DELETED, head};
use crate::api::{Hold, HoldState, OtherHold, OtherLedger};

/// A check or gate that did not pass.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub name: String,
    pub message: String,
}

/// How a host fared in a sweep that it did not pass.
#[derive(Clone, Debug)]
pub struct Ailment {
    pub failed: Vec<Failure>,
    /// The names of all its checks.
    pub applicable: Vec<String>,
}

/// A host that is unavailable, and why.
#[derive(Clone, Copy, Debug)]
pub enum Down<'a> {
    OutOfService(&'a Host),
    /// With the checks that it fails, and the names of all its checks.
    Failing(&'a Host, &'a [Failure], &'a [String]),
    /// It was held at some time since the sweep began.
    Unprobed(&'a Host),
    /// A held host counts even after it has been removed from the fleet.
    Held(Option<&'a Host>, &'a Hold),
    /// Another fleet holds the machine.
    Elsewhere(&'a Host, &'a OtherLedger, &'a OtherHold),
    /// A Node short of `expectedCount`. Nothing else is known of it, so any selector may have picked it.
    Missing,
}

impl<'a> Down<'a> {
    pub fn name(&self) -> &'a str {
        match *self {
            Self::OutOfService(host) | Self::Failing(host, ..) | Self::Unprobed(host) => &host.name,
            Self::Held(_, hold) => &hold.host,
            Self::Elsewhere(host, ..) => &host.name,
            Self::Missing => "a Node",
        }
    }

    pub fn host(&self) -> Option<&'a Host> {
        match *self {
            Self::OutOfService(host) | Self::Failing(host, ..) | Self::Unprobed(host) => Some(host),
            Self::Held(host, _) => host,
            Self::Elsewhere(host, ..) => Some(host),
            Self::Missing => None,
        }
    }

    pub fn hold(&self) -> Option<&'a Hold> {
        if let Self::Held(_, hold) = *self { Some(hold) } else { None }
    }

    /// What the check that it fails has said.
    pub fn error(&self) -> Option<String> {
        let Self::Failing(host, [failure, ..], _) = self else { return None };
        Some(format!("{}: {}", host.name, head(&failure.message, 200)))
    }

    /// Whether it is in the hands of a person or another fleet, who will give it back in their own time.
    pub fn is_lent(&self) -> bool {
        matches!(self, Self::Elsewhere(..)) || self.hold().is_some_and(|hold| hold.reason.is_some())
    }

    pub fn active_hold(&self) -> Option<&'a Hold> {
        self.hold().filter(|hold| hold.state == HoldState::Active)
    }
}

impl fmt::Display for Down<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name();
        match self {
            Self::OutOfService(host) => {
                write!(f, "{name} is out of service")?;
                host.out_of_service.iter().try_for_each(|reason| write!(f, " ({reason})"))
            }
            Self::Failing(_, [failure, ..], _) if failure.message == NODE_DELETED => {
                write!(f, "{name} is missing ({NODE_DELETED})")
            }
            Self::Failing(_, failures, _) => {
                write!(f, "{name} fails check")?;
                failures.iter().take(1).try_for_each(|failure| write!(f, " {:?}", failure.name))
            }
            Self::Missing => write!(f, "{name} is missing from nodes.expectedCount"),
            Self::Unprobed(_) => write!(f, "{name} has not been probed since its last hold"),
            Self::Elsewhere(_, other, OtherHold { owner, reason, .. }) => {
                write!(f, "{name} is held by {} of HostFleet {}", owner.operation, other.fleet)?;
                reason.iter().try_for_each(|reason| write!(f, " ({reason})"))
            }
            Self::Held(_, Hold { owner, reason: Some(reason), .. }) => {
                write!(f, "{name} is held by {} ({reason})", owner.operation)
            }
            Self::Held(_, hold) => match hold.state {
                HoldState::Active => write!(f, "{name} is held by {}", hold.owner.operation),
                HoldState::Abandoned => write!(f, "{name} was abandoned by {}", hold.owner.operation),
            },
        }
    }
}
