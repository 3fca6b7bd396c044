//! What each entry of a fleet's `hosts` says of each host that it names.

use std::collections::{HashMap, HashSet};

use super::destination::{Destination, vet_name};
use super::range::{count, expand};
use super::{MAX_HOSTS, Within};
use crate::api::{HostEntry, HostFleetSpec, default_ssh_port};

/// Entries may name a host again to add to it, but not without end.
const MAX_MENTIONS: usize = 10 * MAX_HOSTS;

pub struct Mention<'a> {
    pub name: String,
    pub entry: &'a HostEntry,
    pub address: Option<String>,
    pub port: Option<u16>,
    pub user: Option<String>,
}

pub fn mentions(spec: &HostFleetSpec) -> Result<Vec<Mention<'_>>, String> {
    if spec.hosts.iter().map(|entry| count(&entry.name)).sum::<usize>() > MAX_MENTIONS {
        return Err(format!(
            "the entries name hosts more than the limit of {MAX_MENTIONS} times; merge those that name the same hosts"
        ));
    }
    let mut named = Vec::new();
    for entry in &spec.hosts {
        named.extend(expand(&entry.name, MAX_HOSTS)?.into_iter().map(|name| (name, entry)));
    }
    // Where a host has an address, its name is only a name, such as a broker's `kafka1:9092`.
    let has_colon = |name: &str| name.contains(':') && vet_name(name).is_ok();
    let mere_names = named.iter().filter(|(name, entry)| entry.address.is_some() && has_colon(name));
    let mere_names: HashSet<_> = mere_names.map(|(name, _)| name.clone()).collect();
    let mention = |(name, entry): (String, _)| {
        let in_name = if mere_names.contains(&name) {
            Destination { host: name, ..Destination::default() }
        } else {
            Destination::parse(&name)?
        };
        Mention::new(in_name, entry)
    };
    let mentions = named.iter().cloned().map(mention).collect::<Result<Vec<_>, _>>()?;
    if let Some(it) = mentions.iter().find(|it| spec.ssh.is_none() && it.port != it.entry.port) {
        return Err(format!(
            "the port written after {:?} would be for SSH, and the fleet has no ssh; a check names its own port",
            it.address.as_ref().unwrap_or(&it.name)
        ));
    }
    let with_port = mentions.iter().filter(|it| it.port.is_some()).map(|it| it.name.as_str());
    let with_port: HashSet<_> = with_port.collect();
    let usual = spec.ssh.as_ref().and_then(|ssh| ssh.port).unwrap_or_else(default_ssh_port);
    let mut ports = HashMap::new();
    for ((written, _), Mention { name, .. }) in named.iter().zip(&mentions) {
        let in_name = written.contains(':').then(|| Destination::parse(written).ok()?.port);
        let Some(port) = in_name.flatten() else { continue };
        if port != usual && !with_port.contains(name.as_str()) {
            return Err(format!(
                "{written:?} has an address, so {port} may or may not be its SSH port; set port"
            ));
        }
        // They would merge into one host, and the other machine would be left out.
        if let Some(other) = ports.insert(name, port).filter(|other| *other != port) {
            return Err(format!(
                "{written:?} and {name}:{other} are two machines; give each a name, an address and a port"
            ));
        }
    }
    Ok(mentions)
}

impl<'a> Mention<'a> {
    fn new(in_name: Destination, entry: &'a HostEntry) -> Result<Self, String> {
        let mut said = in_name.beside(entry.port, entry.user.as_deref())?;
        let mut address = None;
        if let Some(text) = &entry.address {
            let in_address =
                Destination::parse(text).within(format_args!("the address of {:?}", said.host))?;
            said = said.beside(in_address.port, in_address.user.as_deref())?;
            address = Some(in_address.host);
        }
        Ok(Self { name: said.host, entry, address, port: said.port, user: said.user })
    }
}
