//! Saying that another fleet's ledger is gone for good: an entry of `spec.goneLedgers`.

use serde_json::json;

use crate::api::{Duration, HostFleet, Lifecycle, OtherLedger};
use crate::cli::Failure;
use crate::cli::store::Objects;
use crate::plan::listed;

/// Returns the fleet once it has inherited that ledger's holds, and what to tell the person.
pub async fn declare(
    objects: &Objects,
    fleet: &HostFleet,
    ledger: &str,
    timeout: Duration,
) -> Result<(HostFleet, String), Failure> {
    let name = fleet.name();
    let other = match others(fleet).find(|other| other.ledger == ledger) {
        Some(other) if other.served => {
            let way_out = "release its hosts there";
            return Err(
                format!("HostFleet {} is in this cluster, and is not gone; {way_out}", other.fleet).into()
            );
        }
        Some(other) => other,
        None => {
            let known = listed(others(fleet).map(|other| format!("{} ({})", other.ledger, other.fleet)));
            let only = if known.is_empty() {
                "nor any other; leave --gone out".into()
            } else {
                format!("only {known}")
            };
            return Err(format!("fleet {name} sees no ledger {ledger:?} on its hosts, {only}; `rollgate status` shows the fleets that it waits for").into());
        }
    };
    let mut other = other.clone();
    // What the fleet last saw of it may be old. The first try brings a round, which shows the latest.
    for _ in 0..2 {
        let now = say(objects, name, &other, timeout).await?;
        let later = others(&now).find(|it| it.ledger == ledger).cloned();
        match later {
            Some(later) => other = later,
            None => return Ok((now, told(name, &other))),
        }
    }
    Err(format!("HostFleet {} goes on posting, so it is not gone; release its hosts there", other.fleet)
        .into())
}

/// Returns the fleet once it has buried that revision, or has found a later one.
async fn say(
    objects: &Objects,
    name: &str,
    other: &OtherLedger,
    timeout: Duration,
) -> Result<HostFleet, Failure> {
    let gone = json!({"goneLedgers": {&other.ledger: other.revision}});
    let written = objects.merge::<HostFleet>(name, gone).await?;
    let judged = |now: HostFleet| {
        let is_later =
            others(&now).find(|it| it.ledger == other.ledger).map(|it| it.revision > other.revision);
        let is_settled = now.status.as_ref().is_some_and(|status| status.sharing.round.ended_at.is_some());
        is_later.unwrap_or(is_settled).then_some(now)
    };
    let waited = objects.wait_for(&written, timeout.std(), judged).await;
    let way_out = "see whether one is running, or wait longer with --timeout";
    Ok(waited
        .ok_or_else(|| format!("that is stored, but no controller has carried it out yet; {way_out}"))?)
}

fn told(name: &str, other: &OtherLedger) -> String {
    let held = listed(other.holds.iter().map(|hold| &hold.host));
    let rest =
        if held.is_empty() { held } else { format!(" What it held is now held by fleet {name}: {held}.") };
    format!("The ledger of HostFleet {} is taken to be gone.{rest}", other.fleet)
}

fn others(fleet: &HostFleet) -> impl Iterator<Item = &OtherLedger> {
    fleet.status.iter().flat_map(|status| &status.elsewhere)
}
