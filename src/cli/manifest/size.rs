//! Limits on the input as it lies in memory, with each anchor and alias written out.

use super::node::{Content, Node};
use super::source::MAX_INPUT_BYTES;

/// Errors, and warnings, for one file.
pub const MAX_REMARKS: usize = 100;
pub const MAX_DOCUMENTS: usize = 50_000;
const MAX_VALUES: usize = 1_000_000;
const MAX_DEPTH: usize = 100;

#[derive(Default)]
pub struct Size {
    /// Keys among them.
    values: usize,
    bytes: usize,
}

impl Size {
    pub fn add(&mut self, values: usize, bytes: usize) -> Result<(), String> {
        (self.values, self.bytes) = (self.values + values, self.bytes + bytes);
        let limit = match self {
            _ if self.values > MAX_VALUES => format!("{MAX_VALUES} keys and values"),
            _ if self.bytes > MAX_INPUT_BYTES => format!("{} MiB", MAX_INPUT_BYTES >> 20),
            _ => return Ok(()),
        };
        Err(format!(
            "with any aliases written out, the input passes the limit of {limit} here; give less at a time"
        ))
    }

    /// To be called before the copy is made. It goes inside `depth` lists and maps.
    pub fn add_copy(&mut self, node: &Node, depth: usize) -> Result<(), String> {
        vet_depth(depth)?;
        self.add(1, node.text().map_or(0, str::len))?;
        match &node.content {
            Content::Scalar(_) => Ok(()),
            Content::List(items) => items.iter().try_for_each(|item| self.add_copy(item, depth + 1)),
            Content::Map(entries) => entries.iter().try_for_each(|(key, node)| {
                self.add(1, key.len())?;
                self.add_copy(node, depth + 1)
            }),
        }
    }

    pub fn is_exceeded(&self) -> bool {
        self.values > MAX_VALUES || self.bytes > MAX_INPUT_BYTES
    }
}

pub fn vet_depth(depth: usize) -> Result<(), String> {
    if depth > MAX_DEPTH {
        return Err(format!("lists and maps are nested past the limit of {MAX_DEPTH}; flatten them"));
    }
    Ok(())
}
