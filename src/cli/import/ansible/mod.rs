//! The output of `ansible-inventory --list`.

mod groups;
mod login;
mod ssh_args;
mod variables;

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use self::groups::{Member, members};
use self::login::{Login, TAKEN, login};
use self::variables::{Variables, names_a_secret};
use super::Inventory;
use crate::api::{Endpoint, HostEntry, Strings, default_ssh_port};
use crate::cli::words::did_you_mean;
use crate::plan::{Destination, Within, listed, machine_of, weight};

/// Every host is in these, or in no other.
const IMPLICIT_GROUPS: [&str; 2] = ["all", "ungrouped"];
const MAX_VALUES: usize = 2_000_000;
const MAX_COPIED_BYTES: usize = 96 << 20;

/// Only the variables in `wanted` are copied: Ansible prints those of an encrypted file like any other.
pub fn read(text: &str, wanted: &[String]) -> Result<Inventory, String> {
    let list = parse(text)?;
    let mut inventory = Inventory { warnings: omissions(&list, wanted)?, ..Inventory::default() };
    let (mut logins, mut copied) = (Vec::new(), 0);
    for member in members(&list)? {
        match host(&list, &member, wanted).within(member.name)? {
            Some((host, login)) => {
                copied += weight(&host.labels) + weight(&host.vars);
                inventory.hosts.push(host);
                logins.push((member.name, login));
            }
            None => inventory.warnings.push(format!("left out, as Ansible's own machine: {}", member.name)),
        }
        if copied > MAX_COPIED_BYTES {
            let limit = MAX_COPIED_BYTES >> 20;
            return Err(format!("its hosts' groups and variables pass the limit of {limit} MiB"));
        }
    }
    let sudo = logins.iter().filter_map(|(name, login)| Some((*name, login.sudo?)));
    inventory.sudo = shared(sudo, "ansible_become", "ssh.sudo")?.unwrap_or_default();
    let jumps = logins.iter().map(|(name, login)| (*name, login.jump.clone()));
    inventory.jump = shared(jumps, "their jump host", "ssh.jump")?.flatten();
    merge_aliases(&mut inventory)?;

    let jump = inventory.jump.iter().filter(|jump| jump.user.is_none()).map(|jump| &jump.host);
    let nameless: Vec<_> =
        jump.chain(inventory.hosts.iter().filter(|it| it.user.is_none()).map(|it| &it.name)).collect();
    if !nameless.is_empty() {
        let names = listed(nameless);
        inventory.warnings.push(format!(
            "the inventory names no user for {names}. Ansible takes one from ansible.cfg, ~/.ssh/config or your \
             login; Rollgate takes ssh.user, which is root unless it is set"
        ));
    }
    Ok(inventory)
}

fn parse(text: &str) -> Result<Value, String> {
    if text.bytes().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count() > MAX_VALUES {
        return Err(format!("it has more than the limit of {MAX_VALUES} values"));
    }
    const OTHER: &str = "this is not the output of `ansible-inventory --list`";
    let list = serde_json::from_str::<Value>(text).within(OTHER)?;
    if list["all"].is_object() { Ok(list) } else { Err("it has no group named all").within(OTHER) }
}

fn host(list: &Value, member: &Member, wanted: &[String]) -> Result<Option<(HostEntry, Login)>, String> {
    let is_wanted = |name: &str| is_copied(name, wanted);
    let suits_a_login = |name: &str| is_wanted(name) || !names_a_secret(name) || name.ends_with("_file");
    let Some(login) = login(member.name, &Variables::new(list, member, &suits_a_login))? else {
        return Ok(None);
    };
    let (variables, mut vars) = (Variables::new(list, member, &is_wanted), Strings::new());
    for name in wanted {
        vars.extend(variables.text(name)?.map(|text| (name.clone(), text)));
    }
    let groups = member.groups.iter().filter(|group| !IMPLICIT_GROUPS.contains(group));
    let Destination { user, host, port } = login.destination.clone();
    let entry = HostEntry {
        name: Destination::parse(member.name)?.host,
        address: Some(host),
        port,
        user,
        labels: groups.map(|group| ((*group).into(), "true".into())).collect(),
        vars,
        ..HostEntry::default()
    };
    Ok(Some((entry, login)))
}

