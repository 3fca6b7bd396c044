//! Taking hosts for a person or a program, and giving them back. A hold is a RollingOperation with `spec.hold`.

use std::time::Duration;

use futures::StreamExt;
use serde_json::{Value, json};

use super::store::{Objects, Trouble};
use super::view::advice::NO_CONTROLLER;

use super::{Failure, Options, output};
use crate::api::{
    Choice, Decision, Halt, Hold, HoldState, HostFleet, Lifecycle, RollingOperation, WaitReason,
};
use crate::plan::{CHECKS, IN_HAND};

/// How long a controller may take to show that it is there.
pub const FIRST_SIGN: Duration = Duration::from_secs(15);

/// What `hold` and `can-take` ask for.
#[derive(clap::Args)]
pub struct Wanted {
    /// The HostFleet
    pub fleet: String,
    /// Names or ranges; all are taken, or none
    #[arg(required = true, value_name = "HOST")]
    pub hosts: Vec<String>,
    /// Set aside a gate, or `windows`, that the fleet lists as overridable; may be repeated
    #[arg(long = "override", value_name = "NAME")]
    overrides: Vec<String>,
}

impl Wanted {
    /// A host that is down already counts once, since it is the likeliest to be handed to someone.
    pub fn spec(&self, reason: &str) -> Value {
        let overrides =
            (!self.overrides.is_empty()).then(|| json!({"names": self.overrides, "reason": reason}));
        json!({"fleet": self.fleet, "hosts": self.hosts, "hold": {"reason": reason}, "unhealthyTargets": "First",
               "overrides": overrides})
    }
}

pub enum Taken {
    Held(Vec<String>),
    /// Nothing is left of the request.
    Refused(String),
    /// A step has failed, and its host stays held.
    Halted(String),
}

/// Follows a hold until its hosts are handed over. Unless it `waits`, the first cause to wait is a refusal.
pub async fn take(objects: &Objects, mut operation: RollingOperation, waits: bool) -> Result<Taken, Failure> {
    let (mut versions, mut told) = (objects.follow(&operation).await?, None);
    loop {
        let status = operation.state();
        let is_handed =
            |host: &String| status.halts.iter().any(|it| is_in_hand(it) && it.host.as_ref() == Some(host));
        let in_hand = Vec::from_iter(status.hosts.iter().map(|it| it.name.clone()).filter(is_handed));
        if !in_hand.is_empty() && in_hand.len() == status.progress.total {
            return await_ledger(objects, &operation, &in_hand).await.map(|()| Taken::Held(in_hand));
        }
        if operation.is_finished() {
            return Ok(Taken::Refused(format!("{} has ended as {:?}", operation.name(), status.phase)));
        }
        let halt = status.halts.iter().find(|halt| !is_in_hand(halt));
        let waiting = status
            .waiting
            .as_ref()
            .filter(|it| it.reason >= WaitReason::Gate && it.reason != WaitReason::Approval);
        let why = halt.map(|halt| &halt.message).or(waiting.map(|waiting| &waiting.message));
        match (why, waiting.map(|waiting| waiting.reason)) {
            (Some(why), Some(WaitReason::InvalidSpec | WaitReason::MissingObject))
                if withdraw(objects, &operation).await? =>
            {
                return Ok(Taken::Refused(why.clone()));
            }
            (Some(why), _) if (!waits || halt.is_some()) && withdraw(objects, &operation).await? => {
                return Ok(Taken::Refused(why.clone()));
            }
            (Some(why), _) if halt.is_some() && !status.hosts.is_empty() => {
                return Ok(Taken::Halted(why.clone()));
            }
            (Some(why), _) if waits && told.replace(why.clone()).as_ref() != Some(why) => {
                output::note(format_args!("Waiting: {}", output::harmless(why)));
            }
            _ => {}
        }
        let patience = if status.observed_generation < 0 { FIRST_SIGN } else { Duration::MAX };
        match tokio::time::timeout(patience, versions.next()).await {
            Ok(Some(Ok(Some(version)))) => operation = version,
            Ok(Some(Err(Trouble::Passing(_)))) => {}
            Ok(Some(Err(Trouble::Lasting(why)))) => return Err(why.into()),
            Ok(Some(Ok(None)) | None) => {
                return Err(format!("{} has been deleted; run this command again", operation.name()).into());
            }
            Err(_) if withdraw(objects, &operation).await? => return Err(NO_CONTROLLER.into()),
            Err(_) => {}
        }
    }
}

/// Only then does the hold outlast its operation, and let other fleets go round it.
async fn await_ledger(
    objects: &Objects,
    operation: &RollingOperation,
    hosts: &[String],
) -> Result<(), Failure> {
    let is_ours = |hold: &&Hold| hold.owner.operation_uid == operation.id() && hold.reason.is_some();
    let shows = |fleet: HostFleet| {
        let status = fleet.status?;
        let is_posted = !status.sharing.is_telling()
            && status.sharing.sign_in.is_none_or(|sign_in| sign_in.work.operation != operation.name());
        (status.holds.iter().filter(is_ours).count() == hosts.len() && is_posted).then_some(())
    };
    // The hosts are held whether or not this comes in time.
    objects.wait_for(&objects.get(&operation.spec.fleet).await?, FIRST_SIGN, shows).await;
    Ok(())
}

