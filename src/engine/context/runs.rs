//! Whether a host has been through this operation before, as under an object that has since been made anew.

use super::Context;
use crate::api::{Duration, Lifecycle, RollingOperation, Time};
use crate::engine::reason::Skip;
use crate::plan::{Marks, digest};

/// Flux's labels, Argo CD's annotation, and the labels that Argo CD can be set to use instead.
const TRACKING: [&str; 5] = [
    "kustomize.toolkit.fluxcd.io/name",
    "helm.toolkit.fluxcd.io/name",
    "argocd.argoproj.io/tracking-id",
    "argocd.argoproj.io/instance",
    "app.kubernetes.io/instance",
];
/// A hook is made anew in order to run again.
const HOOKS: [&str; 2] = ["argocd.argoproj.io/hook", "helm.sh/hook"];
/// How long a tool is given to apply the rest of a commit, and to prune.
const SYNC: Duration = Duration::seconds(15);

/// Names what an operation from Git does, whichever object stands for it. Hosts keep it, so it must never change.
pub fn run_of(operation: &RollingOperation) -> Option<String> {
    let (metadata, spec) = (&operation.metadata, &operation.spec);
    let has = |key: &&str| {
        metadata.labels.iter().chain(&metadata.annotations).any(|entries| entries.contains_key(*key))
    };
    if !TRACKING.iter().any(has) || HOOKS.iter().any(has) {
        return None;
    }
    // Only what cannot be edited: a change of pace in Git does not make it another run.
    let what = (&spec.fleet, &spec.procedure, &spec.hosts, &spec.selector, &spec.params, &spec.run_key);
    let json = serde_json::to_vec(&(&metadata.namespace, operation.name(), what)).ok()?;
    Some(digest(&json, 32))
}

impl Context<'_> {
    /// Whether hosts are to remember that they have been through it.
    pub fn is_remembered(&self) -> bool {
        self.spec.run_key.is_some() || self.run.is_some()
    }

    pub fn why_done(&self) -> Skip {
        match self.spec.run_key {
            _ if self.plan.procedure().joins() => Skip::Joined,
            Some(_) => Skip::SameRunKey,
            None => Skip::SameRun,
        }
    }

    pub fn has_been_through(&self, host: &str, marks: &Marks) -> bool {
        match &self.spec.run_key {
            Some(key) if marks.notes.run_key.as_ref() == Some(key) => true,
            // Going back to an older key is a revert, unless Git still has the newer operation too.
            Some(_) => {
                marks.has_completed && marks.notes.run_key.iter().any(|key| self.is_still_wanted(key, host))
            }
            None => marks.has_completed,
        }
    }

    /// Until when it cannot be told whether these marks call for a revert.
    pub fn undecided_until(&self, marks: &Marks) -> Option<Time> {
        let has_moved_on = self.spec.run_key.is_some() && marks.notes.run_key != self.spec.run_key;
        let until = self.operation.state().started_at? + SYNC;
        (marks.has_completed && has_moved_on && self.now < until).then_some(until)
    }

    /// Whether another operation of this fleet and Procedure asks for this key on this host.
    fn is_still_wanted(&self, key: &str, host: &str) -> bool {
        let wanted = self.wanted_keys.get_or_init(|| {
            let alike =
                self.neighbours().filter(|it| it.spec.procedure == self.spec.procedure && !it.is_deleting());
            let keyed = alike
                .filter_map(|it| Some((it.spec.run_key.as_deref()?, self.fleet.targets(&it.spec).ok()?)));
            keyed
                .flat_map(|(key, hosts)| hosts.into_iter().map(move |host| (key.into(), host.name.clone())))
                .collect()
        });
        wanted.contains(&(key.into(), host.into()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn run(metadata: Value, spec: Value) -> Option<String> {
        let mut object = json!({"metadata": metadata, "spec": spec});
        (object["metadata"]["name"], object["metadata"]["namespace"]) = (json!("roll"), json!("ops"));
        run_of(&serde_json::from_value(object).unwrap())
    }

    #[test]
    fn a_run_keeps_its_name_across_releases_tools_and_paces() {
        let web =
            json!({"matchLabels": {"role": "web"}, "matchExpressions": [{"key": "a", "operator": "Exists"}]});
        let spec = |size: u8, version| json!({"selector": web, "params": {"v": version}, "batchSize": size});
        let flux = json!({"labels": {"kustomize.toolkit.fluxcd.io/name": "rolls"}});
        let argo =
            json!({"annotations": {"argocd.argoproj.io/tracking-id": "rolls:rollgate.io/RollingOperation"}});
        assert_eq!(run(flux.clone(), spec(1, "1")).unwrap(), "85fcdf2f390ad0d85ebc953702f4ca62");
        assert_eq!(run(argo, spec(2, "1")), run(flux.clone(), spec(1, "1")));
        assert_ne!(run(flux.clone(), spec(1, "2")), run(flux, spec(1, "1")));

        let hook =
            json!({"labels": {"app.kubernetes.io/instance": "a"}, "annotations": {"helm.sh/hook": "x"}});
        assert_eq!([run(json!({}), spec(1, "1")), run(hook, spec(1, "1"))], [None, None]);
    }
}
