//! Getting an inventory read: by Ansible where it is installed, since only that knows its plugins and vaults.

use std::io::{ErrorKind, Read};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

use super::files;
use crate::cli::Failure;
use crate::cli::manifest::File;
use crate::plan::{Within, tail};

const MAX_VALUES: usize = 2_000_000;

/// A plain list of hosts is one only if variables lie beside it.
pub fn is_inventory(path: &Path, file: &File) -> bool {
    let is_ansibles = |line: &str| {
        let line = line.split(['#', ';']).next().unwrap_or_default().trim();
        let is_section = line.starts_with('[') && line.ends_with(']') && !line.contains("::");
        is_section
            || line.contains('=')
            || line.ends_with(':')
            || line.contains(": ")
            || line.starts_with('{')
    };
    let has_variables = || ["group_vars", "host_vars"].iter().any(|name| path.with_file_name(name).is_dir());
    path.is_dir() || file.text.lines().any(is_ansibles) || (file.path.is_some() && has_variables())
}

pub fn list(path: &Path) -> Result<Value, Failure> {
    list_of(path, &File::read_or_name(path)?)
}

/// `file` is what has been read from `path`.
pub fn list_of(path: &Path, file: &File) -> Result<Value, Failure> {
    if file.text.trim_start().starts_with('{') && (file.path.is_none() || file.text.contains("\"_meta\"")) {
        return Ok(parse(&file.text).within(&file.name)?);
    }
    if !path.is_dir() && (file.path.is_none() || has_byte_order_mark(path)) {
        return files::list(path, file);
    }
    let mut ansible = Command::new("ansible-inventory");
    ansible.arg("--list").arg("--inventory").arg(std::path::absolute(path)?).stdin(Stdio::null());
    // It would otherwise go on with the part that it could read.
    match ansible.env("ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED", "true").output() {
        Err(error) if error.kind() == ErrorKind::NotFound => files::list(path, file),
        Err(error) => {
            Err(format!("cannot run ansible-inventory: {error}; mend it, or take it off the PATH").into())
        }
        Ok(ran) if ran.status.success() => {
            Ok(parse(&String::from_utf8_lossy(&ran.stdout)).within(&file.name)?)
        }
        Ok(ran) => {
            let said = tail(String::from_utf8_lossy(&ran.stderr).trim(), 2000);
            Err(format!("ansible-inventory cannot read {}:\n{said}", file.name).into())
        }
    }
}

/// Ansible takes one for a part of the first line.
fn has_byte_order_mark(path: &Path) -> bool {
    let mut start = [0; 3];
    std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && encoding_rs::Encoding::for_bom(&start).is_some()
}

fn parse(text: &str) -> Result<Value, String> {
    if text.bytes().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count() > MAX_VALUES {
        return Err(format!(
            "it has more than the limit of {MAX_VALUES} values; import a part, with `ansible-inventory --list --limit`"
        ));
    }
    const OTHER: &str = "this is not the output of `ansible-inventory --list`";
    let list = serde_json::from_str::<Value>(text).within(OTHER)?;
    if list["all"].is_object() {
        Ok(list)
    } else {
        Err("it has no group named all; import what `ansible-inventory --list` prints").within(OTHER)
    }
}
