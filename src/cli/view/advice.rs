//! Why an operation is not moving, and the commands that get it going.

use super::{ago, verdict};
use crate::api::{
    Choice, Halt, HaltReason, Lifecycle, Phase, RollingOperation, StepStatus, Time, WaitReason, Waiting,
};
use crate::cli::Options;
use crate::cli::output::{Screen, Tone};
use crate::cli::words::ranges;
use crate::cli::words::shell_word;
use crate::plan::head;
use crate::plan::listed;

/// A whole batch may halt at once.
const SHOWN: usize = 3;

pub fn undriven(operation: &str, options: &Options) -> String {
    format!("No process drives {operation} now. To go on: {}", options.command(&format!("watch {operation}")))
}

pub struct Adviser<'a> {
    pub operation: &'a RollingOperation,
    /// Where a halt's output is looked for.
    pub steps: &'a [StepStatus],
    pub options: &'a Options,
    pub screen: Screen,
    pub now: Time,
}

impl Adviser<'_> {
    /// Paragraphs, each after an empty line.
    pub fn advise(&self, every_halt: bool) -> Vec<String> {
        let status = self.operation.state();
        let (shown, others) =
            status.halts.split_at(status.halts.len().min(if every_halt { usize::MAX } else { SHOWN }));
        let mut lines: Vec<_> = shown.iter().flat_map(|halt| self.halt(halt)).collect();
        if !others.is_empty() {
            let hosts = listed(ranges(others.iter().filter_map(|halt| halt.host.as_deref())));
            lines.extend(self.paragraph(Tone::Bad, &format!("And {} more", others.len()), &hosts));
            let ways = [("status", "--all", "show every halt"), ("retry", "--all", "retry every halt")];
            lines.extend(self.commands(&ways));
        }
        if let Some(why) = objection(self.operation) {
            lines.extend(self.paragraph(Tone::Bad, "Not accepted", why));
        }
        if let Some(waiting) = status.waiting.as_ref().filter(|waiting| !is_for_a_halt(waiting)) {
            lines.extend(self.wait(waiting));
        } else if status.observed_generation < 0 {
            lines.extend(self.paragraph(Tone::Changed, "Not picked up yet", NO_CONTROLLER));
        } else if let Some(verdict) = status.plan.as_ref().and_then(|plan| plan.verdict.as_ref()) {
            let text = format!("{verdict}\nTo start it, set dryRun to false.");
            lines.extend(self.paragraph(Tone::Good, "A dry run", &text));
        } else if let (Phase::Failed, 0, [ready, ..]) =
            (status.phase, status.progress.failed, &*status.conditions)
        {
            lines.extend(self.paragraph(Tone::Bad, &ready.reason, &ready.message));
        } else if let (Phase::Succeeded, 0, 1.., Some(key)) =
            (status.phase, status.progress.done, status.progress.skipped, &self.operation.spec.run_key)
        {
            let text = format!(
                "Besides those that are retired or set aside, a host that has completed the runKey {key:?} is skipped. A new change needs a new runKey."
            );
            lines.extend(self.paragraph(Tone::Changed, "No host was rolled", &text));
        }
        lines
    }

    pub fn about_holds(&self, hosts: &[String]) -> Vec<String> {
        if hosts.is_empty() {
            return Vec::new();
        }
        let names = listed(ranges(hosts.iter().map(String::as_str)));
        let text = format!("{names}\nA held host counts against every budget. Once it is repaired:");
        let mut lines = self.paragraph(Tone::Bad, "Still held", &text);
        let fleet = &self.operation.spec.fleet;
        lines.extend(
            hosts.iter().take(SHOWN).map(|host| self.command(&format!("release {fleet} {host} --resume"))),
        );
        lines
    }

    fn halt(&self, halt: &Halt) -> Vec<String> {
        let mut title = format!("{:?}", halt.reason);
        title.extend(halt.host.iter().map(|host| format!(" on {host}")));
        title += &format!(", since {}", ago(halt.since, self.now));
        let step = self.cause(halt);
        let output = Vec::from_iter(step.iter().flat_map(|it| &it.message).flat_map(|it| it.lines().skip(1)));
        // The message ends with a line of the output, for those who see nothing else.
        let mut quotes = output.iter().map(|line| format!(" ({})", head(line.trim(), 200)));
        let what = quotes.find_map(|quote| halt.message.strip_suffix(&quote)).unwrap_or(&halt.message);
        let tone = if halt.reason == HaltReason::Approval { Tone::Changed } else { Tone::Bad };
        let mut lines = self.paragraph(tone, &title, what);
        lines.extend(output.iter().map(|line| format!("  | {}", self.screen.paint(Tone::Plain, line))));
        if let Some(step) =
            step.filter(|it| it.output.is_some() && output.iter().any(|line| line.ends_with("...")))
        {
            let host = halt.host.iter().map(|host| format!(" --host {host}"));
            let which = format!("{} --step {}", String::from_iter(host), shell_word(&step.place.name));
            lines.push("  All of it:".into());
            lines.push(self.command(&format!("log {} --full{which}", self.operation.name())));
        }
        if halt.reason == HaltReason::BudgetExceeded {
            lines.push("  What is out, and why:".into());
            lines.push(self.command(&format!("hosts {} --out", self.operation.spec.fleet)));
        }
        lines.extend(self.screen.wrap(2, next_move(halt.reason)));

        let rivals = self.operation.state().halts.iter().filter(|other| other.host == halt.host).count();
        let which = match (&halt.host, rivals, self.operation.state().halts.len()) {
            (Some(host), 1, _) => format!("--host {host}"),
            (None, _, 1) => String::new(),
            _ => format!("--halt {}", halt.id),
        };
        let choices = halt.choices.iter().map(|it| (it.command(), which.as_str(), effect(*it, halt.reason)));
        lines.extend(self.commands(&choices.chain([CANCEL]).collect::<Vec<_>>()));
        lines
    }

    fn cause(&self, halt: &Halt) -> Option<&StepStatus> {
        let is_cause = |step: &&StepStatus| {
            step.host == halt.host.as_deref().unwrap_or_default()
                && verdict(step.result).0 == Tone::Bad
                && (step.finished_at == Some(halt.since) || halt.reason == HaltReason::RolledBack)
        };
        self.steps.iter().rfind(is_cause)
    }

    fn wait(&self, waiting: &Waiting) -> Vec<String> {
        let title = format!("{:?}, since {}", waiting.reason, ago(waiting.since, self.now));
        let mut text = waiting.message.clone();
        text.extend(waiting.until.map(|until| format!("\nUntil {until}.")));
        let tone = if self.operation.state().phase == Phase::Blocked { Tone::Bad } else { Tone::Changed };
        let mut lines = self.paragraph(tone, &title, &text);
        match waiting.reason {
            WaitReason::Suspended => lines.extend(self.commands(&[("unsuspend", "", "go on"), CANCEL])),
            WaitReason::InvalidSpec | WaitReason::MissingObject => {
                let text = "It goes on by itself once that is mended. For other targets or params, delete it and create it anew.";
                lines.extend(self.screen.wrap(2, text));
            }
            WaitReason::HeldByOperation | WaitReason::DependencyFailed => {
                let other = waiting.on.split([',', ' ']).next().unwrap_or_default();
                lines.push(self.command(&format!("status {other}")));
            }
            _ => {}
        }
        lines
    }

    fn paragraph(&self, tone: Tone, title: &str, text: &str) -> Vec<String> {
        [vec![String::new(), self.screen.paint(tone, title)], self.screen.wrap(2, text)].concat()
    }

    fn command(&self, words: &str) -> String {
        format!("    {}", self.screen.paint(Tone::Strong, &self.options.command(words)))
    }

    /// Each is a verb, its flags and its effect. The effect is a comment, so a whole line can be pasted.
    fn commands(&self, commands: &[(&str, &str, &str)]) -> Vec<String> {
        let row = |(verb, flags, effect): &(&str, &str, &str)| {
            let command =
                self.options.command(format!("{verb} {} {flags}", self.operation.name()).trim_end());
            vec![(Tone::Strong, command), (Tone::Faint, format!("# {effect}"))]
        };
        let rows: Vec<_> = commands.iter().map(row).collect();
        let widest = |column: usize| rows.iter().map(|row| row[column].1.len()).max().unwrap_or_default();
        if self.screen.size.is_none_or(|(columns, _)| 6 + widest(0) + widest(1) <= columns) {
            return self.screen.table(4, &rows);
        }
        rows.iter()
            .flat_map(|row| row.iter().rev())
            .map(|(tone, text)| format!("    {}", self.screen.paint(*tone, text)))
            .collect()
    }
}

