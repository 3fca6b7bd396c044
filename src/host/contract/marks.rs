//! What every `Transport` must show of a host's marks.

use futures::future::join_all;

use super::{Epoch, Fixture};
use crate::api::Notes;
use crate::host::{Marked, Refusal};
use crate::plan::{Marks, MarksRequest, NotesWrite};

fn notes(key: &str) -> Notes {
    Notes {
        run_key: Some(key.into()),
        due: vec!["a 'step'\n\\ $(é)".into()],
        unproven: vec!["/etc/a b".into()],
    }
}

async fn send(host: &dyn Fixture, request: MarksRequest) -> Marked {
    host.transport().marks(&host.machine(), &request).await.unwrap()
}

async fn write(host: &dyn Fixture, epoch: u64, serial: u32, key: &str) -> Marked {
    let notes = Some(NotesWrite { epoch, serial, notes: notes(key) });
    send(host, MarksRequest { notes, ..MarksRequest::read("patch") }).await
}

pub async fn the_newest_notes_count_however_late_the_others_come(host: &dyn Fixture) {
    assert_eq!(send(host, MarksRequest::read("patch")).await, Ok(Marks::default()));
    for (epoch, serial, key, newest) in
        [(9, 9, "a", "a"), (9, 10, "b", "b"), (9, 9, "late", "b"), (9, 10, "again", "b"), (10, 1, "c", "c")]
    {
        assert_eq!(write(host, epoch, serial, key).await.unwrap().notes, notes(newest), "{key}");
    }
    assert_eq!(send(host, MarksRequest::read("patch")).await.unwrap().notes, notes("c"));
    assert_eq!(send(host, MarksRequest::read("another")).await, Ok(Marks::default()));
}

pub async fn notes_of_an_old_epoch_are_refused(host: &dyn Fixture) {
    Epoch::open(host, 5).await;
    assert_eq!(write(host, 4, 1, "late").await, Err(Refusal::OldEpoch(5)));
    assert_eq!(send(host, MarksRequest::read("patch")).await, Ok(Marks::default()));
}

pub async fn one_bootstrap_wins_and_marks_outlast_epochs(host: &dyn Fixture) {
    let claim =
        |by: usize| MarksRequest { bootstrapped_by: Some(by.to_string()), ..MarksRequest::read("patch") };
    let winners = join_all((0..6).map(|by| send(host, claim(by)))).await;
    let winner = winners[0].clone().unwrap().bootstrapped_by;
    assert!(winner.is_some() && winners.iter().all(|marks| *marks == winners[0]), "{winners:?}");

    Epoch::open(host, 1).await;
    write(host, 1, 1, "key").await.unwrap();
    let joined = MarksRequest { joined_by: Some("first".into()), ..MarksRequest::read("patch") };
    send(host, joined).await.unwrap();
    Epoch::open(host, 2).await;
    let expected = Marks {
        notes: notes("key"),
        joined_by: Some("first".into()),
        bootstrapped_by: winner,
        ..Marks::default()
    };
    assert_eq!(send(host, claim(7)).await, Ok(expected));

    for (run, by, has_completed) in
        [("a1", None, false), ("a1", Some("me"), true), ("b2", None, false), ("a1", None, true)]
    {
        let (run, completed_by) = (Some(run.into()), by.map(String::from));
        let marks = send(host, MarksRequest { run, completed_by, ..MarksRequest::read("patch") }).await;
        assert_eq!(marks.unwrap().has_completed, has_completed);
    }
}
