//! The controller's judgement of objects that the API server would accept.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::respelling::respelling;
use crate::api::{
    HostFleet, Procedure, ProcedureSpec, RollingOperation, RollingOperationSpec, RollingSchedule, Strings,
};
use crate::cli::manifest::{Document, Finding, Manifests, locate};
use crate::cli::store::Objects;
use crate::cli::words::did_you_mean;
use crate::cli::words::now;
use crate::cli::{Failure, output};
use crate::plan::{
    Draft, Fleet, Inventory, LACKS_SECRET_REF, NO_SECRET, ParamError, Plan, SecretNeed, Timetable, WINDOWS,
    Windows, Within, procedure_for, procedure_secrets, resolve_params, vet_steps,
};

/// Stands for `operation.id`, which the API server picks.
const OPERATION_ID: &str = "00000000-0000-0000-0000-000000000000";

#[derive(Default)]
pub struct Review {
    pub fleets: Vec<ReviewedFleet>,
    pub errors: Vec<Finding>,
    pub warnings: Vec<Finding>,
    /// What only a cluster could tell.
    pub unchecked: BTreeSet<String>,
    /// Why objects could not be read from the cluster. What depends on them is not judged.
    pub failed_lookups: Vec<Failure>,
}

pub struct ReviewedFleet {
    pub name: String,
    pub namespace: String,
    pub fleet: Arc<Fleet>,
    pub plans: Vec<Planned>,
}

pub struct Planned {
    pub name: String,
    pub operation: RollingOperation,
    pub plan: Plan,
    /// The next ones, if it is the template of a schedule.
    pub times: Vec<String>,
}

pub(super) struct Reviewer<'a> {
    pub manifests: &'a Manifests,
    pub objects: Option<&'a Objects>,
    pub review: Review,
}

impl Review {
    pub fn of_schemas(manifests: &Manifests) -> Self {
        Self { errors: manifests.errors.clone(), warnings: manifests.warnings.clone(), ..Self::default() }
    }

    /// With a store, what the files refer to and lack is read from there.
    pub async fn of(manifests: &Manifests, objects: Option<&Objects>) -> Self {
        let mut reviewer = Reviewer { manifests, objects, review: Self::of_schemas(manifests) };
        for document in manifests.of_kind("HostFleet") {
            if let Some(object) = reviewer.typed(document) {
                reviewer.add_fleet(&object, document, &document.name).await;
            }
        }
        for document in manifests.of_kind("Procedure") {
            reviewer.add_procedure(document);
        }
        for document in manifests.of_kind("RollingOperation") {
            if let Some(operation) = reviewer.typed(document) {
                reviewer.add_operation(document, operation, Vec::new()).await;
            }
        }
        for document in manifests.of_kind("RollingSchedule") {
            reviewer.add_schedule(document).await;
        }
        let is_used = |procedure: &Document| {
            let mut operations = manifests
                .of_kind("RollingOperation")
                .chain(manifests.of_kind("RollingSchedule"))
                .filter(|it| it.namespace == procedure.namespace);
            operations.any(|it| {
                let named = |spec: &serde_json::Value| {
                    spec.get("hold").or(spec.get("template")).unwrap_or(spec)["procedure"] == *procedure.name
                };
                it.stored.as_ref().is_none_or(|stored| named(&stored["spec"]))
            })
        };
        let unused = manifests.of_kind("Procedure").filter(|procedure| !is_used(procedure));
        let mut review = reviewer.review;
        review.unchecked.extend(
            unused.map(|it| format!("the templates of {}, which no operation here uses", it.title())),
        );
        review.errors.sort_by_key(|error| (error.file.clone(), error.line, error.message.clone()));
        review.errors.dedup();
        review
    }

    /// Prints the warnings and errors, and says whether the files are valid.
    pub fn tell_findings(&self) -> bool {
        for (severity, findings) in [("warning", &self.warnings), ("error", &self.errors)] {
            for finding in findings {
                output::note(format_args!("{}\n", finding.describe(severity)));
            }
        }
        self.errors.is_empty()
    }
}

