use std::collections::HashMap;
use std::sync::Arc;

use super::destination::{Destination, vet_address, vet_name};
use super::mention::{Mention, mentions};
use super::overlay::Overlays;
use super::range::expand;
use super::{Accesses, NodeEntry};
use crate::api::{Endpoint, HostFleetSpec, IndexSet, Strings, default_ssh_port, default_user};

pub const MAX_HOSTS: usize = 10_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Host {
    pub name: String,
    pub endpoint: Endpoint,
    pub labels: Arc<Strings>,
    /// Its own, without the fleet's.
    pub vars: Arc<Strings>,
    pub out_of_service: Option<String>,
    pub joining: bool,
}

/// A fleet's hosts, with ranges expanded and entries merged, in the order of their first mention.
#[derive(Debug, Default)]
pub struct Inventory {
    hosts: Vec<Host>,
    positions: HashMap<String, usize>,
    /// Kept apart, so that nothing which checks, counts or targets hosts can meet one.
    auxiliaries: Vec<Host>,
    pub accesses: Accesses,
    /// By host, as written.
    pub bmcs: HashMap<String, String>,
}

impl Inventory {
    pub fn new(spec: &HostFleetSpec, nodes: &[NodeEntry]) -> Result<Self, String> {
        let ssh = spec.ssh.as_ref();
        let port = ssh.and_then(|ssh| ssh.port).unwrap_or_else(default_ssh_port);
        let user = ssh.and_then(|ssh| ssh.user.as_ref()).map_or_else(default_user, |user| user.trim().into());
        let mut inventory = Self::default();
        for NodeEntry { name, address, labels, .. } in nodes {
            let address = address.as_ref().unwrap_or(name).clone();
            let endpoint = Endpoint { address, port, user: user.clone() };
            inventory.find_or_add(name.clone(), endpoint).labels = Arc::new(labels.clone());
        }
        let (mut auxiliary, mut overlays) = (HashMap::new(), Overlays::default());
        let mentions = mentions(spec)?;
        for mention in &mentions {
            let Mention { name, entry, .. } = mention;
            let endpoint = Endpoint { address: name.clone(), port, user: user.clone() };
            auxiliary.extend(entry.auxiliary.map(|is| (name.clone(), is)));
            inventory.find_or_add(name.clone(), endpoint).merge(mention, &mut overlays)?;
            if inventory.hosts.len() > MAX_HOSTS {
                let name = &entry.name;
                return Err(format!(
                    "{name:?} takes the number of hosts past the limit of {MAX_HOSTS}; split them into several fleets"
                ));
            }
        }
        for (name, reason) in &spec.retired {
            // One that has since left the fleet must not make it invalid.
            if let Some(position) = inventory.positions.get(name) {
                inventory.hosts[*position].out_of_service = Some(reason.clone());
            }
        }
        inventory.validate()?;
        let accesses = Accesses::new(ssh, &mentions, inventory.hosts.iter())?;
        let (auxiliaries, hosts): (Vec<_>, Vec<_>) =
            inventory.hosts.into_iter().partition(|host| auxiliary.get(&host.name) == Some(&true));
        if let Some(host) = auxiliaries.iter().find(|host| host.joining) {
            return Err(format!("{} is auxiliary, so it cannot be joining", host.name));
        }
        let positions = hosts.iter().enumerate().map(|(at, host)| (host.name.clone(), at)).collect();
        let bmcs = mentions.iter().filter_map(|it| Some((it.name.clone(), it.entry.bmc.clone()?))).collect();
        Ok(Self { hosts, positions, auxiliaries, accesses, bmcs })
    }

    pub fn auxiliaries(&self) -> &[Host] {
        &self.auxiliaries
    }

    pub fn with_auxiliaries(&self) -> impl Iterator<Item = &Host> {
        self.hosts.iter().chain(&self.auxiliaries)
    }

    pub fn auxiliary(&self, name: &str) -> Option<&Host> {
        self.auxiliaries.iter().find(|host| host.name == name)
    }

    pub fn hosts(&self) -> &[Host] {
        &self.hosts
    }

    pub fn at(&self, positions: &IndexSet) -> impl Iterator<Item = &Host> {
        positions.iter().filter_map(|position| self.hosts.get(position))
    }

    pub fn get(&self, name: &str) -> Option<&Host> {
        self.positions.get(name).map(|position| &self.hosts[*position])
    }

    /// The hosts that these names and ranges stand for, each of which must exist and be named once.
    pub fn resolve(&self, patterns: &[String]) -> Result<Vec<&Host>, String> {
        let mut named = vec![false; self.hosts.len()];
        let mut hosts = Vec::new();
        for pattern in patterns {
            for name in expand(pattern, MAX_HOSTS)? {
                let position = self.position(&name).ok_or_else(|| match self.auxiliary(&name) {
                    Some(_) => format!("{name:?} is auxiliary: only runOn can name it"),
                    None => format!("{name:?} is not in the fleet"),
                })?;
                if std::mem::replace(&mut named[position], true) {
                    return Err(format!("{name:?} is listed twice"));
                }
                hosts.push(&self.hosts[position]);
            }
        }
        Ok(hosts)
    }

    /// A host may be named as its entry names it, with its user or port.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied().or_else(|| {
            let named = Destination::parse(name).ok()?;
            let position = *self.positions.get(&named.host)?;
            let Endpoint { port, user, .. } = &self.hosts[position].endpoint;
            named.beside(Some(*port), Some(user)).ok().map(|_| position)
        })
    }

    fn find_or_add(&mut self, name: String, endpoint: Endpoint) -> &mut Host {
        let position = *self.positions.entry(name.clone()).or_insert(self.hosts.len());
        if position == self.hosts.len() {
            self.hosts.push(Host { name, endpoint, ..Host::default() });
        }
        &mut self.hosts[position]
    }

    fn validate(&self) -> Result<(), String> {
        let mut machines = HashMap::new();
        for Host { name, endpoint, .. } in &self.hosts {
            vet_name(name).and(vet_address(&endpoint.address))?;
            if let Some(other) = machines.insert(machine_of(endpoint), name) {
                return Err(format!(
                    "{other} and {name} are both {}:{}; one machine must have one name",
                    endpoint.address, endpoint.port
                ));
            }
        }
        Ok(())
    }
}

