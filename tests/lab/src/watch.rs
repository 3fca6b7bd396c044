//! Every version of some objects, as the API server announced them.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use serde_json::Value;

use crate::proxy::ROLLGATE;
use crate::{Folder, Kubectl, Process};

/// It does not survive a restart of the API server.
pub struct Watch {
    seen: Mutex<Seen>,
    kubectl: Process,
    _folder: Folder,
}

struct Seen {
    stream: BufReader<File>,
    partial_line: Vec<u8>,
    versions: Vec<Value>,
}

impl Watch {
    /// Watches one of Rollgate's kinds, such as `rollingoperations`. It misses no change made after it returns.
    pub fn start(kubectl: &Kubectl, plural: &str) -> Result<Self> {
        Self::in_group(kubectl, ROLLGATE, plural)
    }

    pub fn in_group(kubectl: &Kubectl, api_version: &str, plural: &str) -> Result<Self> {
        let path = kubectl.path(api_version, plural);
        let list = kubectl.request("GET", &path, None)?;
        let since = list["metadata"]["resourceVersion"].as_str().unwrap_or("0");
        let folder = Folder::new("watch")?;
        let watch = kubectl.command(&["get", "--raw", &format!("{path}?watch=1&resourceVersion={since}")]);
        let process = Process::spawn(&folder, "watch", &watch)?;
        let seen = Seen {
            stream: BufReader::new(File::open(process.log_path())?),
            partial_line: Vec::new(),
            versions: list["items"].as_array().cloned().unwrap_or_default(),
        };
        Ok(Self { seen: Mutex::new(seen), kubectl: process, _folder: folder })
    }

    /// The versions of one object so far, oldest first.
    pub fn history(&self, name: &str) -> Vec<Value> {
        self.read(|versions| versions.iter().filter(|it| it["metadata"]["name"] == name).cloned().collect())
    }

    pub fn latest(&self, name: &str) -> Option<Value> {
        self.read(|versions| versions.iter().rfind(|it| it["metadata"]["name"] == name).cloned())
    }

    /// The size in bytes, as JSON, of the largest version since the watch began.
    pub fn largest_change(&self) -> Result<usize> {
        let mut lines = BufReader::new(File::open(self.kubectl.log_path())?).split(b'\n');
        lines.try_fold(0, |largest, line| Ok(line?.len().max(largest)))
    }

    fn read<T>(&self, pick: impl FnOnce(&[Value]) -> T) -> T {
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let Seen { stream, partial_line, versions } = &mut *seen;
        while stream.read_until(b'\n', partial_line).is_ok() && partial_line.ends_with(b"\n") {
            if let Ok(mut event) = serde_json::from_slice::<Value>(partial_line) {
                versions.push(event["object"].take());
            }
            partial_line.clear();
        }
        pick(versions)
    }
}
