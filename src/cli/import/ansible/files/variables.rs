//! `group_vars` and `host_vars`, and which of a host's variables wins.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::Value;
use walkdir::WalkDir;

use super::{Variables, WITH_ANSIBLE, Written, unreadable, yaml};
use crate::cli::Failure;
use crate::cli::import::ansible::Member;
use crate::cli::manifest::{File, read_as_ansible};

const EXTENSIONS: [&str; 3] = ["yml", "yaml", "json"];
const PRIORITY: &str = "ansible_group_priority";
/// Each host gets a copy of its groups' variables.
const MAX_BYTES: usize = 64 << 20;
const MAX_DEPTH: usize = 100;

pub struct Layers<'a> {
    written: &'a Written,
    /// Beside the inventory, and then where Ansible would look for a playbook's.
    folders: Vec<PathBuf>,
    depths: HashMap<&'a str, usize>,
    /// By folder and group.
    of_groups: HashMap<(usize, String), Variables>,
    bytes: usize,
}

impl<'a> Layers<'a> {
    pub fn new(written: &'a Written, beside: Option<&Path>) -> Result<Self, Failure> {
        let (mut depths, mut level) = (HashMap::new(), vec!["all"]);
        for depth in 0..=MAX_DEPTH {
            depths.extend(level.iter().map(|group| (*group, depth)));
            let children =
                level.iter().filter_map(|group| written.groups.get(*group)).flat_map(|it| &it.children);
            level = children.map(String::as_str).unique().collect();
        }
        if !level.is_empty() || depths.len() < written.groups.len() {
            return Err(format!(
                "groups contain each other, or are nested past the limit of {MAX_DEPTH}; check their children"
            )
            .into());
        }
        let folders = beside.into_iter().flat_map(|folder| [Path::new(".").join(folder), ".".into()]);
        let folders = folders.filter_map(|folder| folder.canonicalize().ok()).dedup().collect();
        Ok(Self { written, folders, depths, of_groups: HashMap::new(), bytes: 0 })
    }

    pub fn of(&mut self, member: &Member) -> Result<Value, Failure> {
        let written = self.written;
        let priority = |group: &str| {
            let set = written.groups[group].variables.get(PRIORITY);
            set.and_then(|it| it.as_i64().or_else(|| it.as_str()?.parse().ok())).unwrap_or(1)
        };
        let groups =
            Vec::from_iter(member.groups.iter().copied().sorted_by_key(|it| (self.depths[it], priority(it))));
        let mut all = Variables::new();
        groups.iter().for_each(|group| all.extend(written.groups[*group].variables.clone()));
        all.remove(PRIORITY);
        // `all` comes first, from every folder.
        let (first, others) = groups.split_at(1);
        for (groups, (at, folder)) in
            [first, others].into_iter().cartesian_product(self.folders.iter().enumerate())
        {
            for group in groups {
                let key = (at, (*group).to_owned());
                if !self.of_groups.contains_key(&key) {
                    self.of_groups.insert(key.clone(), read(&folder.join("group_vars"), group)?);
                }
                all.extend(self.of_groups[&key].clone());
            }
        }
        written.hosts[member.name].iter().for_each(|at| all.extend(written.host_variables[*at].clone()));
        for folder in &self.folders {
            all.extend(read(&folder.join("host_vars"), member.name)?);
        }
        let all = Value::Object(all);
        self.bytes += all.to_string().len();
        if self.bytes > MAX_BYTES {
            return Err(format!("its hosts' variables pass the limit of {} MiB; import a part, with `ansible-inventory --list --limit`", MAX_BYTES >> 20).into());
        }
        Ok(all)
    }
}

/// Of the first that there is: a file or folder of this name, or a file with an extension.
fn read(folder: &Path, name: &str) -> Result<Variables, Failure> {
    let names =
        [name.to_owned()].into_iter().chain(EXTENSIONS.map(|extension| format!("{name}.{extension}")));
    let (found, mut all) = (names.map(|name| folder.join(name)).find(|path| path.exists()), Variables::new());
    let is_wanted = |entry: &walkdir::DirEntry| {
        let (name, extension) = (entry.file_name().to_string_lossy(), entry.path().extension());
        let fits = extension
            .is_none_or(|it| !entry.file_type().is_dir() && EXTENSIONS.iter().any(|known| it == *known));
        entry.depth() == 0 || (fits && !name.starts_with('.') && !name.ends_with('~'))
    };
    let walk =
        |path| WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted);
    for entry in found.into_iter().flat_map(walk).filter_ok(|entry| entry.file_type().is_file()) {
        let file = File::read(entry.map_err(unreadable)?.path())?;
        if file.text.starts_with("$ANSIBLE_VAULT") {
            return Err(format!("{} is encrypted; {WITH_ANSIBLE}", file.name).into());
        }
        if let Some(document) = read_as_ansible(&file)? {
            all.extend(yaml::variables(&file, &document)?);
        }
    }
    Ok(all)
}
