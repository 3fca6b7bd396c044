//! What every `Transport` must show of a machine's board.

use futures::future::join_all;

use super::{Epoch, Fixture};
use crate::api::Work;
use crate::plan::{Board, Posted, Posting};

fn entry(ledger: &str, revision: u64, operation: &str) -> Posted {
    let at_work = Some(Work { operation: operation.into(), ..Work::default() });
    let posting = Posting { fleet: "a 'fleet'\n\\ $(é)".into(), at_work, ..Posting::default() };
    Posted { ledger: ledger.into(), place: "0a".into(), revision, is_buried: false, posting }
}

async fn visit(host: &dyn Fixture, entries: &[Posted]) -> Board {
    host.transport().board(&host.machine(), entries).await.unwrap()
}

pub async fn the_newest_posting_counts_however_late_the_others_come(host: &dyn Fixture) {
    assert_eq!(visit(host, &[]).await, Board::default());
    let burial = Posted { is_buried: true, posting: Posting::default(), ..entry("a1", 10, "") };
    for (posted, newest) in [
        (entry("a1", 9, "a"), entry("a1", 9, "a")),
        (entry("a1", 10, "b"), entry("a1", 10, "b")),
        (entry("a1", 9, "late"), entry("a1", 10, "b")),
        (burial.clone(), burial.clone()),
        (entry("a1", 10, "b"), burial),
        (entry("a1", 11, "alive"), entry("a1", 11, "alive")),
    ] {
        assert_eq!(visit(host, &[posted]).await, Board { entries: vec![newest], ..Board::default() });
    }
    Epoch::open(host, 7).await;
    assert_eq!(visit(host, &[]).await.epoch, 7);
}

pub async fn of_any_two_that_post_at_once_one_sees_the_other(host: &dyn Fixture) {
    let entries = Vec::from_iter((0..6).map(|number| entry(&format!("b{number}"), 1, "roll")));
    let boards = join_all(entries.chunks(1).map(|entry| visit(host, entry))).await;
    for (one, other) in (0..6).flat_map(|one| (0..6).map(move |other| (one, other))) {
        let sees = |reader: usize, writer: usize| boards[reader].entries.contains(&entries[writer]);
        assert!(sees(one, other) || sees(other, one), "{one} and {other}: {boards:#?}");
    }
}
