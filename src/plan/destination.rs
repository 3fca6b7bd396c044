//! `[user@]host[:port]`, as people write it for `ssh`.

use std::net::Ipv6Addr;

use crate::api::{Jump, default_ssh_port};

const MAX_NAME_BYTES: usize = 253;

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

/// With nothing but a host in its `address`.
pub(super) fn of_jump(jump: &Jump) -> Result<Jump, String> {
    // The API server fills the default in, so it cannot be told from a port that was written.
    let port = Some(jump.port).filter(|port| *port != default_ssh_port());
    let Destination { user, host, port } =
        Destination::parse(&jump.address)?.beside(port, jump.user.as_deref())?;
    vet_address(&host)?;
    Ok(Jump { address: host, port: port.unwrap_or(jump.port), user })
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
