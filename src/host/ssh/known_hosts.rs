//! Reads a `known_hosts` file and finds a host's entries, as OpenSSH does.

#[cfg(test)]
mod tests;
mod trust;

use std::net::Ipv6Addr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::hmac;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Certificate, PublicKey};

pub use self::trust::{Trust, check_validity, describe};

pub struct KnownHosts {
    entries: Vec<Entry>,
    /// Numbers of the lines that could not be read. OpenSSH passes over them too.
    skipped: Vec<usize>,
}

struct Entry {
    line: usize,
    role: Role,
    hosts: Hosts,
    key: KeyData,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    HostKey,
    Authority,
    Revoked,
}

enum Hosts {
    Patterns { wanted: Vec<String>, negated: Vec<String> },
    Hashed { salt: Vec<u8>, hash: Vec<u8> },
}

impl KnownHosts {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut known = Self { entries: Vec::new(), skipped: Vec::new() };
        for (line, text) in (1..).zip(text.lines()) {
            let text = text.trim_start_matches('\u{feff}').trim();
            if text.is_empty() || text.starts_with('#') {
                continue;
            }
            match Entry::parse(line, text) {
                Some(entry) => known.entries.push(entry),
                // To pass over it might be to trust a key that was meant to be revoked.
                None if text.starts_with('@') && !text.starts_with("@cert-authority") => {
                    return Err(format!(
                        "line {line} of known_hosts cannot be read: expected \"@revoked HOSTS TYPE KEY\" or \
                         \"@cert-authority HOSTS TYPE KEY\""
                    ));
                }
                None => known.skipped.push(line),
            }
        }
        if known.entries.iter().all(|entry| entry.role == Role::Revoked) {
            return Err(format!("known_hosts has no host key and no authority{}", known.skipped_note()));
        }
        Ok(known)
    }

    /// On a port other than 22, the entries for the bare address count too; its keys, only if the port has none.
    pub fn trust_for(&self, address: &str, port: u16) -> Trust {
        // A hash or a wildcard may have been made for either spelling.
        let spellings = [canonical(address), address.to_ascii_lowercase()];
        let names = spellings.each_ref().map(|address| entry_name(address, port));
        let names = &names[..if names[0] == names[1] { 1 } else { 2 }];
        let mut entries: Vec<_> = self.matching(names).collect();
        if port != 22 {
            let has_its_own = entries.iter().any(|entry| entry.role == Role::HostKey);
            let bare = self.matching(&spellings[..names.len()]);
            entries.extend(bare.filter(|entry| !has_its_own || entry.role != Role::HostKey));
        }
        let keys = entries.iter().map(|entry| (entry.role, entry.line, entry.key.clone())).collect();
        let (address, name) = (spellings[0].clone(), names[0].clone());
        Trust { address, name, keys, skipped_note: self.skipped_note() }
    }

    fn matching(&self, names: &[String]) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.hosts.include(names))
    }

    fn skipped_note(&self) -> String {
        match self.skipped[..] {
            [] => String::new(),
            [line] => format!(" (line {line} cannot be read)"),
            [line, ref more @ ..] => format!(" (line {line} and {} more cannot be read)", more.len()),
        }
    }
}

impl Entry {
    fn parse(line: usize, text: &str) -> Option<Self> {
        let mut fields = text.split_ascii_whitespace().peekable();
        let role = match fields.next_if(|field| field.starts_with('@')) {
            None => Role::HostKey,
            Some("@cert-authority") => Role::Authority,
            Some("@revoked") => Role::Revoked,
            Some(_) => return None,
        };
        let hosts = Hosts::parse(fields.next()?)?;
        let kind = match fields.next()? {
            "rsa-sha2-256" | "rsa-sha2-512" => "ssh-rsa",
            kind => kind,
        };
        let key = format!("{kind} {}", fields.next()?);
        let key = match Certificate::from_openssh(&key) {
            Ok(certificate) if role == Role::Revoked => certificate.public_key().clone(),
            Ok(_) => return None,
            Err(_) => PublicKey::from_openssh(&key).ok()?.key_data().clone(),
        };
        Some(Self { line, role, hosts, key })
    }
}

impl Hosts {
    fn parse(field: &str) -> Option<Self> {
        let Some(hashed) = field.strip_prefix('|') else {
            let negated = field.split(',').filter_map(|pattern| pattern.strip_prefix('!'));
            let wanted = field.split(',').filter(|pattern| !pattern.starts_with('!'));
            return Some(Self::Patterns {
                wanted: wanted.map(canonical_pattern).collect(),
                negated: negated.map(canonical_pattern).collect(),
            });
        };
        let (salt, hash) = hashed.strip_prefix("1|")?.split_once('|')?;
        let [salt, hash] = [salt, hash].map(|part| BASE64_STANDARD.decode(part).ok());
        Some(Self::Hashed { salt: salt?, hash: hash? })
    }

    /// `names` are spellings of one name.
    fn include(&self, names: &[String]) -> bool {
        match self {
            Self::Hashed { salt, hash } => {
                let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt);
                names.iter().any(|name| hmac::verify(&key, name.as_bytes(), hash).is_ok())
            }
            Self::Patterns { wanted, negated } => {
                let matches = |pattern: &String| names.iter().any(|name| fits(pattern, name));
                wanted.iter().any(matches) && !negated.iter().any(matches)
            }
        }
    }
}

pub fn entry_name(address: &str, port: u16) -> String {
    if port == 22 { address.into() } else { format!("[{address}]:{port}") }
}

/// In lower case and, for IPv6, in the shortest form.
pub fn canonical(address: &str) -> String {
    address.parse::<Ipv6Addr>().map_or_else(|_| address.to_ascii_lowercase(), |address| address.to_string())
}

fn canonical_pattern(pattern: &str) -> String {
    match pattern.strip_prefix('[').and_then(|rest| rest.split_once("]:")) {
        Some((address, port)) => format!("[{}]:{port}", canonical(address)),
        None => canonical(pattern),
    }
}

/// `*` stands for any characters and `?` for one. Brackets are literal, which rules out the glob crates.
fn fits(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (pattern.as_bytes(), name.as_bytes());
    let (mut in_pattern, mut in_name, mut last_star) = (0, 0, None);
    while in_name < name.len() {
        (in_pattern, in_name) = match (pattern.get(in_pattern), last_star) {
            (Some(b'*'), _) => *last_star.insert((in_pattern + 1, in_name)),
            (Some(&byte), _) if byte == b'?' || byte == name[in_name] => (in_pattern + 1, in_name + 1),
            (_, Some((after_star, taken))) => *last_star.insert((after_star, taken + 1)),
            (_, None) => return false,
        };
    }
    pattern[in_pattern..].iter().all(|&byte| byte == b'*')
}
