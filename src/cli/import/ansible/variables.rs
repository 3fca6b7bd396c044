//! One host's variables, with their templates rendered.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::groups::Member;
use crate::plan::Within;
use crate::plan::template::{Scope, is_template};

/// How many variables may lead from one to the next.
const MAX_DEPTH: usize = 16;
/// Behind `default`, these would pass for undefined.
const KNOWN_ONLY_TO_ANSIBLE: &str =
    "groups hostvars inventory_dir inventory_file lookup omit playbook_dir q query vars";
/// Anywhere in a name.
const SECRET_PARTS: &str = "apikey credential passphrase passw privatekey secret token vault";
/// As a whole word of a name, so that `bypass` and `keyboard` are none.
const SECRET_WORDS: &str = "auth key pass psk pw pwd";

pub struct Variables<'a> {
    list: &'a Value,
    member: &'a Member<'a>,
    /// Whether a template may read the variable of this name, and so put it in the fleet.
    may_read: &'a dyn Fn(&str) -> bool,
    rendered: RefCell<HashMap<String, Value>>,
}

impl<'a> Variables<'a> {
    pub fn new(list: &'a Value, member: &'a Member, may_read: &'a dyn Fn(&str) -> bool) -> Self {
        Self { list, member, may_read, rendered: RefCell::default() }
    }

    /// A list or a map becomes JSON, which a template can read with `fromjson`.
    pub fn text(&self, name: &str) -> Result<Option<String>, String> {
        Ok(self.value(name, 0)?.map(|value| match value {
            Value::String(text) => text,
            Value::Null => String::new(),
            other => other.to_string(),
        }))
    }

    /// The first of these names that has a value, however low the group that sets it.
    pub fn setting(&self, names: &[&str]) -> Result<Option<String>, String> {
        for name in names {
            if self.written(name).within(name)?.is_some_and(|value| !value.is_null()) {
                let text = self.text(name)?.map(|text| text.trim().to_owned());
                return Ok(text.filter(|text| !text.is_empty()));
            }
        }
        Ok(None)
    }

    /// Only with `--export` do groups keep their variables. Which wins depends on the files that they were in.
    fn written(&self, name: &str) -> Result<Option<&'a Value>, String> {
        if let Some(own) = self.list["_meta"]["hostvars"][self.member.name].get(name) {
            return Ok(Some(own));
        }
        let mut set = self.member.groups.iter().filter_map(|it| Some((it, self.list[it]["vars"].get(name)?)));
        let Some((group, value)) = set.next() else { return Ok(None) };
        match set.find(|(_, other)| *other != value) {
            Some((other, _)) => Err(format!(
                "the groups {group} and {other} differ on it, and --export hides which wins: leave that flag out"
            )),
            None => Ok(Some(value)),
        }
    }

    fn value(&self, name: &str, depth: usize) -> Result<Option<Value>, String> {
        if let Some(known) = self.rendered.borrow().get(name) {
            return Ok(Some(known.clone()));
        }
        let Some(written) = self.written(name).within(name)? else { return Ok(None) };
        let value = self.plain(written, depth).within(name)?;
        self.rendered.borrow_mut().insert(name.into(), value.clone());
        Ok(Some(value))
    }

    fn plain(&self, value: &Value, depth: usize) -> Result<Value, String> {
        let literal = value["__ansible_unsafe"].as_str();
        let text = literal.or(value.as_str());
        if value.get("__ansible_vault").is_some() || text.is_some_and(|it| it.contains("$ANSIBLE_VAULT")) {
            return Err(
                "it is vaulted, and a HostFleet keeps no secret; do without it, or give it a plain value"
                    .into(),
            );
        }
        match (text, value) {
            (Some(text), _) if literal.is_none() && is_template(text) => self.render(text, depth),
            (Some(text), _) => Ok(text.into()),
            (None, Value::Array(items)) => items.iter().map(|item| self.plain(item, depth)).collect(),
            (None, Value::Object(fields)) => {
                fields.iter().map(|(name, value)| Ok((name.clone(), self.plain(value, depth)?))).collect()
            }
            (None, other) => Ok(other.clone()),
        }
    }

    fn render(&self, source: &str, depth: usize) -> Result<Value, String> {
        if depth == MAX_DEPTH {
            return Err(format!(
                "templates refer to each other past the limit of {MAX_DEPTH} levels; look for one that refers to itself"
            ));
        }
        let (mut known, mut prelude) = (json!({}), String::from("{% set known_ = json %}"));
        for name in names_in(source)? {
            if KNOWN_ONLY_TO_ANSIBLE.split(' ').any(|known| known == name) {
                return Err(format!(
                    "only Ansible can render a template that uses {name}; give it a plain value"
                ));
            }
            if self.written(name).within(name)?.is_some() && !(self.may_read)(name) {
                return Err(format!(
                    "its template reads {name}, which --vars does not name; add it, if it is no secret"
                ));
            }
            let value = self.built_in(name).map_or_else(|| self.value(name, depth + 1), |it| Ok(Some(it)))?;
            if let Some(value) = value {
                known[name] = value;
                prelude += &format!("{{% set {name} = known_.{name} %}}");
            }
        }
        let scope = Scope::default().with_reply("text", &known.to_string());
        // As in Ansible, a template that is one expression keeps that expression's type.
        let alone = source.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
        match alone.filter(|inside| !inside.contains("{{") && inside.trim_matches('-') == *inside) {
            Some(inside) => {
                serde_json::from_str(&scope.render(&format!("{prelude}{{{{ ({inside}) | tojson }}}}"))?)
                    .map_err(|error| error.to_string())
            }
            None => scope.render(&(prelude + source)).map(Value::from),
        }
    }

    fn built_in(&self, name: &str) -> Option<Value> {
        let host = self.member.name;
        let is_address = host.parse::<std::net::IpAddr>().is_ok();
        match name {
            "inventory_hostname" => Some(host.into()),
            "inventory_hostname_short" => {
                Some(host.split('.').next().filter(|_| !is_address).unwrap_or(host).into())
            }
            "group_names" => {
                Some(json!(Vec::from_iter(self.member.groups.iter().filter(|it| **it != "all"))))
            }
            _ => None,
        }
    }
}

/// The words inside a template's braces, less those in quotes and those after a dot or a bar.
fn names_in(source: &str) -> Result<BTreeSet<&str>, String> {
    static PATTERNS: LazyLock<Result<[Regex; 2], regex::Error>> = LazyLock::new(|| {
        Ok([
            Regex::new(r"(?s)\{\{.*?\}\}|\{%.*?%\}")?,
            Regex::new(r#"'[^']*'|"[^"]*"|[.|] *[[:word:]]+|([[:word:]]+)"#)?,
        ])
    });
    let [code, word] = PATTERNS.as_ref().map_err(ToString::to_string)?;
    let words = code.find_iter(source).flat_map(|code| word.captures_iter(code.as_str()));
    Ok(words.filter_map(|found| Some(found.get(1)?.as_str())).collect())
}

pub fn names_a_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    let words: Vec<_> = name.split(['_', '-', '.']).collect();
    SECRET_PARTS.split(' ').any(|part| words.concat().contains(part))
        || SECRET_WORDS.split(' ').any(|word| words.contains(&word))
}
