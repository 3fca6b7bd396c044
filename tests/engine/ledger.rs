//! Epochs, and what edits do to holds.

use super::scene::Scene;
use crate::api::{Hold, HoldState, Time};
use crate::engine::ledger::Ledger;

#[test]
fn an_epoch_rises_whatever_the_clock_and_the_ledger_have_forgotten() {
    let mut scene = Scene::new("", "", "");
    let (first, now) = (scene.hold("host: h1").epoch, scene.now);
    assert_eq!(Ledger::of(Some(&scene.object)).next_epoch(Time::default()), first + 1);
    assert_eq!(Ledger::of(None).next_epoch(now), now.micros() as u64);
}

#[test]
fn a_sweep_stands_only_if_every_hold_since_its_start_is_still_there() {
    type Edit = fn(&mut Ledger, &Hold);
    let take: Edit = |ledger, old| {
        let hold = Hold { host: "h2".into(), epoch: ledger.next_epoch(Time::default()), ..old.clone() };
        ledger.put(hold);
    };
    let drop_last: Edit = |ledger, _| ledger.remove(&ledger.status().holds.last().unwrap().clone());
    for (edits, stands) in
        [(vec![], true), (vec![take], true), (vec![drop_last], true), (vec![take, drop_last], false)]
    {
        let mut scene = Scene::new("", "", "");
        let (hold, mut ledger) = (scene.hold("host: h1"), Ledger::of(Some(&scene.object)));
        let mark = ledger.snapshot();
        edits.iter().for_each(|edit| edit(&mut ledger, &hold));
        assert_eq!(ledger.accounts_for_all_since(&mark), stands, "{} edits", edits.len());
        assert!(!Ledger::of(None).accounts_for_all_since(&mark), "another fleet");
    }
}

#[test]
fn a_takeover_keeps_what_it_has_yet_to_shut_out() {
    type Edit = fn(&mut Ledger, &Hold);
    let rows: [(Edit, _); 2] = [
        (|ledger, hold| ledger.undo(hold), "old lb1"),
        (|ledger, hold| ledger.abandon(hold.clone()), "op lb1 lb2"),
    ];
    for (edit, expected) in rows {
        let mut scene = Scene::new("", "", "");
        let old = "{operation: old, operationUid: old, since: '2026-03-01T00:00:00Z', unsettledOn: [lb1]}";
        let hold = scene.hold(&format!("host: h1, unsettledOn: [lb2], takenFrom: {old}"));
        let mut ledger = Ledger::of(Some(&scene.object));
        edit(&mut ledger, &hold);
        let Hold { owner, state, epoch, .. } = &ledger.status().holds[0];
        assert_eq!(format!("{} {}", owner.operation, owner.open_sites.join(" ")), expected);
        assert_eq!((*state, *epoch), (HoldState::Abandoned, hold.epoch));
    }
}
