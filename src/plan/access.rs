//! How each host is logged in to: the fleet's `ssh`, under what the host's entries say.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::destination::{Destination, hops_of, vet_name};
use super::mention::Mention;
use super::{Host, SecretNeed, Usage, Within, machine_of};
use crate::api::{Endpoint, HostEntry, HostSsh, KeyRef, Ssh, SshSettings};

/// Stands for the Secret of hosts that name none.
pub const NO_SECRET: &str = "";
/// Each pass reads them all.
const MAX_SECRETS: usize = 32;

/// Its parts are shared, since one entry can stand for thousands of hosts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Access {
    pub secret: Arc<str>,
    pub sudo: bool,
    pub sudo_password: Option<Arc<KeyRef>>,
    /// The nearest first. `None` leaves it to OpenSSH's configuration.
    pub jumps: Option<Arc<[Destination]>>,
    /// `None` is the fleet's.
    pub jump_secret: Option<Arc<str>>,
    pub args: Arc<[String]>,
    pub alias: Option<Arc<str>>,
    /// Whether the endpoint's were written, and are not just the defaults.
    pub names_user: bool,
    pub names_port: bool,
}

#[derive(Debug, Default)]
pub struct Accesses {
    pub common: Access,
    /// By machine, since that is all that a hold keeps of its host.
    own: HashMap<(String, u16), Access>,
}

impl Accesses {
    pub fn new<'a>(
        ssh: Option<&Ssh>,
        mentions: &[Mention],
        hosts: impl Iterator<Item = &'a Host>,
    ) -> Result<Self, String> {
        let Some(Ssh { user, port, settings }) = ssh else {
            return match mentions.iter().find(|mention| mention.entry.ssh.is_some()) {
                Some(it) => {
                    Err(format!("{} has ssh, and the fleet has none; write `ssh: {{}}` there", it.name))
                }
                None => Ok(Self::default()),
            };
        };
        let mut common =
            Access { names_user: user.is_some(), names_port: port.is_some(), ..Access::default() };
        common.take(settings, &Access::of(settings, None).within("ssh")?);
        let mut by_name = HashMap::<_, Access>::new();
        for alike in mentions.chunk_by(|one, next| std::ptr::eq(one.entry, next.entry)) {
            let HostEntry { name, ssh, .. } = alike[0].entry;
            let parse = |ssh: &HostSsh| Access::of(&ssh.settings, ssh.alias.as_deref());
            let written =
                ssh.as_deref().map(parse).transpose().within(format_args!("the ssh of {name:?}"))?;
            for mention in alike.iter().filter(|it| ssh.is_some() || it.user.is_some() || it.port.is_some()) {
                let access = by_name.entry(&mention.name).or_insert_with(|| common.clone());
                access.names_user |= mention.user.is_some();
                access.names_port |= mention.port.is_some();
                if let Some((ssh, written)) = ssh.as_ref().zip(written.as_ref()) {
                    access.take(&ssh.settings, written);
                }
            }
        }
        let own = hosts.filter_map(|host| Some((machine_of(&host.endpoint), by_name.remove(&host.name)?)));
        Ok(Self { own: own.filter(|(_, access)| *access != common).collect(), common })
    }

    /// One that has left the fleet is reached as the fleet's `ssh` says.
    pub fn of(&self, endpoint: &Endpoint) -> &Access {
        self.own.get(&machine_of(endpoint)).unwrap_or(&self.common)
    }

    /// `hosts` is how many the fleet has.
    pub fn secrets(&self, hosts: usize) -> Result<BTreeSet<SecretNeed>, String> {
        let is_used = self.own.len() < hosts || &*self.common.secret != NO_SECRET;
        let mut needs = BTreeSet::new();
        for access in self.own.values().chain(is_used.then_some(&self.common)) {
            let logins = [&access.secret].into_iter().chain(&access.jump_secret);
            needs.extend(logins.map(|name| SecretNeed { name: name.to_string(), usage: Usage::Ssh }));
            let password = access.sudo_password.iter().filter(|_| access.sudo);
            needs.extend(
                password.map(|it| SecretNeed { name: it.name.clone(), usage: Usage::Sudo(it.key.clone()) }),
            );
            if needs.len() > MAX_SECRETS {
                return Err(format!(
                    "its logins take more than the limit of {MAX_SECRETS} Secrets; let hosts share them, or split the fleet"
                ));
            }
        }
        Ok(needs)
    }
}

