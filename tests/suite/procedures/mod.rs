//! The typed actions, and what a Procedure can do around them. `reboot` and `systemd` go only to `Site::full`.

mod before_and_after;
mod bootstraps;
mod files;
mod from_git;
mod notifications;
mod power;
mod reboots;
mod refusals;
mod requests;
mod results;
mod rollbacks;
mod run_keys;
mod run_on;
mod scale_outs;
mod shared_state;
mod stop_and_start;
mod units;
mod waits;
mod slow {
    mod haproxy_example;
}

use crate::fixture::*;

/// A step that logs `name`, and then these words, rendered.
fn say(name: &str, words: &str) -> Value {
    json!({"name": name, "command": {"argv": ["svc", "mark", name, words]}})
}

fn on(host: &str, step: Value) -> Value {
    with(step, json!({"runOn": {"host": host}}))
}

fn notifying(names: &[&str], step: Value) -> Value {
    with(step, json!({"notify": names}))
}

fn all() -> Value {
    json!({"hosts": ["*"]})
}

fn only(hosts: &[&str]) -> Value {
    json!({"hosts": hosts})
}

/// The counts of `progress` or of `recap` that are named.
#[track_caller]
fn assert_counts(counts: &Value, expected: Value) {
    assert_eq!(with(counts.clone(), expected), *counts);
}

/// Waits for the operation to halt for this reason, with these words.
#[track_caller]
fn halts_saying(roll: &Operation, reason: &str, words: &[&str]) -> Value {
    let halt = roll.halts(reason);
    assert_mentions(text(&halt["message"]), words);
    halt
}

/// What the latest step said. A halt has only its last line.
fn last_message(roll: &Operation) -> String {
    text(&items(&roll.status()["steps"]).last().unwrap()["message"]).to_owned()
}

#[track_caller]
fn cancel(roll: &Operation) {
    roll.set(json!({"cancel": true}));
    rollgate_lab::wait_until("the cancellation", || roll.status()["phase"] == "Cancelled");
}
