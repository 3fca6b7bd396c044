//! The hosts of an inventory, and the groups that each is in.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use crate::plan::MAX_HOSTS;

/// Nested groups multiply: a small file can put every host in every group.
const MAX_MEMBERSHIPS: usize = 1_000_000;

pub struct Member<'a> {
    pub name: &'a str,
    /// With each group above them, up to `all`.
    pub groups: BTreeSet<&'a str>,
}

/// In Ansible's order: the hosts of each group, level by level from `all`.
pub fn members(list: &Value) -> Result<Vec<Member<'_>>, String> {
    let (mut groups, mut parents) = (vec!["all"], HashMap::from([("all", Vec::new())]));
    let (mut hosts, mut listed_in) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    let mut next = 0;
    while let Some(group) = groups.get(next).copied() {
        for (key, found, above) in
            [("hosts", &mut hosts, &mut listed_in), ("children", &mut groups, &mut parents)]
        {
            for name in names(&list[group][key])
                .ok_or_else(|| format!("the {key} of {group} are not names; give a list of names"))?
            {
                found.extend((!above.contains_key(name)).then_some(name));
                above.entry(name).or_default().push(group);
            }
        }
        next += 1;
    }
    if hosts.len() > MAX_HOSTS {
        return Err(format!(
            "its {} hosts are past the limit of {MAX_HOSTS}; import a part, with `ansible-inventory --list --limit`",
            hosts.len()
        ));
    }
    let keys = |map| Value::as_object(map).into_iter().flatten().map(|(key, _)| key.as_str());
    let known: HashSet<_> = groups.iter().copied().chain(["_meta"]).collect();
    let stray_host = || keys(&list["_meta"]["hostvars"]).find(|host| !listed_in.contains_key(host));
    if let Some(stray) = keys(list).find(|group| !known.contains(group)).or_else(stray_host) {
        return Err(format!(
            "{stray} is not under the group all, as it is in what `ansible-inventory --list` prints; import what that prints"
        ));
    }

    let mut memberships = 0;
    let member = |name| {
        let (mut groups, mut left) = (BTreeSet::new(), listed_in[name].clone());
        while let Some(group) = left.pop() {
            memberships += 1;
            if memberships > MAX_MEMBERSHIPS {
                return Err(format!(
                    "it puts hosts in groups more than the limit of {MAX_MEMBERSHIPS} times; import a part, with `ansible-inventory --list --limit`"
                ));
            }
            if groups.insert(group) {
                left.extend(&parents[group]);
            }
        }
        Ok(Member { name, groups })
    };
    hosts.into_iter().map(member).collect()
}

fn names(list: &Value) -> Option<Vec<&str>> {
    match list {
        Value::Null => Some(Vec::new()),
        _ => {
            list.as_array()?.iter().map(|name| name.as_str().or(name["__ansible_unsafe"].as_str())).collect()
        }
    }
}
