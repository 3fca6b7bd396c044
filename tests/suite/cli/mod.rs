//! The commands, run as a person or a script would run them.

mod access;
mod checking;
mod corpus;
mod dashboard;
mod deciding;
mod diffs;
mod fleet_lock;
mod golden;
mod holding;
mod importing;
mod importing_logins;
mod inventories;
mod limits;
mod local;
mod logs;
mod mistakes;
mod objects;
mod one_liners;
mod openings;
mod overviews;
mod planning;
mod recipes;
mod running;
mod schedules;
mod screens;
mod sharing;
mod statuses;
mod terminal;
mod slow {
    mod bounds;
}

use std::io::Write;
use std::process::{Command, Stdio};

use rollgate_lab::{Kubectl, workspace};

use crate::fixture::*;

/// What a command that has ended wrote, and its exit code.
#[derive(Debug, PartialEq)]
struct Ran {
    code: i32,
    out: String,
    err: String,
}

/// In the root of the checkout, with no cluster to find.
fn offline(args: &[&str]) -> Command {
    let mut command = Command::new(rollgate());
    command.env_clear().env("KUBECONFIG", "no-such-kubeconfig").current_dir(workspace()).args(args);
    command
}

/// With this kubectl's credentials and namespace.
fn beside(kubectl: &Kubectl, args: &[&str]) -> Command {
    let mut command = offline(args);
    command.env("KUBECONFIG", kubectl.kubeconfig()).args(["-n", kubectl.namespace()]);
    command
}

fn run(command: Command) -> Ran {
    feed(command, "")
}

fn feed(mut command: Command, input: impl AsRef<[u8]>) -> Ran {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A command that fails early reads nothing.
    child.stdin.take().unwrap().write_all(input.as_ref()).ok();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}

impl Ran {
    /// The exit code must be this, and the words somewhere in what it wrote.
    #[track_caller]
    fn ends(self, code: i32, words: &[&str]) -> Self {
        let all = format!("{}{}", self.out, self.err);
        assert_eq!(self.code, code, "{all}");
        assert_mentions(&all, words);
        self
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {}{}", self.out, self.err))
    }
}

impl Site {
    /// Runs `rollgate` with these words.
    fn cli(&self, words: &str) -> Ran {
        run(self.command(&words.split(' ').collect::<Vec<_>>()))
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = offline(&["-n", self.store.namespace()]);
        self.store.point(command.args(args));
        command
    }
}
