//! The transition table of a host, against its diagram and its invariants.

use std::collections::BTreeSet;

use crate::api::{Choice, Place, StepPhase, Time};
use crate::engine::host::{Exit, Intent, Move, State, Tried};
use crate::engine::step::Position;

/// The arrows of the diagram under this heading of the architecture, as `A --> B: label`.
pub fn arrows(heading: &str) -> BTreeSet<String> {
    let (_, section) = include_str!("../../docs/architecture.md").split_once(heading).unwrap();
    let diagram = section.split("```").nth(1).unwrap();
    diagram
        .lines()
        .map(str::trim)
        .filter(|line| line.contains("-->") && !line.contains("[*]"))
        .map(String::from)
        .collect()
}

fn position(name: &str) -> Position {
    Position::new(&Place { phase: StepPhase::Drain, name: name.into() })
}

/// Every state with every move, and where that leads.
fn rows() -> Vec<(State, Move, State)> {
    let (at, next) = (position("this"), Some(position("next")));
    let mut states = vec![
        State::Due { at: at.clone(), patience: None },
        State::Finished,
        State::Marking { patience: None },
    ];
    for may_yet_run in [false, true] {
        let tried = Tried { at: at.clone(), may_yet_run };
        states.push(State::Running { tried: tried.clone(), deadline: None, intent: Intent::Stored });
        states.extend([State::Halted(Some(tried.clone())), State::Leaving(Exit::Abandoned(Some(tried)))]);
    }
    states.push(State::Halted(None));
    let moves = [
        Move::Begin(None),
        Move::StepDone(next.clone()),
        Move::StepDone(None),
        Move::NextSite,
        Move::Retry,
        Move::Unchanged,
        Move::Divert(next),
        Move::Halt,
        Move::ReadBack(Choice::Retry, Time::default()),
        Move::Mark,
        Move::Complete,
        Move::PassOver,
        Move::GiveBack,
        Move::Abandon,
        Move::LoseHold,
    ];
    let pairs = states.iter().flat_map(|state| moves.iter().map(move |by| (state, by)));
    pairs
        .filter_map(|(state, by)| Some((state.clone(), by.clone(), state.clone().next(by.clone())?)))
        .collect()
}

fn name(variant: impl std::fmt::Debug) -> String {
    format!("{variant:?}").chars().take_while(char::is_ascii_alphabetic).collect()
}

#[test]
fn the_diagram_of_a_host_shows_every_transition_and_no_other() {
    let one_a_move = |arrow: &String| {
        let (ends, moves) = arrow.split_once(": ").unwrap();
        Vec::from_iter(moves.split(", ").map(|by| format!("{ends}: {by}")))
    };
    let drawn: BTreeSet<_> = arrows("## A host").iter().flat_map(one_a_move).collect();
    let table =
        rows().into_iter().map(|(from, by, to)| format!("{} --> {}: {}", name(from), name(to), name(by)));
    assert_eq!(drawn, table.collect());
}

#[test]
fn no_transition_breaks_an_invariant() {
    for (from, by, to) in rows() {
        let row = format!("{from:?} on {by:?} to {to:?}");
        assert_ne!(name(&from), "Leaving", "nothing takes an exit back: {row}");
        assert_eq!(from.may_yet_run(), to.may_yet_run(), "only an answer ends the doubt: {row}");
        let [was, is] =
            [&from, &to].map(|state| state.position().map(|at| (at.place.name.clone(), at.attempt)));
        if let Some(((was, old), (is, new))) = was.zip(is) {
            assert!(
                was == is || matches!(by, Move::StepDone(_) | Move::Divert(_)),
                "the step changes: {row}"
            );
            assert_eq!(new > old, matches!(by, Move::Begin(_)), "only Begin makes an attempt: {row}");
        }
        if to == State::Leaving(Exit::BackInService) {
            assert!(from.position().is_none(), "it is released with a step left: {row}");
        }
    }
}