impl Reviewer<'_> {
    /// `blamed` is the fleet's document, or that of an operation whose fleet is in the cluster.
    async fn add_fleet(&mut self, object: &HostFleet, blamed: &Document, name: &str) -> Option<usize> {
        let (spec, nodes) = (&object.spec, self.nodes(object).await);
        let validated = match &nodes {
            Some(nodes) => Fleet::new(object, nodes).map(Some),
            None => Inventory::new(spec, &[])
                .within("hosts")
                .and(Windows::new(&spec.windows).within(WINDOWS))
                .map(|_| None),
        };
        let fleet = match validated {
            Ok(Some(fleet)) => fleet,
            Ok(None) => {
                self.review.unchecked.insert(format!("the Nodes of HostFleet {name:?}, and with them its templates, budgets and batches; add --live"));
                return None;
            }
            Err(why) if blamed.is("HostFleet") => {
                let inventory = Inventory::new(spec, &nodes.unwrap_or_default()).unwrap_or_default();
                let suggestion = respelling(&why, &inventory, &spec.vars, None);
                return self.refuse(locate(&[blamed], &why)?.suggesting(suggestion));
            }
            Err(why) => {
                return self.refuse(blamed.finding("/spec/fleet", format!("HostFleet {name:?}: {why}")));
            }
        };
        let is_cluster = self.objects.is_some_and(|objects| objects.store.own_ssh().is_none());
        if is_cluster && fleet.secrets.iter().any(|need| need.name == NO_SECRET) {
            return self.refuse(blamed.finding("/spec/ssh", LACKS_SECRET_REF.into()));
        }
        self.note_secrets(&fleet.secrets);
        let (name, namespace) = (name.into(), blamed.namespace.clone());
        self.review.fleets.push(ReviewedFleet { name, namespace, fleet: Arc::new(fleet), plans: Vec::new() });
        Some(self.review.fleets.len() - 1)
    }

    fn add_procedure(&mut self, document: &Document) -> Option<()> {
        let procedure = self.typed::<Procedure>(document)?.spec;
        self.blame(&[document], &vet_steps(&procedure).err()?, None, &procedure)
    }

    async fn add_schedule(&mut self, document: &Document) -> Option<()> {
        const SHOWN: usize = 3;
        let schedule: RollingSchedule = self.typed(document)?;
        let times = match Timetable::of(&schedule) {
            Ok(times) => times,
            Err(why) => return self.refuse(locate(&[document], &why)?),
        };
        self.warn_of_closed_windows(document, &schedule.spec.template, &times).await;
        let next = times.starts_after(now()).take(SHOWN).map(|time| time.strftime("%a %F %R %Z").to_string());
        self.add_operation(
            document,
            RollingOperation::new(&document.name, schedule.spec.template),
            next.collect(),
        )
        .await
    }

    async fn warn_of_closed_windows(
        &mut self,
        schedule: &Document,
        template: &RollingOperationSpec,
        times: &Timetable,
    ) -> Option<()> {
        let fleet: HostFleet = self.fetch(schedule, "fleet", &template.fleet).await?;
        let is_overridden = template.overrides.iter().flat_map(|it| &it.names).any(|name| name == WINDOWS);
        if !is_overridden && !Windows::new(&fleet.spec.windows).ok()?.are_open_at_any(times, now()) {
            let why = format!(
                "the windows of HostFleet {:?} are closed at these times, so each run waits for the next one; move the schedule or the windows",
                template.fleet
            );
            self.review.warnings.push(schedule.finding("/spec/schedule", why));
        }
        Some(())
    }

    async fn add_operation(
        &mut self,
        document: &Document,
        operation: RollingOperation,
        times: Vec<String>,
    ) -> Option<()> {
        let (spec, namespace, manifests) = (&operation.spec, &document.namespace, self.manifests);
        self.follow_dependencies(document);
        let procedure = self.procedure_of(document, spec).await;
        let others = [("Procedure", spec.procedure_name().unwrap_or_default()), ("HostFleet", &spec.fleet)];
        let others = others.into_iter().filter_map(|(kind, name)| manifests.find(kind, namespace, name));
        let suspects: Vec<_> = [document].into_iter().chain(others).collect();
        // These need no fleet, which may be unknown for want of its Nodes.
        if let Some(procedure) = &procedure {
            if let Err(why) = vet_steps(procedure) {
                return self.blame(&suspects, &why, None, procedure);
            }
            if let Err(error) = resolve_params(&procedure.params, &spec.params) {
                let suggestion = match &error {
                    ParamError::Undeclared { name, .. } => {
                        did_you_mean(name, procedure.params.iter().map(|it| &it.name))
                    }
                    ParamError::Invalid(_) => None,
                };
                return self.refuse(locate(&suspects, &error.to_string())?.suggesting(suggestion));
            }
        }
        let is_its_fleet = |it: &ReviewedFleet| it.name == spec.fleet && it.namespace == *namespace;
        let at = match self.review.fleets.iter().position(is_its_fleet) {
            Some(at) => at,
            None if manifests.find("HostFleet", namespace, &spec.fleet).is_some() => return None,
            None => {
                let object = self.fetch(document, "fleet", &spec.fleet).await?;
                self.add_fleet(&object, document, &spec.fleet).await?
            }
        };
        let (procedure, fleet) = (procedure?, self.review.fleets[at].fleet.clone());
        self.note_secrets(&procedure_secrets(&procedure));
        let config_maps = self.config_maps(&procedure, namespace).await;
        let (name, secret_versions) = (document.name.clone(), Strings::new());
        let draft = Draft {
            operation: &name,
            operation_id: OPERATION_ID,
            spec,
            fleet: &fleet,
            procedure: &procedure,
            secret_versions,
            config_maps,
        };
        match draft.freeze() {
            Ok(plan) => self.review.fleets[at].plans.push(Planned { name, operation, plan, times }),
            Err(why) => return self.blame(&suspects, &why, Some(&fleet), &procedure),
        }
        Some(())
    }

    async fn procedure_of(
        &mut self,
        document: &Document,
        spec: &RollingOperationSpec,
    ) -> Option<ProcedureSpec> {
        let field = if spec.hold.is_some() { "hold/procedure" } else { "procedure" };
        let named = match spec.procedure_name() {
            Some(name) => Some(self.fetch::<Procedure>(document, field, name).await?.spec),
            None => None,
        };
        procedure_for(spec, named.as_ref())
            .map_or_else(|why| self.refuse(document.finding("/spec/hold", why)), Some)
    }

    fn blame(
        &mut self,
        suspects: &[&Document],
        why: &str,
        fleet: Option<&Fleet>,
        procedure: &ProcedureSpec,
    ) -> Option<()> {
        let (nobody, nothing) = Default::default();
        let (inventory, vars) = fleet.map_or((&nobody, &nothing), |fleet| (&fleet.inventory, &*fleet.vars));
        self.refuse(locate(suspects, why)?.suggesting(respelling(why, inventory, vars, Some(procedure))))
    }

    fn follow_dependencies(&mut self, start: &Document) {
        let (mut chains, mut visited) = (vec![(start, start.name.clone())], BTreeSet::new());
        while let Some((document, chain)) = chains.pop() {
            let names =
                document.stored.iter().filter_map(|stored| stored["spec"]["dependsOn"].as_array()).flatten();
            for name in names.filter_map(|name| name.as_str()).filter(|name| visited.insert(*name)) {
                let chain = format!("{chain} -> {name}");
                if name == start.name {
                    let cycle = format!("dependsOn has a cycle: {chain}");
                    self.review.errors.push(start.finding("/spec/dependsOn", cycle));
                } else if let Some(next) = self.manifests.find("RollingOperation", &start.namespace, name) {
                    chains.push((next, chain));
                } else {
                    self.review.unchecked.insert(format!("RollingOperation {name:?}, which is depended on"));
                }
            }
        }
    }

    fn note_secrets(&mut self, needs: &BTreeSet<SecretNeed>) {
        let unread = needs.iter().filter(|_| self.objects.is_none());
        self.review.unchecked.extend(unread.map(|need| match &*need.name {
            NO_SECRET => format!("your own ssh: {LACKS_SECRET_REF}"),
            name => format!("Secret {name:?}, and what it holds"),
        }));
    }

    /// `None` for one that has been refused.
    pub fn typed<K: DeserializeOwned>(&mut self, document: &Document) -> Option<K> {
        let unreadable =
            |error| document.finding("/spec", format!("the controller could not read it: {error}"));
        serde_json::from_value(document.stored.clone()?)
            .map_or_else(|error| self.refuse(unreadable(error)), Some)
    }

    pub fn refuse<T>(&mut self, finding: Finding) -> Option<T> {
        self.review.errors.push(finding);
        None
    }
}