const CANCEL: (&str, &str, &str) = ("cancel", "", "end the roll");
pub const NO_CONTROLLER: &str =
    "No controller has seen it. Is `rollgate controller` running, and does it serve this namespace?";

pub fn is_for_a_halt(waiting: &Waiting) -> bool {
    matches!(waiting.reason, WaitReason::Decision | WaitReason::Approval)
}

/// Why the controller does not act on the newest decision.
pub fn objection(operation: &RollingOperation) -> Option<&str> {
    let message = &operation.state().waiting.as_ref()?.message;
    message
        .starts_with(crate::engine::OBJECTION)
        .then(|| message.split_once(". ").map_or(message.as_str(), |(why, _)| why))
}

fn next_move(reason: HaltReason) -> &'static str {
    match reason {
        HaltReason::BudgetExceeded => "Make room, or correct the check if the hosts are well. Then:",
        HaltReason::GateFailed => "Mend what the gate watches, or override it. Then:",
        HaltReason::StepFailed => "Mend the cause. After you apply a mended Procedure, add --refresh-plan:",
        HaltReason::StepTimedOut => "See on the host whether the step's work goes on. Then:",
        HaltReason::ReadyTimeout => "The host has not been resumed. Repair it, then:",
        HaltReason::PostcheckFailed => {
            "The host has been resumed, and may be serving badly. Repair it, then:"
        }
        HaltReason::SoakFailed => "Find out whether the maintenance caused this. Then:",
        HaltReason::HostUnreachable => "Restore access to the host. Then:",
        HaltReason::HostKeyMismatch => "Verify the key at the host's console, and mend known_hosts. Then:",
        HaltReason::OutcomeUnknown => "Look at the host to see what has happened. Then:",
        HaltReason::RoleUnknown => "Mend the host, or the Procedure's `last` probe. Then:",
        HaltReason::ProbeError => "Mend or retire the host. If the probe is at fault, add --refresh-plan:",
        HaltReason::RolledBack => "Mend the cause. After you apply a mended Procedure, add --refresh-plan:",
        HaltReason::InvalidSpec => "Make sure that these are the hosts you mean. Then:",
        HaltReason::Approval => "Choose:",
    }
}

fn effect(choice: Choice, reason: HaltReason) -> &'static str {
    match (choice, reason) {
        (Choice::Retry, HaltReason::StepFailed | HaltReason::StepTimedOut | HaltReason::OutcomeUnknown) => {
            "run it again"
        }
        (Choice::Retry, HaltReason::ReadyTimeout | HaltReason::PostcheckFailed) => "repeat only the checks",
        (Choice::Retry, HaltReason::SoakFailed) => "soak anew",
        (Choice::Retry, _) => "try again",
        (Choice::MarkDone, _) => "the step did its work",
        (Choice::SkipHost, HaltReason::RolledBack) => "go on without it",
        (Choice::SkipHost, _) => "leave it held, go on",
        (Choice::Rollback, _) => "undo the maintenance",
        (Choice::Approve, _) => "go on",
    }
}
