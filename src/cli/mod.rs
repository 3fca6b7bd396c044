//! The command line: one file or folder a command, and below them what they share.

mod can_take;
mod check;
mod controller;
mod crds;
mod decide;
mod fleet_lock;
mod hold;
mod import;
mod keyscan;
mod log;
mod plan;
mod release;
mod retire;
mod run;
mod status;
mod steer;
mod watch;

mod edits;
mod hand_over;
mod history;
mod live_fleet;
mod manifest;
mod output;
mod store;
mod view;
mod words;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand, ValueEnum};

use self::steer::Steer;
use self::store::{Connection, Objects};
use crate::api::Choice;

/// Safe rolling maintenance of bare-metal clusters.
#[derive(Parser)]
#[command(name = "rollgate", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten, next_help_heading = "Cluster and output")]
    options: Options,
}

#[derive(clap::Args, Clone)]
struct Options {
    /// The namespace [default: that of the kubeconfig context]
    #[arg(short, long, global = true, value_name = "NAME")]
    namespace: Option<String>,
    #[command(flatten)]
    connection: Connection,
    /// The form of the output
    #[arg(short, long, global = true, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Subcommand)]
enum Command {
    /// Validate manifests and show what they would do, with no cluster
    Plan(plan::Args),
    /// Apply manifests and watch their operations
    Run(run::Args),
    /// Show an operation's progress until it ends or halts
    Watch(watch::Args),
    /// Show where an operation stands, and the way out of a halt
    Status(status::Args),
    /// Show every step of an operation with its output
    Log(log::Args),
    /// Answer a halt: judge again, or make a new attempt at the step
    Retry(decide::RetryArgs),
    /// Answer a halt: a person did or verified the step
    Done(decide::Args),
    /// Answer a halt: leave the host as it is, held, and go on
    Skip(decide::Args),
    /// Answer a halt: run the Procedure's rollback on the host
    Rollback(decide::Args),
    /// Answer an approval
    Approve(decide::Args),
    /// Start no new host; those that have started finish
    Suspend(steer::Args),
    /// Go on after `suspend`
    Unsuspend(steer::Args),
    /// End an operation; this cannot be taken back
    Cancel(steer::CancelArgs),
    /// Take hosts within the budgets: until `release`, or for the length of a command
    Hold(hold::Args),
    /// Say whether these hosts could be taken now
    CanTake(can_take::Args),
    /// Take a dead host out of the count
    Retire(retire::Args),
    /// Give back a host that is held, abandoned or retired
    Release(release::Args),
    /// Try SSH, sudo, the journal and every check on every host of a fleet
    Check(check::Args),
    /// Print a HostFleet for the output of `ansible-inventory --list`, or for a list of hosts
    Import(import::Args),
    /// Print known_hosts lines for a fleet, and the fingerprints to verify them by
    Keyscan(keyscan::Args),
    /// Run the controller
    Controller(controller::Args),
    /// Print the CustomResourceDefinitions
    Crds,
    /// Print a completion script for a shell
    Completion { shell: clap_complete::Shell },
}

/// A sentence for the user.
type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Success = 0,
    /// The command could not do its work, or its input is invalid.
    Error = 1,
    /// It did its work, and what it found needs a person.
    Trouble = 2,
    Interrupted = 130,
}

type Outcome = Result<Exit, Failure>;

/// Runs the `rollgate` command with this process's arguments.
pub fn main() -> ExitCode {
    let exit = match Cli::try_parse() {
        Ok(Cli { command, options }) => dispatch(command, &options).unwrap_or_else(|failure| {
            output::note(format_args!("rollgate: {failure}"));
            Exit::Error
        }),
        // clap would exit with 2, which scripts take for a halted roll.
        Err(usage) => {
            usage.print().ok();
            if usage.use_stderr() { Exit::Error } else { Exit::Success }
        }
    };
    ExitCode::from(exit as u8)
}

fn dispatch(command: Command, options: &Options) -> Outcome {
    match command {
        Command::Plan(args) => block_on(plan::run(args, options)),
        Command::Run(args) => block_on(run::run(args, options)),
        Command::Watch(args) => block_on(watch::run(args, options)),
        Command::Status(args) => block_on(status::run(args, options)),
        Command::Log(args) => block_on(log::run(args, options)),
        Command::Retry(args) => block_on(decide::retry(args, options)),
        Command::Done(args) => block_on(decide::run(Choice::MarkDone, args, options)),
        Command::Skip(args) => block_on(decide::run(Choice::SkipHost, args, options)),
        Command::Rollback(args) => block_on(decide::run(Choice::Rollback, args, options)),
        Command::Approve(args) => block_on(decide::run(Choice::Approve, args, options)),
        Command::Suspend(args) => block_on(steer::run(Steer::Suspend, args, options)),
        Command::Unsuspend(args) => block_on(steer::run(Steer::Unsuspend, args, options)),
        Command::Cancel(args) => block_on(steer::cancel(args, options)),
        Command::Hold(args) => block_on(hold::run(args, options)),
        Command::CanTake(args) => block_on(can_take::run(args, options)),
        Command::Retire(args) => block_on(retire::run(args, options)),
        Command::Release(args) => block_on(release::run(args, options)),
        Command::Check(args) => block_on(check::run(args, options)),
        Command::Import(args) => import::run(&args, options),
        Command::Keyscan(args) => block_on(keyscan::run(args, options)),
        Command::Controller(args) => controller::run(args).map(|()| Exit::Success),
        Command::Crds => crds::run(options),
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "rollgate", &mut script);
            output::print(&String::from_utf8(script)?)?;
            Ok(Exit::Success)
        }
    }
}

fn block_on(command: impl Future<Output = Outcome>) -> Outcome {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(command);
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

impl Options {
    fn wants_json(&self) -> bool {
        self.output == Format::Json
    }

    async fn objects(&self) -> Result<Objects, Failure> {
        store::open(&self.connection, self.namespace.as_deref()).await
    }

    /// A manifest may name a namespace that the command line does not.
    fn pointing_at(&self, objects: &Objects) -> Self {
        let other = Some(objects.namespace.clone()).filter(|name| *name != objects.default_namespace);
        Self { namespace: self.namespace.clone().or(other), ..self.clone() }
    }

    /// A command line that reaches the same cluster and namespace as this one.
    fn command(&self, words: &str) -> String {
        let namespace = self.namespace.iter().map(|name| format!(" -n {name}")).collect::<String>();
        format!("rollgate {words}{namespace}{}", self.connection.flags())
    }
}