impl Access {
    fn of(settings: &SshSettings, alias: Option<&str>) -> Result<Self, String> {
        alias.map(vet_name).transpose().within("alias")?;
        let secret = settings.secret_ref.as_ref().map(|secret| Arc::from(secret.name.as_str()));
        Ok(Self {
            secret: secret.clone().unwrap_or_default(),
            sudo_password: settings.sudo_password.clone().map(Arc::new),
            jumps: settings.jump.as_ref().map(hops_of).transpose().within("jump")?.map(Arc::from),
            jump_secret: secret,
            args: settings.args.iter().flatten().cloned().collect(),
            alias: alias.map(Arc::from),
            ..Self::default()
        })
    }

    /// Takes from `written` each part that `settings` has.
    fn take(&mut self, settings: &SshSettings, written: &Self) {
        self.sudo = settings.sudo.unwrap_or(self.sudo);
        self.sudo_password = written.sudo_password.clone().or(self.sudo_password.take());
        self.alias = written.alias.clone().or(self.alias.take());
        if settings.secret_ref.is_some() {
            self.secret = written.secret.clone();
        }
        if settings.jump.is_some() {
            (self.jumps, self.jump_secret) = (written.jumps.clone(), written.jump_secret.clone());
        }
        if settings.args.is_some() {
            self.args = written.args.clone();
        }
    }

    /// What follows `ssh` on its command line, before the command.
    pub fn ssh_args(&self, endpoint: &Endpoint, fleets_user: Option<&str>) -> Vec<String> {
        let hop = |hop: &Destination| {
            Destination { user: hop.user.as_deref().or(fleets_user).map(String::from), ..hop.clone() }
                .to_string()
        };
        let jump = self.jumps.as_ref().map(|hops| match &hops[..] {
            [] => "none".into(),
            hops => Vec::from_iter(hops.iter().map(hop)).join(","),
        });
        let options = [
            ("-l", self.names_user.then(|| endpoint.user.clone())),
            ("-p", self.names_port.then(|| endpoint.port.to_string())),
            ("-o", jump.map(|jump| format!("ProxyJump={jump}"))),
        ];
        let options = options.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?])).flatten();
        let destination = self.alias.as_deref().unwrap_or(&endpoint.address);
        options.chain(self.args.iter().cloned()).chain(["--".into(), destination.into()]).collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::plan::Inventory;
    use crate::plan::fixtures::yaml;

    fn command_lines(spec: &str) -> Result<Vec<String>, String> {
        let inventory = Inventory::new(&yaml(spec), &[])?;
        let line = |host: &crate::plan::Host| {
            inventory.accesses.of(&host.endpoint).ssh_args(&host.endpoint, None).join(" ")
        };
        Ok(inventory.hosts().iter().map(line).collect())
    }

    #[test]
    fn ssh_is_told_what_is_written_and_no_default() {
        let spec = "{ssh: {jump: {address: 'a, me@[::1]:23'}}, hosts: [{name: 'h[1:3]'}, {name: 'root@h2:22'},
            {name: h3, address: 10.0.0.3, ssh: {alias: db, args: [-C]}}, {name: h3, ssh: {jump: {address: none}}}]}";
        assert_eq!(
            command_lines(spec).unwrap(),
            [
                "-o ProxyJump=a,me@[::1]:23 -- h1",
                "-l root -p 22 -o ProxyJump=a,me@[::1]:23 -- h2",
                "-o ProxyJump=none -C -- db"
            ]
        );
    }

    #[test]
    fn what_ssh_could_misread_is_refused() {
        for (entry, why) in [
            ("alias: -oProxyCommand=x", "alias"),
            ("jump: {address: 'a,,b'}", "not a host name"),
            ("jump: {address: 'a b@c'}", "not a user"),
            ("jump: {address: a, user: '$(id)'}", "not a user"),
            ("jump: {address: 'a,a,a,a,a,a,a,a,a'}", "limit of 8"),
        ] {
            let refusal = command_lines(&format!("{{ssh: {{}}, hosts: [{{name: h, ssh: {{{entry}}}}}]}}"));
            assert!(refusal.as_ref().unwrap_err().contains(why), "{refusal:?}");
        }
    }
}
