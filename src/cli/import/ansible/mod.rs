//! An Ansible inventory, in the form that `ansible-inventory --list` prints.

mod files;
mod groups;
mod login;
mod source;
mod ssh_args;
mod variables;

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use serde_json::Value;

pub use self::groups::{Member, members};
use self::login::{Login, TAKEN, login};
pub use self::source::{is_inventory, list, list_of};
use self::variables::{Variables, names_a_secret};
use super::Inventory;
use crate::api::{Endpoint, HostEntry, Strings, default_ssh_port};
use crate::cli::words::did_you_mean;
use crate::plan::{Destination, Within, listed, machine_of, weight};

/// Every host is in these, or in no other.
pub const IMPLICIT_GROUPS: [&str; 2] = ["all", "ungrouped"];

const MAX_COPIED_BYTES: usize = 96 << 20;

/// Only the variables in `wanted` are copied: Ansible prints those of an encrypted file like any other.
/// With `uses_own_ssh`, the hosts get Ansible's arguments for `ssh` as they are.
pub fn read<'a>(
    list: &Value,
    members: impl Iterator<Item = &'a Member<'a>>,
    wanted: &[String],
    uses_own_ssh: bool,
) -> Result<Inventory, String> {
    let (mut inventory, mut copied) = (Inventory::default(), 0);
    for member in members {
        match host(list, member, wanted, uses_own_ssh).within(member.name)? {
            Some(host) => {
                let args = host.ssh.iter().flat_map(|ssh| &ssh.settings.args).flatten();
                copied += weight(&host.labels) + weight(&host.vars) + args.map(String::len).sum::<usize>();
                inventory.names.insert(member.name.into(), host.name.clone());
                inventory.hosts.push(host);
            }
            None => inventory.warnings.push(format!("left out, as Ansible's own machine: {}", member.name)),
        }
        if copied > MAX_COPIED_BYTES {
            let limit = MAX_COPIED_BYTES >> 20;
            return Err(format!(
                "its hosts' groups and variables pass the limit of {limit} MiB; import a part, with `ansible-inventory --list --limit`"
            ));
        }
    }
    let secrets = wanted.iter().filter(|name| names_a_secret(name)).join(", ");
    if !secrets.is_empty() {
        inventory.warnings.insert(0, format!("copied in the clear, though named like a secret: {secrets}"));
    }
    merge_aliases(&mut inventory)?;

    let jumps = inventory.hosts.iter().filter_map(|host| host.ssh.as_ref()?.settings.jump.as_ref());
    let jumps = jumps.filter(|jump| jump.user.is_none()).flat_map(|jump| jump.address.split(','));
    let hosts = inventory.hosts.iter().filter(|it| it.user.is_none()).map(|it| it.name.as_str());
    let nameless: Vec<_> = jumps.filter(|hop| !hop.contains('@')).unique().chain(hosts).collect();
    if !nameless.is_empty() && !uses_own_ssh {
        let names = listed(nameless);
        inventory.warnings.push(format!(
            "the inventory names no user for {names}. Set ssh.user: Rollgate does not read ansible.cfg, and with \
             an SSH Secret it logs in as root. With your own ssh, it goes by ~/.ssh/config or your login"
        ));
    }
    Ok(inventory)
}

fn host(
    list: &Value,
    member: &Member,
    wanted: &[String],
    uses_own_ssh: bool,
) -> Result<Option<HostEntry>, String> {
    let is_wanted = |name: &str| is_copied(name, wanted);
    let suits_a_login = |name: &str| is_wanted(name) || !names_a_secret(name) || name.ends_with("_file");
    let Some(Login { destination, ssh }) =
        login(member.name, &Variables::new(list, member, &suits_a_login), uses_own_ssh)?
    else {
        return Ok(None);
    };
    let (variables, mut vars) = (Variables::new(list, member, &is_wanted), Strings::new());
    for name in wanted {
        vars.extend(variables.text(name)?.map(|text| (name.clone(), text)));
    }
    let groups = member.groups.iter().filter(|group| !IMPLICIT_GROUPS.contains(group));
    let Destination { user, host, port } = destination;
    Ok(Some(HostEntry {
        name: Destination::parse(member.name)?.host,
        address: Some(host),
        port,
        user,
        labels: groups.map(|group| ((*group).into(), "true".into())).collect(),
        vars,
        ssh: Some(Box::new(ssh)),
        ..HostEntry::default()
    }))
}

fn is_copied(name: &str, wanted: &[String]) -> bool {
    TAKEN.iter().any(|names| names.contains(&name)) || wanted.iter().any(|it| it == name)
}

/// Names what is not copied, and never a value.
pub fn omissions(list: &Value, wanted: &[String]) -> Result<Vec<String>, String> {
    let values = |map| Value::as_object(map).into_iter().flat_map(|map| map.values());
    let maps = values(list).map(|group| &group["vars"]).chain(values(&list["_meta"]["hostvars"]));
    let mut names: BTreeSet<_> =
        maps.filter_map(Value::as_object).flatten().map(|(name, _)| name.as_str()).collect();
    if let Some(name) = wanted.iter().find(|name| !names.contains(name.as_str())) {
        let hint = did_you_mean(name, names).unwrap_or_else(|| "without --vars, `import` lists them".into());
        return Err(format!("--vars names {name}, which no host has; {hint}"));
    }
    names.retain(|name| !is_copied(name, wanted));
    let (settings, others) = names.into_iter().partition(|name| name.starts_with("ansible_"));
    let lists: [(_, Vec<_>); 2] = [
        ("variables left out, as --vars does not name them", others),
        ("settings of Ansible left out, but for any host, port, user or jump host in them", settings),
    ];
    let filled = lists.into_iter().filter(|(_, names)| !names.is_empty());
    Ok(filled.map(|(what, names)| format!("{what}: {}", names.join(", "))).collect())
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
        if let Some(what) = (first.user != host.user)
            .then_some("user")
            .or((first.ssh != host.ssh).then_some("how they are logged in to"))
            .or(variable)
        {
            return Err(format!(
                "{both}, which must be one host, but they differ in {what}; make them agree"
            ));
        }
        let merged = format!("it is {}, with the label {} and the groups of both", first.name, host.name);
        inventory.warnings.push(format!("{both}: {merged}"));
        inventory.names.insert(host.name.clone(), first.name.clone());
        first.vars.extend(host.vars);
        first.labels.extend(host.labels.into_iter().chain([(host.name, "true".into())]));
    }
    Ok(())
}