/// What two names for one machine have in common, as far as can be told without DNS.
pub fn machine_of(endpoint: &Endpoint) -> (String, u16) {
    let address = match endpoint.address.parse::<std::net::IpAddr>() {
        Ok(ip) => ip.to_canonical().to_string(),
        Err(_) => endpoint.address.trim_end_matches('.').to_ascii_lowercase(),
    };
    (address, endpoint.port)
}

/// Names an address and port on the hosts, so it must never change.
pub fn place_of(endpoint: &Endpoint) -> String {
    let (address, port) = machine_of(endpoint);
    super::digest(format!("{address} {port}").as_bytes(), 16)
}

impl Host {
    fn merge(&mut self, mention: &Mention, overlays: &mut Overlays) -> Result<(), String> {
        let (Endpoint { address, port, user }, entry) = (&mut self.endpoint, mention.entry);
        mention.address.iter().for_each(|new| address.clone_from(new));
        mention.user.iter().for_each(|new| user.clone_from(new));
        *port = mention.port.unwrap_or(*port);
        self.joining = entry.joining.unwrap_or(self.joining);
        self.labels = overlays.of(&self.labels, &entry.labels)?;
        self.vars = overlays.of(&self.vars, &entry.vars)?;
        if let Some(out) = &entry.out_of_service {
            self.out_of_service = Some(out.reason.clone());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixtures::yaml;

    fn inventory(hosts: &str) -> Result<Inventory, String> {
        Inventory::new(&yaml(&format!("{{hosts: {hosts}, ssh: {{secretRef: {{name: ssh}}}}}}")), &[])
    }

    #[test]
    fn entries_merge_and_the_later_wins() {
        let inventory = inventory(
            "[{name: 'h[1:2]', port: 23, labels: {a: x, b: x}}, {name: h1, address: '::1', labels: {b: z}}]",
        );
        let inventory = inventory.unwrap();
        let [first, second] = inventory.hosts() else { panic!("expected two hosts") };
        assert_eq!((&*first.endpoint.address, first.endpoint.port), ("::1", 23));
        assert_eq!([&first.labels["a"], &first.labels["b"], &second.labels["b"]], ["x", "z", "x"]);
    }

    #[test]
    fn a_user_and_a_port_may_be_written_as_for_ssh() {
        for (entry, expected) in [
            ("name: 'web1:2222'", "web1 root web1 2222"),
            ("name: ' ops@web1 '", "web1 ops web1 22"),
            ("name: 'ops@web[1:1]:2222', port: 2222", "web1 ops web1 2222"),
            ("name: '[2001:db8::1]'", "2001:db8::1 root 2001:db8::1 22"),
            ("name: '[::1]:2222'", "::1 root ::1 2222"),
            ("name: '[db]:2222'", "db root db 2222"),
            ("name: 'fd00::22'", "fd00::22 root fd00::22 22"),
            ("name: a, address: '[2001:db8::1] '", "a root 2001:db8::1 22"),
            ("name: a, address: 'ssh://me@corp@b:2222/'", "a me@corp b 2222"),
            ("name: 'kafka1:9092', address: b, port: 22", "kafka1:9092 root b 22"),
            ("name: müller, address: b", "müller root b 22"),
        ] {
            let inventory = inventory(&format!("[{{{entry}}}]")).unwrap();
            let Host { name, endpoint: Endpoint { address, port, user }, .. } = &inventory.hosts()[0];
            assert_eq!(format!("{name} {user} {address} {port}"), expected);
        }
    }

    #[test]
    fn bad_fleets_are_refused() {
        for (hosts, why) in [
            ("[{name: a, address: DB.}, {name: db}]", "one machine must have one name"),
            ("[{name: a, address: '::1'}, {name: b, address: '0::0:1'}]", "one machine must have one name"),
            ("[{name: 'a;b'}]", "not a host name"),
            ("[{name: 'a:2222', port: 22}]", "both port 2222 and port 22"),
            ("[{name: a, address: 'me@b', user: ops}]", "both user ops and user me"),
            ("[{name: 'a:2201'}, {name: 'a:2202'}]", "two machines"),
            ("[{name: 'a:2222', address: b}]", "set port"),
            ("[{name: 'a:ssh'}]", "a port from 1 to 65535"),
            ("[{name: a, address: 'https://b/'}]", "a URL is not a host"),
            ("[{name: a, address: 'me:secret@b'}]", "before \"@b\""),
            ("[{name: a, address: '1:2:3:4:5:6:7:8:22'}]", "[ADDRESS]:PORT"),
            ("[{name: bücher.example}]", "xn--bcher-kva.example"),
            ("[{name: 'a[1:6000]'}, {name: 'b[1:6000]'}]", "limit of 10000"),
        ] {
            assert!(inventory(hosts).unwrap_err().contains(why), "{hosts}");
        }
    }

    #[test]
    fn overlapping_ranges_are_a_repeat() {
        let inventory = inventory("[{name: 'h[1:4]'}]").unwrap();
        let refusal = inventory.resolve(&["h[1:3]".into(), "h[3:4]".into()]).unwrap_err();
        assert_eq!(refusal, "\"h3\" is listed twice");
    }
}
