//! What the fleet's status says of the other fleets.

use std::collections::BTreeMap;

use super::Context;
use crate::api::{Hold, OtherLedger, Sharing};
use crate::engine::Claim;
use crate::plan::{Down, Fleet, Host, Postings};

/// The other ledgers, and the hosts that they hold by name.
#[derive(Default)]
pub struct Elsewhere<'a> {
    pub ledgers: &'a [OtherLedger],
    pub held: BTreeMap<&'a str, Down<'a>>,
}

impl<'a> Elsewhere<'a> {
    pub fn new(ledgers: &'a [OtherLedger], fleet: &'a Fleet) -> Self {
        let holds = ledgers.iter().flat_map(|other| other.holds.iter().map(move |hold| (other, hold)));
        let held = holds.filter_map(|(other, hold)| {
            let host = fleet.inventory.get(&hold.host).filter(|host| host.out_of_service.is_none())?;
            Some((host.name.as_str(), Down::Elsewhere(host, other, hold)))
        });
        Self { ledgers, held: held.collect() }
    }
}

impl<'a> Context<'a> {
    pub fn sharing(&self) -> Option<&'a Sharing> {
        Some(&self.inputs.fleet_object?.status.as_ref()?.sharing)
    }

    /// The round that lets this fleet take hosts, if there is one and it was to the hosts as they are now.
    pub fn granted_in(&self) -> Option<u64> {
        self.sharing().filter(|sharing| sharing.round.machines == self.fleet.machines)?.granted_in()
    }

    pub fn claim(&self, hold: &Hold) -> Option<Claim> {
        let object = self.inputs.fleet_object?;
        let status = object.status.as_ref()?;
        let host = Host { name: hold.host.clone(), endpoint: hold.endpoint.clone(), ..Host::default() };
        let position = self.fleet.inventory.position(&hold.host);
        let was_missed = position.is_some_and(|at| status.sharing.round.missed.contains(at));
        Some(Claim { entry: Postings::new(object, status, None, [hold]).on(&host), host, was_missed })
    }
}
