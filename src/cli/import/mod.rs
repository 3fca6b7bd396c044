//! `import`: a HostFleet from an inventory.

mod ansible;
mod host_list;

use std::collections::HashSet;
use std::path::PathBuf;

use itertools::Itertools;
use serde_json::{Value, json};

use super::manifest::File;
use super::words::ranges;
use super::{Exit, Options, Outcome, output};
use crate::api::{HostEntry, HostFleet, Strings, drop_nulls};
use crate::plan::{Destination, Fleet, Within};

const PLACEHOLDER: &str =
    "This check only shows that SSH works. Replace it with checks of what the hosts serve.";

#[derive(clap::Args)]
pub struct Args {
    /// The output of `ansible-inventory --list`, or one [user@]host[:port] a line; - for standard input
    file: PathBuf,
    /// The HostFleet's name
    #[arg(long, value_name = "NAME", default_value = "default")]
    name: String,
    /// The Secret with the SSH key and known_hosts
    #[arg(long, value_name = "NAME", default_value = "fleet-ssh")]
    secret: String,
    /// The variables of an Ansible inventory to copy, in the clear; no others are
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    vars: Vec<String>,
}

#[derive(Default)]
struct Inventory {
    hosts: Vec<HostEntry>,
    sudo: bool,
    jump: Option<Destination>,
    warnings: Vec<String>,
}

pub fn run(args: &Args, options: &Options) -> Outcome {
    let file = File::read(&args.file)?;
    let is_json = file.text.trim_start().starts_with('{');
    let wanted: Vec<_> = args.vars.iter().map(|name| name.trim().to_owned()).collect();
    let inventory = match wanted.first() {
        _ if is_json => ansible::read(&file.text, &wanted).within(&file.name)?,
        Some(name) => return Err(format!("--vars names {name}, but a list of hosts has no variables").into()),
        None => host_list::read(&file)?,
    };
    inventory.warnings.iter().for_each(output::warn);
    if inventory.hosts.is_empty() {
        return Err(format!("{} lists no host", file.name).into());
    }
    let mut names = HashSet::new();
    if let Some(host) = inventory.hosts.iter().find(|host| !names.insert(&host.name)) {
        return Err(format!("{} has two machines that would both be named {}", file.name, host.name).into());
    }
    let mut fleet = json!({
        "apiVersion": "rollgate.io/v1alpha1",
        "kind": "HostFleet",
        "metadata": {"name": args.name, "namespace": options.namespace},
        "spec": spec(inventory, &args.secret),
    });
    drop_nulls(&mut fleet);
    let refuse = |why: String| format!("{} makes no valid HostFleet: {why}", file.name);
    let stored = super::manifest::admit(&fleet)?.map_err(refuse)?;
    Fleet::new(&serde_json::from_value::<HostFleet>(stored)?, &[]).map_err(refuse)?;

    output::warn("the fleet's one check only shows that SSH works; add checks of what the hosts serve");
    if options.wants_json() {
        output::json(&fleet)?
    } else {
        output::lines(&as_yaml(&fleet))?
    }
    Ok(Exit::Success)
}

/// What all hosts have in common is said once, and neighbours that differ only in a number become a range.
fn spec(Inventory { mut hosts, sudo, jump, .. }: Inventory, secret: &str) -> Value {
    let first = hosts[0].clone();
    let user = first.user.filter(|user| hosts.iter().all(|host| host.user.as_ref() == Some(user)));
    let port = first.port.filter(|port| hosts.iter().all(|host| host.port == Some(*port)));
    let mut vars = first.vars;
    vars.retain(|name, value| hosts.iter().all(|host| host.vars.get(name) == Some(value)));
    let filled = |map: &Strings| Some(map.clone()).filter(|map| !map.is_empty());

    let mut entries = Vec::new();
    let mut settings = Vec::new();
    for host in &mut hosts {
        host.vars.retain(|name, _| !vars.contains_key(name));
        let (user, port) =
            (host.user.as_ref().filter(|_| user.is_none()), host.port.filter(|_| port.is_none()));
        let address = host.address.as_ref().filter(|address| **address != host.name);
        let own = json!({"address": address, "port": port, "user": user, "labels": filled(&host.labels), "vars": filled(&host.vars)});
        settings.push((host.name.as_str(), own));
    }
    for alike in settings.chunk_by(|one, next| one.1 == next.1) {
        for name in ranges(alike.iter().map(|(name, _)| *name)) {
            let mut entry = alike[0].1.clone();
            entry["name"] = name.into();
            entries.push(entry);
        }
    }
    let jump = jump.map(|jump| json!({"address": jump.host, "port": jump.port, "user": jump.user}));
    json!({
        "hosts": entries,
        "vars": filled(&vars),
        "ssh": {"user": user, "port": port, "sudo": sudo.then_some(true), "jump": jump, "secretRef": {"name": secret}},
        "checks": [{"name": "ssh", "command": {"argv": ["true"]}}],
    })
}

/// A line a host. A serializer would spread each over many, with its name in the middle.
fn as_yaml(fleet: &Value) -> Vec<String> {
    let spec = &fleet["spec"];
    let mut lines =
        ["apiVersion", "kind", "metadata"].map(|key| format!("{key}: {}", flow(&fleet[key]))).to_vec();
    lines.extend(["spec:".into(), "  hosts:".into()]);
    lines.extend(spec["hosts"].as_array().into_iter().flatten().map(|host| format!("    - {}", flow(host))));
    if let Some(vars) = spec["vars"].as_object() {
        lines.push("  vars:".into());
        lines.extend(vars.iter().map(|(name, value)| format!("    {}: {}", scalar(name), flow(value))));
    }
    lines.extend([format!("  ssh: {}", flow(&spec["ssh"])), "  checks:".into()]);
    lines.extend([format!("    # {PLACEHOLDER}"), format!("    - {}", flow(&spec["checks"][0]))]);
    lines
}

fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).join(", ")),
        Value::Object(fields) => {
            let fields = fields.iter().sorted_by_key(|(key, _)| *key != "name");
            let mut pairs = fields.map(|(key, value)| format!("{}: {}", scalar(key), flow(value)));
            format!("{{{}}}", pairs.join(", "))
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

/// In quotes, unless no reader of YAML could take it for anything but this text.
fn scalar(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c));
    let is_special =
        ["y", "n", "yes", "no", "on", "off", "true", "false", "null"].contains(&&*text.to_lowercase());
    // JSON leaves these as they are; YAML refuses them, or takes them for line breaks.
    let escape = |c: char| match c {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(c))
        }
        _ => c.into(),
    };
    if is_word && !is_special { text.into() } else { json!(text).to_string().chars().map(escape).collect() }
}
