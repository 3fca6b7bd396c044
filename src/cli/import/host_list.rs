//! A plain list: one `[user@]host[:port]` a line, with blank lines and comments.

use std::collections::HashMap;
use std::net::Ipv6Addr;

use super::Inventory;
use crate::api::{HostEntry, default_ssh_port};
use crate::cli::Failure;
use crate::cli::manifest::File;
use crate::plan::{MAX_HOSTS, Within, expand};

pub fn read(file: &File) -> Result<Inventory, Failure> {
    let mut list = List::default();
    for (number, line) in (1..).zip(file.text.lines()) {
        let text = line.split(['#', ';']).next().unwrap_or_default().trim();
        // `web1;web2` must not pass for one host and a comment.
        let is_cut_short = !text.is_empty() && line.trim_start()[text.len()..].starts_with(';');
        if text.is_empty() {
            continue;
        }
        let place = format!("{}:{number}", file.name);
        // The line is not quoted: in an inventory, it may hold a password.
        let entry = entry(text).filter(|_| !is_cut_short);
        list.add(&entry.ok_or_else(|| format!("{place}: expected one [user@]host[:port] a line"))?, &place)
            .within(&place)?;
    }
    Ok(list.finish())
}

pub fn of_words(words: &[&str]) -> Result<Inventory, String> {
    let mut list = List::default();
    for word in words {
        // A password may stand before an `@`.
        let shown = word.rsplit('@').next().unwrap_or_default();
        list.add(&entry(word).ok_or_else(|| format!("{shown:?} is not [user@]host[:port]"))?, shown)?;
    }
    Ok(list.finish())
}

#[derive(Default)]
struct List {
    inventory: Inventory,
    /// By name and port.
    users: HashMap<(String, u16), Option<String>>,
}

impl List {
    fn add(&mut self, entry: &HostEntry, place: &str) -> Result<(), String> {
        let Inventory { hosts, warnings, .. } = &mut self.inventory;
        for name in expand(&entry.name, MAX_HOSTS)? {
            match self.users.insert((name.clone(), port_of(entry)), entry.user.clone()) {
                None => hosts.push(HostEntry { name, ..entry.clone() }),
                Some(user) if user == entry.user => warnings.push(format!("{place}: {name} is listed again")),
                Some(_) => {
                    return Err(format!("{name} is listed again, with another user; keep one of them"));
                }
            }
        }
        if hosts.len().max(warnings.len()) > MAX_HOSTS {
            return Err(format!(
                "this takes the number of hosts past the limit of {MAX_HOSTS}; split them into several fleets"
            ));
        }
        Ok(())
    }

    fn finish(mut self) -> Inventory {
        name_apart(&mut self.inventory.hosts);
        self.inventory
    }
}

fn entry(text: &str) -> Option<HostEntry> {
    let text = text.strip_prefix("ssh://").map_or(text, |rest| rest.trim_end_matches('/'));
    let (user, place) = text.rsplit_once('@').map_or((None, text), |(user, place)| (Some(user), place));
    let is_ipv6 = |text: &str| text.parse::<Ipv6Addr>().is_ok();
    let (name, port) = match place.rsplit_once(':').filter(|(_, port)| !port.contains(']') && !is_ipv6(place))
    {
        Some((name, port)) => (name, Some(port.parse().ok().filter(|port| *port > 0)?)),
        None => (place, None),
    };
    let inside = name.strip_prefix('[').and_then(|name| name.strip_suffix(']'));
    // Brackets go round an IPv6 address, or round any host with a port, as in known_hosts. `[web]` is a group.
    let name =
        inside.filter(|inside| is_ipv6(inside) || (port.is_some() && !inside.contains(':'))).unwrap_or(name);
    let is_group = inside.is_some() && name.starts_with('[') && name.matches('[').count() == 1;
    let is_made_of = |text: &str, marks: &str| {
        !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || marks.contains(c))
    };
    let is_sound = is_made_of(name, "._-:[]")
        && !name.starts_with('-')
        && !is_group
        && user.is_none_or(|user| is_made_of(user, "._-@\\$"));
    let user = user.map(Into::into);
    is_sound.then(|| HostEntry { name: name.into(), port, user, ..HostEntry::default() })
}

/// Several ports of one address are several machines, and each needs a name of its own.
fn name_apart(hosts: &mut [HostEntry]) {
    let mut counts = HashMap::<_, usize>::new();
    hosts.iter().for_each(|host| *counts.entry(host.name.clone()).or_default() += 1);
    for host in hosts.iter_mut().filter(|host| counts[&host.name] > 1) {
        host.address = Some(host.name.clone());
        host.name = format!("{}-{}", host.name, port_of(host));
    }
}

fn port_of(host: &HostEntry) -> u16 {
    host.port.unwrap_or_else(default_ssh_port)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colons_are_told_apart() {
        for (text, name, port) in [
            ("ops@web1:2222", "web1", Some(2222)),
            ("web[1:3]", "web[1:3]", None),
            ("[a:c]1.x:22", "[a:c]1.x", Some(22)),
            ("fd00::22", "fd00::22", None),
            ("[fd00::1]:22", "fd00::1", Some(22)),
            ("[web1]:2222", "web1", Some(2222)),
        ] {
            let host = entry(text).unwrap();
            assert_eq!((host.name.as_str(), host.port), (name, port));
        }
    }

    #[test]
    fn what_is_not_a_host_is_refused() {
        for text in [
            "[web]",
            "[web:children]",
            "all:",
            "---",
            "a b",
            "a,b",
            "web1:ssh",
            "web1:0",
            "@web1",
            "ops:pw@web1",
        ] {
            assert_eq!(entry(text), None, "{text}");
        }
    }
}