fn is_copied(name: &str, wanted: &[String]) -> bool {
    TAKEN.iter().any(|names| names.contains(&name)) || wanted.iter().any(|it| it == name)
}

/// Names what is not copied, and never a value.
fn omissions(list: &Value, wanted: &[String]) -> Result<Vec<String>, String> {
    let values = |map| Value::as_object(map).into_iter().flat_map(|map| map.values());
    let maps = values(list).map(|group| &group["vars"]).chain(values(&list["_meta"]["hostvars"]));
    let mut names: BTreeSet<_> =
        maps.filter_map(Value::as_object).flatten().map(|(name, _)| name.as_str()).collect();
    if let Some(name) = wanted.iter().find(|name| !names.contains(name.as_str())) {
        let hint = did_you_mean(name, names).map(|hint| format!("; {hint}")).unwrap_or_default();
        return Err(format!("--vars names {name}, which no host has{hint}"));
    }
    names.retain(|name| !is_copied(name, wanted));
    let (settings, others) = names.into_iter().partition(|name| name.starts_with("ansible_"));
    let secrets = wanted.iter().map(String::as_str).filter(|name| names_a_secret(name)).collect();
    let lists: [(_, Vec<_>); 3] = [
        ("variables left out, as --vars does not name them", others),
        ("settings of Ansible left out, but for any host, port, user or jump host in them", settings),
        ("copied in the clear, though named like a secret", secrets),
    ];
    let filled = lists.into_iter().filter(|(_, names)| !names.is_empty());
    Ok(filled.map(|(what, names)| format!("{what}: {}", names.join(", "))).collect())
}

/// A setting that a fleet has only once.
fn shared<'a, T: PartialEq>(
    mut hosts: impl Iterator<Item = (&'a str, T)>,
    setting: &str,
    field: &str,
) -> Result<Option<T>, String> {
    let Some((first, value)) = hosts.next() else { return Ok(None) };
    match hosts.find(|(_, other)| *other != value) {
        Some((other, _)) => Err(format!(
            "{first} and {other} differ in {setting}, and {field} is for a whole fleet; make a fleet of each \
             kind, with `ansible-inventory --limit`"
        )),
        None => Ok(Some(value)),
    }
}

/// A machine is one host, or the budgets would count it twice. Its other names become labels, as groups do.
fn merge_aliases(inventory: &mut Inventory) -> Result<(), String> {
    let mut positions = HashMap::new();
    for host in std::mem::take(&mut inventory.hosts) {
        let (address, port) =
            (host.address.clone().unwrap_or_default(), host.port.unwrap_or_else(default_ssh_port));
        let machine = machine_of(&Endpoint { address, port, ..Endpoint::default() });
        let position = *positions.entry(machine).or_insert(inventory.hosts.len());
        let Some(first) = inventory.hosts.get_mut(position) else {
            inventory.hosts.push(host);
            continue;
        };
        let both = format!("{} and {} are one machine", first.name, host.name);
        let differs =
            |(name, value): &(&String, &String)| first.vars.get(*name).is_some_and(|it| it != *value);
        let variable = host.vars.iter().find(differs).map(|(name, _)| name.as_str());
        if let Some(what) = (first.user != host.user).then_some("user").or(variable) {
            return Err(format!("{both}, which must be one host, but they differ in {what}"));
        }
        let merged = format!("it is {}, with the label {} and the groups of both", first.name, host.name);
        inventory.warnings.push(format!("{both}: {merged}"));
        first.vars.extend(host.vars);
        first.labels.extend(host.labels.into_iter().chain([(host.name, "true".into())]));
    }
    Ok(())
}
