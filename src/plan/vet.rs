//! All that can be refused about an operation before a host is touched.

use super::template::Scope;
use super::{Draft, Host, Pace, Plan, Stage, Within, foresee, listed};
use crate::api::{Evidence, ProcedureType, RunOnMode, selects};

/// A status names each place where a host in flight has yet to run its step.
const MAX_SITES: usize = 1000;

impl Draft<'_> {
    pub(super) fn vet_type(&self, targets: &[&Host]) -> Result<(), String> {
        let (kind, everyone) = (self.procedure.r#type, self.fleet.inventory.hosts());
        let is_confirmed = self.spec.confirm_bootstrap.as_ref() == Some(&self.spec.fleet);
        let names = |hosts: &mut dyn Iterator<Item = &Host>| {
            Some(listed(hosts.map(|host| &host.name))).filter(|names| !names.is_empty())
        };
        let fault = match kind {
            _ if kind != ProcedureType::Stop && self.spec.confirm_stop.is_some() => {
                Some(format!("confirmStop is set, but the Procedure's type is {kind:?}"))
            }
            _ if kind != ProcedureType::Bootstrap && self.spec.confirm_bootstrap.is_some() => {
                Some(format!("confirmBootstrap is set, but the Procedure's type is {kind:?}"))
            }
            ProcedureType::Restart => None,
            ProcedureType::Stop if self.spec.confirm_stop.as_ref() != Some(&self.spec.fleet) => Some(
                format!("a Stop takes the whole cluster down, and needs confirmStop: {}", self.spec.fleet),
            ),
            ProcedureType::Stop | ProcedureType::Start => self.fault_of_all(targets),
            ProcedureType::ScaleOut => names(&mut targets.iter().copied().filter(|host| !host.joining))
                .map(|names| format!("a ScaleOut takes only hosts that are joining, unlike {names}")),
            ProcedureType::Bootstrap if !is_confirmed => {
                Some(format!("a Bootstrap needs confirmBootstrap: {}", self.spec.fleet))
            }
            ProcedureType::Bootstrap => names(
                &mut everyone.iter().filter(|host| !host.joining || host.out_of_service.is_some()),
            )
            .map(|names| {
                format!("a Bootstrap needs every host to be joining and in service, unlike {names}")
            }),
        };
        fault.map_or(Ok(()), Err)
    }

    fn fault_of_all(&self, targets: &[&Host]) -> Option<String> {
        let (spec, kind) = (self.spec, self.procedure.r#type);
        let named = std::collections::HashSet::<_>::from_iter(targets.iter().map(|host| &host.name));
        let left_out = listed(
            self.fleet.serving().filter(|it| !it.joining && !named.contains(&it.name)).map(|it| &it.name),
        );
        let unused = [
            ("batchSize", spec.batch_size != crate::api::Amount::Hosts(1)),
            ("ramp", !spec.ramp.is_empty()),
            ("soak", self.procedure.stops() && spec.soak > crate::api::Duration::ZERO),
            ("runKey", spec.run_key.is_some()),
            ("strategy: HostPinned", spec.strategy == crate::api::Strategy::HostPinned),
            ("unhealthyTargets", spec.unhealthy_targets != crate::api::UnhealthyTargets::Block),
        ];
        let unknown = self
            .procedure
            .deferred_checks
            .iter()
            .find(|name| !self.fleet.spec.checks.iter().any(|it| it.name == **name));
        (!left_out.is_empty())
            .then(|| format!("a {kind:?} is of the whole cluster, and the targets leave out {left_out}"))
            .or(unused.iter().find(|(_, is_set)| *is_set).map(|(field, _)| {
                format!("a {kind:?} takes each group of order as one batch, so it has no {field}")
            }))
            .or(unknown.map(|name| format!("deferredChecks: the fleet has no check {name:?}")))
    }

    /// What does not depend on the host.
    pub(super) fn vet_once(&self, plan: &Plan) -> Result<(), String> {
        if self.spec.run_key.is_some() || plan.has_handlers() {
            self.fleet.require_shells().within("what runKey and notify say is kept on the hosts")?;
        }
        let mut stages = plan.stages.iter().filter(|stage| stage.place.phase.runs_once());
        stages.try_for_each(|stage| {
            self.vet_stage(stage, None, &plan.scope(None), plan, 1).within(&stage.place)
        })
    }

    /// Says whether the host is known to need no turn at all.
    pub(super) fn vet_target(&self, host: &Host, plan: &Plan, pace: &Pace) -> Result<bool, String> {
        let (procedure, name) = (self.procedure, &host.name);
        let is_node = self.fleet.is_node(&host.name);
        let has_evidence = |kind| {
            (is_node && kind == Evidence::Membership)
                || self.fleet.checks_of(host).any(|check| check.evidence == Some(kind))
        };
        if let Some(kind) = procedure.requires.iter().find(|kind| !has_evidence(**kind)) {
            return Err(format!(
                "the Procedure requires {kind:?} evidence, and no check gives it for {name}"
            ));
        }
        if !is_node && self.fleet.checks_of(host).all(|check| check.after_resume) {
            return Err(format!(
                "every check of {name} is afterResume, so nothing would show that it is ready"
            ));
        }
        let scope = plan.scope(Some(host));
        for stage in plan.stages.iter().filter(|stage| !stage.place.phase.runs_once()) {
            self.vet_stage(stage, Some(host), &scope, plan, pace.largest_batch())
                .within(format_args!("{} on {}", stage.place, host.name))?;
        }
        if let Some(last) = procedure.last.as_ref().filter(|last| selects(&last.selector, &host.labels)) {
            self.fleet.vet_probe(&last.probe, Some(host), &scope).within(format_args!("last on {name}"))?;
        }
        for (field, probe) in [("due", &procedure.due), ("busy", &procedure.busy)] {
            let vetted = probe.iter().try_for_each(|probe| self.fleet.vet_probe(probe, Some(host), &scope));
            vetted.within(format_args!("{field} on {name}"))?;
        }
        let rehearsal = scope.rehearsing(&[]);
        let never_restarts =
            procedure.restart.iter().all(|step| foresee(step, &rehearsal) == Ok(Some(false)));
        let has_other_work = !procedure.prepare.is_empty() || !procedure.is_budgeted();
        Ok(never_restarts && !procedure.restart.is_empty() && !has_other_work)
    }

    fn vet_stage(
        &self,
        stage: &Stage,
        host: Option<&Host>,
        scope: &Scope,
        plan: &Plan,
        batch: usize,
    ) -> Result<(), String> {
        let scope = plan.rehearsal(stage, scope.clone());
        let Some(step) = &stage.step else {
            return plan.precondition(stage).map_or(Ok(()), |when| self.fleet.vet_probe(when, host, &scope));
        };
        plan.vet_step(step, host, &scope, self.fleet)?;
        let everywhere =
            step.run_on.as_ref().filter(|run_on| run_on.mode == Some(RunOnMode::All) && step.wait.is_none());
        let placement = everywhere.and_then(|run_on| self.fleet.placement(run_on, &scope).ok());
        let sites = placement.map_or(0, |all| all.hosts.len());
        if sites * batch > MAX_SITES {
            return Err(format!(
                "runOn: {sites} hosts for each of a batch of {batch} is past the limit of {MAX_SITES}; narrow runOn, or make the batch smaller"
            ));
        }
        Ok(())
    }
}

#[cfg(test)]
#[path = "vet_tests.rs"]
mod tests;
