//! Talking to a host's journal, and saying what came of it.

use futures::StreamExt;

use crate::api::{Duration, Endpoint, Journal};
use crate::engine::{OpenTask, Reply, journal_of_host};
use crate::host::{HostError, Opened, Refusal};
use crate::plan::{Marks, MarksRequest, Retirement};
use crate::reach::Reach;

/// Time to connect, and for the host to kill a step that is past its deadline.
pub const SLACK: Duration = Duration::seconds(45);
const CONCURRENT_RETIREMENTS: usize = 16;

pub async fn open_journal(reach: &Reach, task: &OpenTask) -> Reply {
    let opened = async {
        if let Some(claim) = &task.claim {
            super::board::claim(reach, claim).await?;
        }
        for site in &task.sites {
            open(reach, site, Some(&journal_of_host(&task.endpoint)), task.epoch).await?;
        }
        let journal = open(reach, &task.endpoint, None, task.epoch).await?;
        let marks = match &task.marks {
            Some(request) => Some(marks(reach, &task.endpoint, request).await?),
            None => None,
        };
        Ok(Reply::Opened(journal, marks))
    };
    opened.await.unwrap_or_else(|reply| reply)
}

pub async fn write_marks(reach: &Reach, endpoint: &Endpoint, request: &MarksRequest) -> Reply {
    marks(reach, endpoint, request).await.map_or_else(|reply| reply, |_| Reply::Marked)
}

/// A journal that stays does no harm, and a later operation tries again.
pub async fn retire_journals(reach: &Reach, sites: &[Endpoint], retirement: &Retirement) {
    let retire = |at: usize| async move {
        if let Ok(machine) = reach.machine(&sites[at], None) {
            answered(reach, SLACK, reach.transport.retire(&machine, retirement)).await.ok();
        }
    };
    futures::stream::iter(0..sites.len()).for_each_concurrent(CONCURRENT_RETIREMENTS, retire).await;
}

pub async fn open(
    reach: &Reach,
    endpoint: &Endpoint,
    subject: Option<&str>,
    epoch: u64,
) -> Result<Journal, Reply> {
    let machine = reach.machine(endpoint, subject).map_err(Reply::Denied)?;
    match answered(reach, SLACK, reach.transport.open(&machine, epoch)).await? {
        Opened::Ready(identity) => Ok(Journal { id: identity.journal_id, boot_id: identity.boot_id }),
        Opened::Busy => Err(Reply::Busy),
        Opened::Refused(refusal) => Err(refused(refusal)),
    }
}

async fn marks(reach: &Reach, endpoint: &Endpoint, request: &MarksRequest) -> Result<Marks, Reply> {
    let machine = reach.machine(endpoint, None).map_err(Reply::Denied)?;
    answered(reach, SLACK, reach.transport.marks(&machine, request)).await?.map_err(refused)
}

pub async fn answered<T>(
    reach: &Reach,
    limit: Duration,
    call: impl Future<Output = Result<T, HostError>>,
) -> Result<T, Reply> {
    match reach.clock.within(limit, call).await {
        Some(Ok(answer)) => Ok(answer),
        Some(Err(HostError::Unreachable(why))) => Err(Reply::Unreachable(why)),
        Some(Err(HostError::HostKey(why))) => Err(Reply::HostKeyMismatch(why)),
        Some(Err(HostError::Denied(why))) => Err(Reply::Denied(why)),
        None => Err(Reply::Unreachable(format!("no answer within {limit}"))),
    }
}

pub fn refused(refusal: Refusal) -> Reply {
    match refusal {
        Refusal::Storage(_) => Reply::Refused(refusal.to_string()),
        Refusal::OldEpoch(_) | Refusal::OtherJournal => Reply::Forgotten(refusal.to_string()),
        Refusal::Rebooted => Reply::Rebooted,
    }
}
