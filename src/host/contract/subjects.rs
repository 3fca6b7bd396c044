//! What every `Transport` must show of steps that run on a host for the sake of others.

use futures::future::join;

use super::{Fixture, finished, has_started, launch};
use crate::host::{Answer, Machine, Opened, Program, Refusal, StepRequest};
use crate::plan::Retirement;

/// A step for `subject`, in a journal that has been opened for it.
pub async fn visit(
    host: &dyn Fixture,
    subject: &str,
    epoch: u64,
    program: Program,
) -> (Machine, StepRequest) {
    let machine = Machine { subject: Some(subject.into()), ..host.machine() };
    let Ok(Opened::Ready(identity)) = host.transport().open(&machine, epoch).await else {
        panic!("not opened")
    };
    let (journal_id, launch) = (identity.journal_id, Some(launch(program)));
    (machine, StepRequest { key: "key".into(), epoch, journal_id, boot_id: None, launch })
}

pub async fn send(host: &dyn Fixture, (machine, request): &(Machine, StepRequest)) -> Answer {
    host.transport().step(machine, request).await.unwrap()
}

pub async fn each_subject_has_its_own_keys_and_epochs(host: &dyn Fixture) {
    let older = visit(host, "a", 1, host.exits("a", 0)).await;
    let newer = visit(host, "b", 7, host.exits("b", 0)).await;
    super::Epoch::open(host, 9).await;
    assert_eq!([send(host, &newer).await, send(host, &older).await], [finished(0, "b"), finished(0, "a")]);
}

pub async fn subjects_take_turns_and_one_that_waits_can_be_closed(host: &dyn Fixture) {
    let first = visit(host, "a", 1, host.blocks("first")).await;
    let second = visit(host, "b", 1, host.exits("second", 0)).await;
    let third = visit(host, "c", 1, host.exits("third", 0)).await;
    let closing = (third.0.clone(), StepRequest { launch: None, ..third.1.clone() });
    let others = async {
        has_started(host, "first").await;
        let meddle = async {
            for _ in 0..50 {
                host.pause().await;
            }
            assert_eq!(send(host, &closing).await, Answer::Closed);
            assert_eq!(host.runs("second"), 0);
            host.release("first");
        };
        join(join(send(host, &second), send(host, &third)), meddle).await.0
    };
    let answers = join(send(host, &first), others).await;
    assert_eq!(answers, (finished(0, "first"), (finished(0, "second"), Answer::Closed)));
    assert_eq!(host.runs("third"), 0);
}

pub async fn a_step_that_was_killed_keeps_nobody_waiting(host: &dyn Fixture) {
    let first = visit(host, "a", 1, host.blocks("first")).await;
    let second = visit(host, "b", 1, host.exits("second", 0)).await;
    tokio::select! {
        answer = send(host, &first) => panic!("it ended early: {answer:?}"),
        () = has_started(host, "first") => host.kill_steps(),
    }
    assert_eq!([send(host, &second).await, send(host, &first).await], [finished(0, "second"), Answer::Lost]);
}

pub async fn only_the_journals_of_what_is_over_are_retired(host: &dyn Fixture) {
    let run = async |subject: &str, epoch, key: &str| {
        let (machine, request) = visit(host, subject, epoch, host.exits(subject, 0)).await;
        let step = (machine, StepRequest { key: key.into(), ..request });
        assert_eq!(send(host, &step).await, finished(0, subject));
        (subject.to_owned(), step)
    };
    let gone = run("gone", 3, "over.step").await.1;
    let kept = [
        run("held", 4, "over.step").await,
        run("newer", 6, "over.step").await,
        run("live", 2, "overt.step").await,
    ];
    let unused = visit(host, "unused", 1, host.exits("unused", 0)).await;
    let own = super::Epoch::open(host, 3).await;
    let own_step = own.starting("over.step", host.exits("own", 0));
    own.send(&own_step).await;

    let busy = visit(host, "busy", 1, host.blocks("busy")).await;
    let retirement = Retirement {
        operations: vec!["other".into(), "over".into()],
        subjects: vec!["unused".into(), "busy".into()],
        through_epoch: 5,
        held_epochs: vec![4],
    };
    let retire = async {
        has_started(host, "busy").await;
        host.transport().retire(&host.machine(), &retirement).await.unwrap();
        host.release("busy");
    };
    assert_eq!(join(send(host, &busy), retire).await.0, finished(0, "busy"));
    assert_eq!(own.send(&own_step).await, finished(0, "own"));
    for (subject, step) in &kept {
        assert_eq!((send(host, step).await, host.runs(subject)), (finished(0, subject), 1));
    }

    // Not even after a late `open` does a late step run.
    host.transport().open(&gone.0, 3).await.unwrap();
    for late in [&gone, &unused] {
        assert_eq!(send(host, late).await, Answer::Refused(Refusal::OtherJournal));
    }
    assert_eq!((host.runs("gone"), host.runs("unused")), (1, 0));
}
