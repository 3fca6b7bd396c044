//! What `plan` has to show, in the form that it has as JSON.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Serialize;

use super::actions::{Renderer, terms};
use super::health::Today;
use super::review::{Planned, ReviewedFleet};
use crate::api::{Duration, Probe, StepPhase, Strategy, Strings, Time, Window, selects};
use crate::cli::words::now;
use crate::plan::{Fleet, Host, NODE_READY, NODE_SCHEDULABLE, Pace, Plan, Schedule, Stage, instant};

const OPENINGS: usize = 3;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FleetOutline {
    pub name: String,
    pub hosts: Vec<String>,
    pub out_of_service: Vec<String>,
    pub checks: Vec<Item>,
    pub gates: Vec<Item>,
    pub budgets: Vec<String>,
    pub windows: Vec<String>,
    /// For each window.
    pub openings: Vec<Vec<Opening>>,
    pub today: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OperationOutline {
    pub diffs: Option<Vec<super::diff::Diff>>,
    pub name: String,
    pub fleet: String,
    pub procedure: String,
    pub targets: usize,
    pub batch_size: usize,
    pub max_unavailable: usize,
    pub max_failures: usize,
    pub ramp: Vec<usize>,
    pub strategy: Strategy,
    pub params: Strings,
    pub remarks: Vec<String>,
    pub batches: Vec<Vec<String>>,
    pub approve_after_batches: Vec<u16>,
    pub unchanged: Vec<String>,
    pub skipped: Vec<String>,
    pub steps: Vec<Item>,
    pub today: Vec<String>,
}

#[derive(Serialize)]
pub struct Opening {
    pub at: Time,
    /// In the window's time zone.
    pub local: String,
}

/// A check, a gate or a step.
#[derive(Serialize)]
pub struct Item {
    pub phase: Option<StepPhase>,
    pub name: String,
    pub terms: Vec<String>,
    pub renderings: Vec<Rendering>,
}

/// What an item comes to for some hosts. None are named if it is not about one host.
#[derive(Serialize)]
pub struct Rendering {
    pub hosts: Vec<String>,
    pub lines: Vec<String>,
}

/// `only` picks the hosts to render for; none means all.
pub fn of_fleet(reviewed: &ReviewedFleet, today: Option<&Today>, only: &[String]) -> FleetOutline {
    let (fleet, spec) = (&*reviewed.fleet, &reviewed.fleet.spec);
    let render = |probe: &Probe, host: Option<&Host>| {
        Renderer { fleet, host, scope: fleet.scope(host).at(now()) }.probe(probe)
    };
    let checks = spec.checks.iter().map(|check| {
        let hosts =
            fleet.serving().filter(|host| selects(&check.selector, &host.labels) && is_picked(only, host));
        let evidence = check.evidence.map(|kind| format!("{kind:?} evidence"));
        let terms =
            evidence.into_iter().chain(check.after_resume.then(|| "only once resumed".into())).collect();
        Item::new(None, &check.name, terms, hosts.map(Some), |host| render(&check.probe, host))
    });
    let of_nodes = [
        (NODE_READY, "Membership evidence", "is Ready"),
        (NODE_SCHEDULABLE, "only once resumed", "is not cordoned"),
    ];
    let of_nodes = of_nodes.into_iter().filter(|_| spec.nodes.is_some()).map(|(name, term, state)| {
        let nodes = fleet.serving().filter(|host| fleet.is_node(&host.name) && is_picked(only, host));
        Item::new(None, name, vec![term.into()], nodes.map(Some), |_| Ok(vec![format!("the Node {state}")]))
    });
    let gates = spec.gates.iter().map(|gate| {
        Item::new(None, &gate.name, vec![format!("within {}", gate.within)], [None], |_| {
            render(&gate.probe, None)
        })
    });
    let live = spec.budgets.iter().filter(|budget| budget.replica_sets_from.is_some());
    let live = live.map(|budget| {
        format!("budget {:?}: replica sets from the live system, before each batch", budget.name)
    });
    let window = |it: &Window| format!("from \"{}\" in {}, for {}", it.start, it.time_zone, it.duration);
    FleetOutline {
        name: reviewed.name.clone(),
        hosts: fleet.inventory.hosts().iter().map(|host| host.name.clone()).collect(),
        out_of_service: fleet.out_of_service().map(|down| down.to_string()).collect(),
        checks: of_nodes.chain(checks).collect(),
        gates: gates.collect(),
        budgets: fleet.limits.iter().map(ToString::to_string).chain(live).collect(),
        windows: spec.windows.iter().map(window).collect(),
        openings: fleet.windows.schedules().iter().map(openings).collect(),
        today: today.map(|today| today.of_fleet(fleet)).unwrap_or_default(),
    }
}

fn openings(schedule: &Schedule) -> Vec<Opening> {
    let opening = |start| Opening { at: instant(&start), local: start.strftime("%a %F %R").to_string() };
    schedule.times.starts_after(now()).take(OPENINGS).map(opening).collect()
}

pub fn of_operation(
    planned: &Planned,
    fleet: &Fleet,
    today: Option<&Today>,
    only: &[String],
) -> OperationOutline {
    let (spec, plan) = (&planned.operation.spec, &planned.plan);
    let pace = Pace::new(spec, plan.procedure(), fleet, plan.targets.len(), fleet.serving_count);
    let going = plan.targets.iter().filter(|target| !target.skipped && !target.unchanged);
    let going = going.filter_map(|target| fleet.inventory.get(&target.name));
    let going: Vec<_> = going.filter(|host| is_picked(only, host)).collect();
    let last = plan.procedure().last.iter().map(|last| {
        let asked = going.iter().copied().filter(|host| selects(&last.selector, &host.labels)).map(Some);
        let terms = vec!["hosts that pass this go last, whatever their batch above".into()];
        Item::new(None, "last", terms, asked, |host| {
            Renderer { fleet, host, scope: plan.scope(host) }.probe(&last.probe)
        })
    });
    let procedure = plan.procedure();
    let questions = [
        ("due", &procedure.due, "only hosts that pass this get a turn"),
        ("busy", &procedure.busy, "while a host passes this, others go first"),
    ];
    let questions = questions.into_iter().filter_map(|(name, probe, terms)| {
        let (probe, asked) = (probe.as_ref()?, going.iter().copied().map(Some));
        let render = |host| Renderer { fleet, host, scope: plan.scope(host).at(now()) }.probe(probe);
        Some(Item::new(None, name, vec![terms.into()], asked, render))
    });
    let stages = plan.stages.iter().filter(|stage| !stage.checks_unrestarted() || plan.may_spare_restart());
    OperationOutline {
        diffs: None,
        name: planned.name.clone(),
        fleet: spec.fleet.clone(),
        procedure: spec.procedure_name().unwrap_or("none").into(),
        targets: plan.targets.len(),
        batch_size: pace.batch_size,
        max_unavailable: pace.max_unavailable,
        max_failures: pace.max_failures,
        ramp: pace.ramp.clone(),
        strategy: spec.strategy,
        params: plan.frozen.params.clone(),
        remarks: remarks(planned),
        batches: plan.frozen.batches.clone(),
        approve_after_batches: spec.approve_after_batches.clone(),
        unchanged: plan.targets.iter().filter(|it| it.unchanged).map(|it| it.name.clone()).collect(),
        skipped: plan.targets.iter().filter(|it| it.skipped).map(|it| it.name.clone()).collect(),
        steps: questions
            .chain(last)
            .chain(stages.map(|stage| of_stage(stage, plan, fleet, &going)))
            .collect(),
        today: today.map(|today| today.of_operation(planned, fleet, &pace)).unwrap_or_default(),
    }
}

fn of_stage(stage: &Stage, plan: &Plan, fleet: &Fleet, going: &[&Host]) -> Item {
    let (phase, name, procedure) = (stage.place.phase, &stage.place.name, plan.procedure());
    let hosts = if phase.runs_once() { vec![None] } else { going.iter().copied().map(Some).collect() };
    let renderer = |host| Renderer { fleet, host, scope: plan.rehearsal(stage, plan.scope(host)) };
    if let Some(step) = &stage.step {
        return Item::new(Some(phase), name, terms(step, plan), hosts, |host| {
            renderer(host).step(step, plan)
        });
    }
    if let Some(when) = plan.precondition(stage) {
        let terms = vec!["must pass first".into()];
        return Item::new(Some(phase), name, terms, hosts, |host| renderer(host).probe(when));
    }
    let is_ready = phase == StepPhase::WaitReady;
    let timeout = if is_ready { procedure.ready_timeout } else { procedure.postcheck_timeout };
    let mut terms = vec![format!("within {timeout}")];
    if stage.checks_unrestarted() {
        terms.push("after a change that needs no restart".into());
    }
    if is_ready && procedure.stable_for > Duration::ZERO {
        terms.push(format!("stable for {}", procedure.stable_for));
    }
    Item::new(Some(phase), name, terms, hosts, |host| {
        let is_later = |name: &str| {
            name == NODE_SCHEDULABLE || fleet.spec.checks.iter().any(|it| it.after_resume && it.name == name)
        };
        let checks = host.into_iter().flat_map(|host| fleet.check_names(host));
        Ok(vec![format!("must pass: {}", checks.filter(|name| !(is_ready && is_later(name))).join(", "))])
    })
}

fn remarks(planned: &Planned) -> Vec<String> {
    let (spec, procedure) = (&planned.operation.spec, planned.plan.procedure());
    let triggers = procedure.rollback.iter().flat_map(|rollback| &rollback.after);
    let triggers = triggers.map(|it| format!("{it:?}")).join(", ");
    let remarks = [
        (!planned.times.is_empty())
            .then(|| format!("it is a schedule, whose next times are {}", planned.times.join(", "))),
        spec.dry_run.then(|| "it is a dry run, and changes nothing".into()),
        spec.suspend.then(|| "it is suspended".into()),
        spec.cancel.then(|| "it is cancelled".into()),
        procedure
            .joins()
            .then(|| format!("a {:?}: its hosts do not serve yet, and are in no budget", procedure.r#type)),
        procedure
            .is_for_all()
            .then(|| format!("a {:?} of the whole cluster, under no budget", procedure.r#type)),
        (!spec.depends_on.is_empty())
            .then(|| format!("it starts once these have succeeded: {}", spec.depends_on.join(", "))),
        spec.start_deadline.map(|time| format!("it fails unless it has begun by {time}")),
        spec.run_key.as_ref().map(|key| format!("hosts that have completed runKey {key:?} are skipped")),
        (spec.strategy == Strategy::HostPinned)
            .then(|| "after the ramp, a host starts whenever another has finished".into()),
        (spec.soak > Duration::ZERO)
            .then(|| format!("after a batch, its hosts and the gates must stay healthy for {}", spec.soak)),
        spec.overrides.as_ref().map(|it| format!("it sets aside {}: {}", it.names.join(", "), it.reason)),
        (!triggers.is_empty()).then(|| format!("a host is rolled back unasked if it fails in {triggers}")),
    ];
    remarks.into_iter().flatten().collect()
}

fn is_picked(only: &[String], host: &Host) -> bool {
    only.is_empty() || only.contains(&host.name)
}

impl Item {
    /// Hosts for which it comes to the same share a rendering.
    fn new<'a>(
        phase: Option<StepPhase>,
        name: &str,
        terms: Vec<String>,
        hosts: impl IntoIterator<Item = Option<&'a Host>>,
        render: impl Fn(Option<&'a Host>) -> Result<Vec<String>, String>,
    ) -> Self {
        let (mut renderings, mut positions) = (Vec::new(), HashMap::new());
        for host in hosts {
            let lines = render(host).unwrap_or_else(|why| vec![format!("cannot be shown: {why}")]);
            let position = *positions.entry(lines.clone()).or_insert_with(|| {
                renderings.push(Rendering { hosts: Vec::new(), lines });
                renderings.len() - 1
            });
            renderings[position].hosts.extend(host.map(|host| host.name.clone()));
        }
        Self { phase, name: name.into(), terms, renderings }
    }
}
