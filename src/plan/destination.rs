//! `[user@]host[:port]`, as people write it for `ssh`.

use std::fmt;
use std::net::Ipv6Addr;

use crate::api::{Endpoint, Jump, default_ssh_port, default_user};

const MAX_NAME_BYTES: usize = 253;
const MAX_HOPS: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Destination {
    pub user: Option<String>,
    pub host: String,
    pub port: Option<u16>,
}

impl Destination {
    /// `host` may be any name of a host, and so not yet an address.
    pub fn parse(written: &str) -> Result<Self, String> {
        let text = written.trim();
        let text = text.strip_prefix("ssh://").map_or(text, |rest| rest.trim_end_matches('/'));
        if text.contains("://") {
            return Err("a URL is not a host: write its host alone, and keep the URL for a check".into());
        }
        let (user, place) = text.rsplit_once('@').map_or((None, text), |(user, place)| (Some(user), place));
        if user.is_some_and(|user| user.is_empty() || user.contains(':')) {
            // Not quoted, since it may hold a password.
            return Err(format!("only a user can stand before \"@{place}\": logins are by key"));
        }
        let (host, port) = match place.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((host, "")) => (host, None),
            Some((host, port)) => (host, Some(port.strip_prefix(':').unwrap_or_default())),
            None => match place.split_once(':').filter(|(_, port)| !port.contains(':')) {
                Some((host, port)) => (host, Some(port)),
                None => (place, None),
            },
        };
        let number = |port: &str| {
            let port = port.parse().ok().filter(|port| *port > 0);
            port.ok_or_else(|| format!("{written:?} does not end in a port from 1 to 65535"))
        };
        vet_name(host)?;
        Ok(Self { user: user.map(Into::into), host: host.into(), port: port.map(number).transpose()? })
    }

    /// With the defaults filled in.
    pub fn endpoint(&self, user: Option<&str>) -> Endpoint {
        Endpoint {
            address: self.host.clone(),
            port: self.port.unwrap_or_else(default_ssh_port),
            user: self.user.as_deref().or(user).map_or_else(default_user, String::from),
        }
    }

    /// With the fields that stand beside it, which must not say otherwise.
    pub fn beside(self, port: Option<u16>, user: Option<&str>) -> Result<Self, String> {
        let user = user.map(|user| user.trim().to_owned());
        if let Some((one, other)) = self.port.zip(port).filter(|(one, other)| one != other) {
            return Err(format!("{:?} is given both port {one} and port {other}", self.host));
        }
        if let Some((one, other)) = self.user.as_ref().zip(user.as_ref()).filter(|(one, other)| one != other)
        {
            return Err(format!("{:?} is given both user {one} and user {other}", self.host));
        }
        Ok(Self { port: self.port.or(port), user: self.user.or(user), host: self.host })
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.user.iter().try_for_each(|user| write!(f, "{user}@"))?;
        if self.host.contains(':') { write!(f, "[{}]", self.host) } else { f.write_str(&self.host) }?;
        self.port.iter().try_for_each(|port| write!(f, ":{port}"))
    }
}

/// The nearest first.
pub(super) fn hops_of(jump: &Jump) -> Result<Vec<Destination>, String> {
    if jump.address.trim() == "none" {
        return Ok(Vec::new());
    }
    if jump.address.split(',').count() > MAX_HOPS {
        return Err(format!("it has more hops than the limit of {MAX_HOPS}; take a shorter way"));
    }
    // The API server fills the default in, so it cannot be told from a port that was written.
    let port = Some(jump.port).filter(|port| *port != default_ssh_port());
    let hop = |written| {
        let hop = Destination::parse(written)?.beside(port, jump.user.as_deref())?;
        vet_address(&hop.host)?;
        hop.user.as_deref().map(vet_user).transpose()?;
        Ok(hop)
    };
    jump.address.split(',').map(hop).collect()
}

/// OpenSSH puts a jump host's user into a shell's command line.
fn vet_user(user: &str) -> Result<(), String> {
    let is_plain = |c: char| c.is_alphanumeric() || "._-@+:/\\".contains(c);
    let is_sound =
        user.trim_end_matches('$').chars().all(is_plain) && !user.starts_with('-') && !user.is_empty();
    if is_sound { Ok(()) } else { Err(format!("{user:?} is not a user's name")) }
}

/// The host in a `tcp` probe's address, which alone may name an interface, as in `fe80::1%eth0`.
pub(super) fn of_probe(address: &str, port: u16) -> Result<String, String> {
    if address.contains('%') {
        return Ok(address.into());
    }
    Ok(Destination::parse(address)?.beside(Some(port), None)?.host)
}

pub(super) fn vet_name(text: &str) -> Result<(), String> {
    let is_sound = (1..=MAX_NAME_BYTES).contains(&text.len())
        && !text.starts_with('-')
        && text.chars().all(|c| c.is_alphanumeric() || "._:-".contains(c));
    if is_sound {
        Ok(())
    } else {
        Err(format!("{text:?} is not a host name or address: use letters, digits and ._:-"))
    }
}

pub(super) fn vet_address(text: &str) -> Result<(), String> {
    vet_name(text)?;
    if !text.is_ascii() {
        let encoded = url::Host::parse(text).map(|host| format!(", such as {host}")).unwrap_or_default();
        return Err(format!("{text:?} is not ASCII, so the host needs an address that is{encoded}"));
    }
    if text.contains(':') && text.parse::<Ipv6Addr>().is_err() {
        return Err(format!("{text:?} is not an IPv6 address; one with a port is written [ADDRESS]:PORT"));
    }
    Ok(())
}
