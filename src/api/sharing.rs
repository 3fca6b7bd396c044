//! What a fleet's status keeps about the machines that it shares with other fleets.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{IndexSet, Owner, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Sharing {
    /// Rises with each change of what the hosts are to be told. A host keeps the highest.
    pub revision: u64,
    /// Set while an operation wants to take hosts, or works on some.
    pub sign_in: Option<SignIn>,
    /// The latest visit to every host.
    pub round: Round,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SignIn {
    #[serde(flatten)]
    pub work: Work,
    /// `Asking`: the hosts are told. `Yielding`: an older one of another fleet goes first. `Granted`: hosts may be taken.
    pub state: SignInState,
    /// The number of the round that granted it.
    pub granted_in: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Work {
    /// The operation's name.
    pub operation: String,
    /// When it started. Of two that ask at once, the older goes.
    pub since: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum SignInState {
    Asking,
    Yielding,
    Granted,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Round {
    /// From 1.
    pub number: u64,
    /// A digest of what it tells the hosts.
    pub tells: String,
    /// A digest of the hosts, whose positions the sets here and in `elsewhere` are of.
    pub machines: String,
    /// When the last host had answered, or failed to.
    pub ended_at: Option<Time>,
    /// The hosts that could not be told.
    #[schemars(with = "String")]
    pub missed: IndexSet,
    /// The hosts that are asked again for news.
    #[schemars(with = "String")]
    pub watched: IndexSet,
    /// A digest of what those said.
    pub heard: String,
}

/// Another fleet, here or in any other cluster, that has a say on some of these machines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct OtherLedger {
    /// Names it in `spec.goneLedgers`.
    pub ledger: String,
    /// The newest of its postings.
    pub revision: u64,
    /// Its HostFleet's namespace and name.
    pub fleet: String,
    /// The host that has that posting.
    pub seen_on: String,
    /// Its operation that is signed in. None of this fleet takes a host meanwhile.
    pub at_work: Option<Work>,
    /// Hosts of this fleet that it holds.
    pub holds: Vec<OtherHold>,
    /// What its budgets have left beside the hosts that it holds.
    pub rooms: Vec<OtherRoom>,
    /// It is known from this controller's own store, by address, and not from the hosts.
    #[serde(skip_serializing_if = "super::is_false")]
    pub served: bool,
    /// It is gone for good, and its holds are passing to this fleet.
    #[serde(skip_serializing_if = "super::is_false")]
    pub gone: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OtherHold {
    /// The host, by this fleet's name for it.
    pub host: String,
    #[serde(flatten)]
    pub owner: Owner,
    /// Why a person holds it, if one does.
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OtherRoom {
    /// The budget, as that fleet's messages name it.
    pub budget: String,
    /// How many of the hosts may be unavailable.
    pub room: usize,
    /// The hosts of this fleet that it counts.
    #[schemars(with = "String")]
    pub hosts: IndexSet,
}

impl Sharing {
    /// The work that the hosts are told of.
    pub fn at_work(&self) -> Option<&Work> {
        self.sign_in.as_ref().filter(|it| it.state != SignInState::Yielding).map(|it| &it.work)
    }

    pub fn granted_in(&self) -> Option<u64> {
        self.sign_in.as_ref().filter(|it| it.state == SignInState::Granted).map(|it| it.granted_in)
    }

    /// Whether the hosts have yet to be told something.
    pub fn is_telling(&self) -> bool {
        self.revision > 0 && self.round.ended_at.is_none()
    }
}

impl OtherLedger {
    /// The work that keeps this fleet from starting any.
    pub fn rival(&self) -> Option<&Work> {
        self.at_work.as_ref().filter(|_| !self.gone)
    }
}
