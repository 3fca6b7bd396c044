//! `exec`: a whole roll from flags. It makes ordinary objects, and runs them as `run` would.

mod aliases;
mod hosts;
mod line;

use std::path::PathBuf;

use serde_json::{Value, json};

use super::start::{Roll, manifest};
use super::{Failure, Options, Outcome, apply, import, output};
use crate::api::{Duration, drop_nulls};
use crate::plan::{digest, listed};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    roll: Roll,
    /// An Ansible inventory, in which --hosts picks
    #[arg(short, long, value_name = "FILE")]
    inventory: Option<PathBuf>,
    /// The hosts that count against --max-unavailable too [default: in an inventory, the rest of their group]
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    among: Vec<String>,
    /// A stored HostFleet, with its checks and budgets, in which --hosts picks
    #[arg(long, value_name = "NAME")]
    #[arg(conflicts_with_all = ["inventory", "among", "check", "check_command", "no_check", "sudo", "secret"])]
    fleet: Option<String>,
    /// A URL that answers with 2xx while a host is healthy, as in 'http://{{ host.address }}/health'; may be repeated
    #[arg(long, value_name = "URL")]
    check: Vec<String>,
    /// A shell command that succeeds on a healthy host; may be repeated
    #[arg(long, value_name = "COMMAND")]
    check_command: Vec<String>,
    /// Take a host for healthy if it can be logged in to
    #[arg(long, conflicts_with_all = ["check", "check_command"])]
    no_check: bool,
    /// A shell command that takes a host out of service first
    #[arg(long, value_name = "COMMAND")]
    drain: Option<String>,
    /// A shell command that puts it back, once it has passed its checks
    #[arg(long, value_name = "COMMAND")]
    resume: Option<String>,
    /// How long each command may run [default: 5m]
    #[arg(long, value_name = "DURATION")]
    step_timeout: Option<Duration>,
    /// Run every command as root, through sudo
    #[arg(long)]
    sudo: bool,
    /// The Secret with the SSH key and known_hosts [default: your own ssh, or on a cluster fleet-ssh]
    #[arg(long, value_name = "NAME")]
    secret: Option<String>,
    /// What to run on each host: a program and its arguments, or one line for the shell
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub async fn run(args: Args, options: &Options) -> Outcome {
    if args.fleet.is_none() && args.check.is_empty() && args.check_command.is_empty() && !args.no_check {
        let way_out = "add --check URL, --check-command COMMAND or --fleet NAME, or else --no-check";
        return Err(format!(
            "with no check, a command that breaks one host would go on to break all; {way_out}"
        )
        .into());
    }
    args.roll.begin(options).await?;
    let (mut objects, procedure) = (Vec::new(), named("Procedure", args.procedure()?));
    let (fleet, targets) = match &args.fleet {
        Some(fleet) => (fleet.clone(), args.roll.of_fleet(fleet, options).await?),
        None => {
            let (spec, targets) = args.fleet(options).await?;
            objects.push(named("HostFleet", spec));
            (name_of(&objects[0]).to_owned(), targets)
        }
    };
    let operation = args.roll.operation("exec", &fleet, name_of(&procedure), &targets);
    objects.extend([procedure, operation]);
    args.roll.carry_out(objects, args.fleet.is_some(), options).await
}

const PREFIX: &str = "exec-";
const DIGITS: usize = 12;

pub fn is_generated(name: &str) -> bool {
    name.strip_prefix(PREFIX)
        .is_some_and(|it| it.len() == DIGITS && it.bytes().all(|c| c.is_ascii_hexdigit()))
}

/// After its content, so that the same hosts have one ledger from run to run, and no run edits another's objects.
fn named(kind: &str, mut spec: Value) -> Value {
    drop_nulls(&mut spec);
    manifest(kind, &format!("{PREFIX}{}", digest(spec.to_string().as_bytes(), DIGITS)), spec)
}

fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

fn command(line: &str) -> Result<Value, String> {
    Ok(json!({"argv": line::argv(line)?}))
}

impl Args {
    fn procedure(&self) -> Result<Value, String> {
        let step =
            |name: &str, command| json!([{"name": name, "command": command, "timeout": self.step_timeout}]);
        let around = |name, line: &Option<String>| {
            line.as_ref().map(|it| command(it).map(|it| step(name, it))).transpose()
        };
        let restart = match &self.command[..] {
            [line] if line.contains(|c: char| c.is_whitespace() || ";&|<>".contains(c)) => command(line)?,
            argv => json!({"argv": argv}),
        };
        Ok(json!({
            "drain": around("drain", &self.drain)?,
            "restart": step("command", restart),
            "resume": around("resume", &self.resume)?,
        }))
    }

    fn checks(&self) -> Result<Value, String> {
        let urls = self.check.iter().map(|url| Ok(("http", json!({"url": url}))));
        let commands = self.check_command.iter().map(|line| command(line).map(|it| ("command", it)));
        let name = |at| if at == 0 { "check".into() } else { format!("check-{}", at + 1) };
        let probes = urls.chain(commands).enumerate();
        probes.map(|(at, probe)| probe.map(|(kind, probe)| json!({"name": name(at), kind: probe}))).collect()
    }

    /// With the targets.
    async fn fleet(&self, options: &Options) -> Result<(Value, Vec<String>), Failure> {
        let is_local = options.location.is_local()?;
        let uses_own_ssh = is_local && self.secret.is_none();
        let (mut inventory, targets) = match &self.inventory {
            Some(file) => hosts::of_inventory(file, self, uses_own_ssh)?,
            None => hosts::of_names(self)?,
        };
        // The fleet is named after its content, in whatever order the hosts were typed.
        inventory.hosts.sort_by_cached_key(|host| {
            (host.name.replace(|c: char| c.is_ascii_digit(), ""), host.name.len(), host.name.clone())
        });
        // Manifests that are printed may be on their way to a cluster.
        let suits_a_cluster = !is_local || self.roll.dry_run;
        if uses_own_ssh {
            let proxied = aliases::resolve(&mut inventory.hosts, suits_a_cluster, options).await?;
            self.mind_proxies(&proxied);
        }
        if self.sudo {
            inventory
                .hosts
                .iter_mut()
                .for_each(|host| host.ssh.get_or_insert_default().settings.sudo = Some(true));
        }
        let secret = self.secret.as_deref().or(suits_a_cluster.then_some(import::DEFAULT_SECRET));
        let mut spec = import::spec(inventory.hosts, secret);
        if !self.no_check {
            spec["checks"] = self.checks()?;
        }
        drop_nulls(&mut spec);
        apply::keep_ssh_config(&mut spec, options)?;
        Ok((spec, targets))
    }

    fn mind_proxies(&self, hosts: &[String]) {
        let limits = [
            (!self.check.is_empty(), "--check does not go that way; --check-command does"),
            (self.roll.dry_run, "on a cluster, the fleet needs that as `ssh.jump`"),
        ];
        for (_, limit) in limits.iter().filter(|(applies, _)| *applies && !hosts.is_empty()) {
            output::warn(format_args!("ssh reaches {} through another host, and {limit}", listed(hosts)));
        }
    }

    /// All the text that may be a template.
    fn templates(&self) -> impl Iterator<Item = &String> {
        let lists = [&self.check, &self.check_command, &self.command].into_iter().flatten();
        lists.chain(&self.drain).chain(&self.resume)
    }
}
