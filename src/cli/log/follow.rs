//! `log --follow`: each line once, from the record of running steps as long as that has it, and then from the step's own.

use std::collections::{HashMap, HashSet};

use futures::StreamExt;
use serde_json::json;

use super::Args;
use crate::api::{
    LatestLines, Lifecycle, OUTPUT_FORMAT, OperationRecord, Place, RollingOperation, StepResult, StepStatus,
};
use crate::cli::history::{History, whole_output};
use crate::cli::output::{self, Screen, Tone, printed_lines};
use crate::cli::store::{Objects, Trouble};
use crate::cli::view::advice::undriven;
use crate::cli::view::{step_title, verdict};
use crate::cli::{Exit, Failure, Options, Outcome};
use crate::controller::scribe::live_record_name;
use crate::engine::awaits_a_person;

struct Follower<'a> {
    args: &'a Args,
    objects: &'a Objects,
    wants_json: bool,
    ended: HashSet<String>,
    /// By record. A step that has ended has had them all.
    lines_shown: HashMap<String, usize>,
}

pub async fn run(args: &Args, history: History, objects: &Objects, options: &Options) -> Outcome {
    let (ended, lines_shown) = Default::default();
    let mut follower = Follower { args, objects, wants_json: options.wants_json(), ended, lines_shown };
    follower.show_ends(&history.steps, args.full).await?;
    let mut operation = history.operation;
    let mut versions = objects.observe::<RollingOperation>(&args.name);
    let mut live = objects.observe::<OperationRecord>(&live_record_name(&operation));
    if !is_at_rest(&operation) && objects.is_undriven(&args.name) {
        output::note(undriven(&args.name, options));
    }
    while !is_at_rest(&operation) {
        tokio::select! {
            Some(version) = versions.next() => {
                let Some(version) = heard(version)? else { continue };
                let gone = "it has been deleted; `rollgate get rop` lists those that are left";
                let next = version.filter(|it| it.id() == operation.id()).ok_or(gone)?;
                // Steps may have ended and moved to a record between two versions.
                let known = |step: &StepStatus| follower.ended.contains(&identity(step));
                let has_gap = next.state().cursor.records > 0 && !next.state().steps.iter().any(known);
                let steps = if has_gap { History::of(next.clone(), objects).await?.steps } else { next.state().steps.clone() };
                follower.show_ends(&steps, true).await?;
                operation = next;
            }
            Some(record) = live.next() => {
                let latest = heard(record)?.flatten().and_then(|record| record.spec.live);
                let steps = latest.filter(|it| it.format == OUTPUT_FORMAT).into_iter().flat_map(|it| it.steps);
                steps.into_iter().try_for_each(|lines| follower.show_latest(&lines))?;
            }
        }
    }
    if !operation.is_finished() {
        output::note(format_args!(
            "It needs a person; see `{}`.",
            options.command(&format!("status {}", args.name))
        ));
    }
    Ok(Exit::Success)
}

fn heard<K>(version: Result<K, Trouble>) -> Result<Option<K>, Failure> {
    match version {
        Ok(version) => Ok(Some(version)),
        Err(Trouble::Passing(_)) => Ok(None),
        Err(Trouble::Lasting(why)) => Err(why.into()),
    }
}

fn is_at_rest(operation: &RollingOperation) -> bool {
    let status = operation.state();
    let is_asked =
        |step: &StepStatus| status.halts.iter().any(|halt| halt.step.as_ref() == Some(&step.place.name));
    let runs = status.steps.iter().any(|step| step.result == StepResult::Running && !is_asked(step));
    operation.is_finished()
        || (awaits_a_person(operation) && !runs && status.observed_generation == operation.generation())
}

fn identity(step: &StepStatus) -> String {
    format!("{} {} {}", step.host, step_title(step), step.started_at.micros())
}

impl Follower<'_> {
    async fn show_ends(&mut self, steps: &[StepStatus], in_full: bool) -> Result<(), Failure> {
        for step in steps.iter().filter(|step| step.finished_at.is_some()) {
            if !self.ended.insert(identity(step)) || !self.args.picks(&step.host, &step.place) {
                continue;
            }
            let shown = step.output.clone().and_then(|record| self.lines_shown.insert(record, usize::MAX));
            let whole = if in_full { whole_output(step, self.objects).await? } else { None };
            let message = step.message.as_deref().unwrap_or_default();
            let (why, part) = match step.result {
                StepResult::Ok | StepResult::Changed => ("", message),
                _ => message.split_once('\n').unwrap_or((message, "")),
            };
            let text = whole.as_deref().unwrap_or(part).lines();
            let rest = Vec::from_iter(text.skip(shown.unwrap_or_default())).join("\n");
            self.print(&step.host, step.ran_on.as_ref(), &step.place, &rest)?;

            let (screen, (tone, result)) = (Screen::detect(), verdict(step.result));
            let (host, title) = (name(&step.host), output::harmless(&step_title(step)));
            let mut lines = vec![format!("{host} {title} {}", screen.paint(tone, result))];
            lines.extend(screen.wrap(2, why));
            output::lines(&if self.wants_json { vec![json!({"ended": step}).to_string()] } else { lines })?;
        }
        Ok(())
    }

    fn show_latest(
        &mut self,
        LatestLines { record, host, ran_on, step, after, text }: &LatestLines,
    ) -> Result<(), Failure> {
        let shown = self.lines_shown.get(record).copied().unwrap_or_default();
        let lines = Vec::from_iter(text.lines());
        if !self.args.picks(host, step) || after + lines.len() <= shown {
            return Ok(());
        }
        let gap = (*after > shown)
            .then(|| format!("[... {} lines; `log --full` will have them ...]\n", after - shown));
        self.lines_shown.insert(record.clone(), after + lines.len());
        self.print(
            host,
            ran_on.as_ref(),
            step,
            &(gap.unwrap_or_default() + &lines[shown.saturating_sub(*after)..].join("\n")),
        )
    }

    fn print(&self, host: &str, ran_on: Option<&String>, step: &Place, text: &str) -> Result<(), Failure> {
        let site = ran_on.map(|site| format!(" on {site}")).unwrap_or_default();
        let lead = Screen::detect().paint(Tone::Faint, &format!("{}{site} |", name(host)));
        let show = |line: String| match self.wants_json {
            true => {
                json!({"host": host, "ranOn": ran_on, "phase": step.phase, "name": step.name, "line": line})
                    .to_string()
            }
            false => format!("{lead} {line}"),
        };
        Ok(output::lines(&Vec::from_iter(printed_lines(text).into_iter().map(show)))?)
    }
}

fn name(host: &str) -> &str {
    if host.is_empty() { "(once)" } else { host }
}