/// Deletes the request, unless it has begun on a host. Says whether it did.
pub async fn withdraw(objects: &Objects, operation: &RollingOperation) -> Result<bool, Failure> {
    let cancel = |it: &RollingOperation| {
        let has_begun = it.state().hosts.iter().any(|host| host.touched || host.attempt > 0);
        Ok(if has_begun { json!({}) } else { json!({"spec": {"cancel": true}}) })
    };
    let written = objects.edit(operation.name(), cancel).await?;
    if written.spec.cancel {
        objects.delete(&written).await?;
    }
    Ok(written.spec.cancel)
}

pub fn is_in_hand(halt: &Halt) -> bool {
    halt.step.as_deref() == Some(IN_HAND) && halt.choices.contains(&Choice::Approve)
}

/// Asks for these hosts to be checked and resumed, or for that to be tried again.
pub async fn give_back(
    objects: &Objects,
    operation: &str,
    hosts: &[String],
    reason: Option<&str>,
) -> Result<RollingOperation, Failure> {
    let by = objects.store.user().await;
    let answer = |operation: &RollingOperation| {
        let is_open = |id: &String| operation.state().halts.iter().any(|halt| halt.id == *id);
        let halts =
            operation.state().halts.iter().filter(|halt| halt.host.iter().any(|it| hosts.contains(it)));
        let answers = Vec::from_iter(halts.filter_map(|halt| {
            let action = *halt.choices.iter().find(|it| matches!(it, Choice::Approve | Choice::Retry))?;
            // Whether a step whose outcome is unknown runs again is for `retry` to say.
            let is_safe = action == Choice::Approve || !halt.choices.contains(&Choice::MarkDone);
            is_safe.then(|| Decision {
                by: by.clone(),
                halt: halt.id.clone(),
                action,
                reason: reason.map(String::from),
                refresh_plan: false,
            })
        }));
        let is_kept = |it: &&Decision| is_open(&it.halt) && !answers.iter().any(|new| new.halt == it.halt);
        let kept = operation.spec.decisions.iter().filter(is_kept);
        Ok(json!({"spec": {"decisions": Vec::from_iter(kept.chain(&answers))}}))
    };
    objects.edit(operation, answer).await
}

/// Waits for a host that has been given back. The error says why it is still held.
pub async fn await_return(
    objects: &Objects,
    asked: &RollingOperation,
    host: &str,
    patience: Duration,
    options: &Options,
) -> Result<(), String> {
    let mut latest = "no controller has taken it up yet".to_owned();
    let ended = |operation: RollingOperation| {
        let status = operation.state();
        // The controller tries the checks again by itself.
        let is_answered = |halt: &Halt| {
            halt.step.as_deref() == Some(CHECKS)
                || operation.spec.decisions.iter().any(|it| it.halt == halt.id)
        };
        let mut halts = status.halts.iter().filter(|halt| halt.host.as_deref() == Some(host));
        if let Some(halt) = halts.find(|halt| !is_answered(halt)) {
            return Some(Err(format!(
                "{}; see `{}`",
                halt.message,
                options.command(&format!("status {}", operation.name()))
            )));
        }
        status
            .waiting
            .iter()
            .filter(|it| it.reason <= WaitReason::Gate)
            .for_each(|it| latest.clone_from(&it.message));
        // After its last host, it has yet to tell the other fleets.
        let is_through = operation.is_finished() || !status.hosts.is_empty();
        (is_through && !status.hosts.iter().any(|it| it.name == host)).then_some(Ok(()))
    };
    let outcome = objects.wait_for(asked, patience, ended).await;
    let fleet = objects.get::<HostFleet>(&asked.spec.fleet).await.map_err(|failure| failure.to_string())?;
    let Some(hold) = fleet.holds().find(|hold| hold.host == host) else {
        return Ok(());
    };
    match outcome {
        _ if hold.owner.operation_uid != asked.id() && hold.state == HoldState::Abandoned => Err(format!(
            "the hold is over, but {} had abandoned it. `rollgate release` ends that too, and with --resume runs the steps that it missed",
            hold.owner.operation
        )),
        _ if hold.owner.operation_uid != asked.id() => Ok(()),
        Some(Err(why)) => Err(why),
        Some(Ok(())) => Err(format!("{} has left it abandoned; `rollgate release` ends that", asked.name())),
        None => {
            Err(format!("{latest}. {}", release_stands(objects, &format!("watch {}", asked.name()), options)))
        }
    }
}

/// For one that has not ended in time. With a local store, it rests until `command` or a controller drives it.
pub fn release_stands(objects: &Objects, command: &str, options: &Options) -> String {
    match objects.foreground {
        Some(_) => format!("The release stands, and goes on with `{}`", options.command(command)),
        None => "The release stands, and ends the hold when it can".into(),
    }
}
