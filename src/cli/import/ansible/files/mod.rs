//! An inventory's own files, read without Ansible to the same result.

mod ini;
mod variables;
mod yaml;

use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value, json};

use self::variables::Layers;
use super::IMPLICIT_GROUPS;
use super::groups::members;
use crate::cli::Failure;
use crate::cli::manifest::File;
use crate::plan::{Destination, MAX_HOSTS, Within, expand};

const WITH_ANSIBLE: &str = "install ansible-core, and Rollgate has that read it";
/// Those that Ansible passes over in a folder.
const IGNORED: [&str; 11] = ["pyc", "pyo", "swp", "bak", "rpm", "md", "txt", "rst", "orig", "cfg", "retry"];
const MAX_MENTIONS: usize = 100 * MAX_HOSTS;

type Variables = Map<String, Value>;

#[derive(Default)]
struct Written {
    groups: IndexMap<String, Group>,
    /// Each with the positions in `host_variables` of those that it has been given.
    hosts: IndexMap<String, Vec<usize>>,
    host_variables: Vec<Variables>,
    mentions: usize,
}

#[derive(Default)]
struct Group {
    hosts: IndexSet<String>,
    children: IndexSet<String>,
    variables: Variables,
}

/// `file` is what has been read from `path`, unless that is a folder.
pub fn list(path: &Path, file: &File) -> Result<Value, Failure> {
    let groups = IMPLICIT_GROUPS.map(|name| (name.into(), Group::default())).into();
    let mut written = Written { groups, ..Written::default() };
    if !path.is_dir() {
        written.read(path, file)?;
    }
    let is_source = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_ignored = entry.path().extension().is_some_and(|it| IGNORED.iter().any(|other| it == *other));
        let is_other = ["group_vars", "host_vars", "vars_plugins"].contains(&&*name);
        !(is_ignored || is_other || name.starts_with('.') || name.ends_with('~'))
    };
    let walk = walkdir::WalkDir::new(path).min_depth(1).follow_links(true).sort_by_file_name();
    for entry in path.is_dir().then(|| walk.into_iter().filter_entry(is_source)).into_iter().flatten() {
        let source = entry.map_err(unreadable)?.into_path();
        if source.is_file() {
            written.read(&source, &File::read(&source)?)?;
        }
    }
    let beside = if path.is_dir() { Some(path) } else { file.path.as_ref().and(path.parent()) };
    written.into_list(beside)
}

fn unreadable(error: walkdir::Error) -> String {
    format!("{error}; check its permissions, and where it links to")
}

impl Written {
    fn read(&mut self, path: &Path, file: &File) -> Result<(), Failure> {
        let mut lines =
            file.text.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with(['#', ';']));
        let first = lines.next().unwrap_or_default().split(" #").next().unwrap_or_default().trim_end();
        let is_named_yaml = path.extension().is_some_and(|it| it == "yml" || it == "yaml" || it == "json");
        if file.text.starts_with("#!") || file.text.starts_with("$ANSIBLE_VAULT") {
            Err(format!("{} is a program, or is encrypted; {WITH_ANSIBLE}", file.name).into())
        } else if is_named_yaml || first.ends_with(':') || first.contains(": ") || first.starts_with("---") {
            Ok(yaml::read(file, self)?)
        } else {
            Ok(ini::read(file, self)?)
        }
    }

    fn group(&mut self, name: &str) -> &mut Group {
        self.groups.entry(name.into()).or_default()
    }

    fn add_hosts(&mut self, group: &str, pattern: &str, variables: Variables) -> Result<(), String> {
        let (names, first) = (expand(pattern, MAX_HOSTS)?, self.host_variables.len());
        self.mentions += names.len();
        self.host_variables.push(variables);
        for name in names {
            let Destination { user, host, port } = Destination::parse(&name)?;
            let name = user.map(|user| format!("{user}@{host}")).unwrap_or(host);
            if port.is_some() && !self.hosts.contains_key(&name) {
                self.hosts.insert(name.clone(), vec![self.host_variables.len()]);
                self.host_variables.push([("ansible_port".into(), json!(port))].into_iter().collect());
            }
            self.hosts.entry(name.clone()).or_default().push(first);
            self.group(group).hosts.insert(name);
        }
        if self.hosts.len() > MAX_HOSTS || self.mentions > MAX_MENTIONS {
            return Err(format!(
                "this is past the limit of {MAX_HOSTS} hosts, named {MAX_MENTIONS} times in all; import a part, with `ansible-inventory --list --limit`"
            ));
        }
        Ok(())
    }

    fn into_list(mut self, beside: Option<&Path>) -> Result<Value, Failure> {
        let named = || self.groups.iter().filter(|(name, _)| !IMPLICIT_GROUPS.contains(&name.as_str()));
        let grouped = IndexSet::<_>::from_iter(named().flat_map(|(_, group)| &group.hosts));
        let ungrouped = self.hosts.keys().filter(|host| !grouped.contains(host)).cloned().collect();
        let children = IndexSet::<_>::from_iter(self.groups.values().flat_map(|group| &group.children));
        let orphans =
            Vec::from_iter(named().map(|(name, _)| name).filter(|it| !children.contains(it)).cloned());
        self.group("ungrouped").hosts = ungrouped;
        let all = self.group("all");
        all.children =
            ["ungrouped".into()].into_iter().chain(all.children.drain(..)).chain(orphans).collect();
        all.hosts.clear();

        let shape = |group: &Group| json!({"hosts": Vec::from_iter(&group.hosts), "children": Vec::from_iter(&group.children)});
        let mut list: Value = self.groups.iter().map(|(name, group)| (name.clone(), shape(group))).collect();
        let mut layers = Layers::new(&self, beside)?;
        let members = members(&list).within("its groups")?;
        let variables = members.iter().map(|member| Ok((member.name.to_owned(), layers.of(member)?)));
        let variables = variables.collect::<Result<Value, Failure>>()?;
        list["_meta"] = json!({"hostvars": variables});
        Ok(list)
    }
}
