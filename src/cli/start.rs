//! `start`: an operation from flags, by a Procedure that is stored, or from a schedule.

use serde_json::{Value, json};

use super::manifest::{File, Manifests};
use super::selection::{Candidate, select};
use super::words::{new_name, parameter, ranges};
use super::{Exit, Failure, Format, Options, Outcome, live_fleet, output, plan, run, yaml_out};
use crate::api::{
    Amount, Lifecycle, Procedure, RollingOperation, RollingSchedule, SCHEDULE_LABEL, Strings, drop_nulls,
};
use crate::plan::Within;

#[derive(clap::Args)]
#[command(mut_arg("hosts", |hosts| hosts.required(false).required_unless_present("from_schedule")))]
pub struct Args {
    /// The Procedure
    #[arg(required_unless_present = "from_schedule")]
    procedure: Option<String>,
    /// Run the template of this RollingSchedule now, as one of its runs
    #[arg(long, value_name = "NAME")]
    #[arg(conflicts_with_all = ["procedure", "fleet", "param", "hosts", "batch", "max_unavailable", "unhealthy_targets"])]
    from_schedule: Option<String>,
    /// The HostFleet
    #[arg(long, value_name = "NAME", default_value = "default")]
    fleet: String,
    /// A value for the Procedure; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = parameter)]
    param: Vec<(String, String)>,
    /// For a Procedure of the type Stop: the fleet's name
    #[arg(long, value_name = "FLEET", conflicts_with = "from_schedule")]
    confirm_stop: Option<String>,
    #[command(flatten)]
    roll: Roll,
}

/// What `start` and `exec` share.
#[derive(clap::Args)]
pub struct Roll {
    /// Names, ranges, globs and groups, with commas between; `!` before one leaves it out, and `&` narrows to it
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', required = true)]
    pub hosts: Vec<String>,
    /// How many hosts go together: a number, or a percentage of the targets
    #[arg(long, value_name = "AMOUNT", default_value = "1")]
    batch: String,
    /// How many hosts of the fleet may be unavailable, with those that are down already [default: the batch]
    #[arg(long, value_name = "AMOUNT")]
    max_unavailable: Option<String>,
    /// What to do with a target that fails a check already, if it is not to block the roll
    #[arg(long, value_name = "CHOICE", ignore_case = true)]
    unhealthy_targets: Option<Unhealthy>,
    /// Store and run nothing: show the plan or, with -o yaml, the manifests
    #[arg(long)]
    pub dry_run: bool,
    /// Keep watching through halts, until the operation ends
    #[arg(long)]
    follow: bool,
}

#[derive(Clone, Copy, clap::ValueEnum, serde::Serialize)]
enum Unhealthy {
    Block,
    First,
    Skip,
}

pub async fn run(args: Args, options: &Options) -> Outcome {
    args.roll.begin(options).await?;
    if let Some(schedule) = &args.from_schedule {
        return args.roll.carry_out(vec![run_of(schedule, options).await?], true, options).await;
    }
    let procedure = args.procedure.unwrap_or_default();
    options.objects().await?.get::<Procedure>(&procedure).await?;
    let targets = args.roll.of_fleet(&args.fleet, options).await?;
    let mut operation = args.roll.operation(&procedure, &args.fleet, &procedure, &targets);
    if let Some(fleet) = &args.confirm_stop {
        operation["spec"]["confirmStop"] = json!(fleet);
    }
    operation["spec"]["params"] = json!(Some(Strings::from_iter(args.param)).filter(|all| !all.is_empty()));
    args.roll.carry_out(vec![operation], true, options).await
}

async fn run_of(schedule: &str, options: &Options) -> Result<Value, Failure> {
    let objects = options.objects().await?;
    let template = objects.get::<RollingSchedule>(schedule).await?.spec.template;
    let runs = objects.list::<RollingOperation>(Some(&format!("{SCHEDULE_LABEL}={schedule}"))).await?;
    if let Some(run) = runs.iter().find(|run| !run.is_finished()) {
        let see = options.command(&format!("status {}", run.name()));
        return Err(format!(
            "{} has not finished, and a schedule has one run at a time; see `{see}`",
            run.name()
        )
        .into());
    }
    let mut run = manifest("RollingOperation", &name_after(schedule), json!(template));
    run["metadata"]["labels"] = json!({SCHEDULE_LABEL: schedule});
    Ok(run)
}

fn name_after(name: &str) -> String {
    new_name(&format!("{}-", name[..name.floor_char_boundary(54)].trim_end_matches('.')))
}

pub fn manifest(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "rollgate.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

impl Roll {
    pub async fn begin(&self, options: &Options) -> Result<(), Failure> {
        if !self.dry_run && options.output == Format::Yaml {
            return Err("-o yaml prints the manifests, and goes with --dry-run".into());
        }
        if !self.dry_run {
            run::tell_whereabouts(&options.objects().await?);
        }
        Ok(())
    }

    pub async fn of_fleet(&self, fleet: &str, options: &Options) -> Result<Vec<String>, Failure> {
        let live = live_fleet::fetch(&options.objects().await?, fleet).await?;
        let candidates = Vec::from_iter(live.inventory.hosts().iter().map(Candidate::of));
        let chosen =
            select(&self.hosts, &candidates).within(format_args!("--hosts, in HostFleet {fleet:?}"))?;
        Ok(chosen.into_iter().map(|at| candidates[at].name.clone()).collect())
    }

    pub fn operation(&self, name: &str, fleet: &str, procedure: &str, targets: &[String]) -> Value {
        let amount = |text: &str| text.trim().parse::<i64>().map_or_else(|_| json!(text.trim()), Value::from);
        // As a number, since a percentage would be one of the whole fleet.
        let batch = serde_json::from_value::<Amount>(amount(&self.batch));
        let batch = batch.map_or(1, |batch| batch.at_least_one_of(targets.len()));
        let spec = json!({
            "fleet": fleet,
            "procedure": procedure,
            "hosts": ranges(targets.iter().map(String::as_str)),
            "batchSize": amount(&self.batch),
            "maxUnavailable": self.max_unavailable.as_deref().map_or(json!(batch), amount),
            "unhealthyTargets": self.unhealthy_targets,
        });
        manifest("RollingOperation", &name_after(name), spec)
    }

    /// They take the way of any file. `needs_store` says that they refer to objects that are stored.
    pub async fn carry_out(&self, mut objects: Vec<Value>, needs_store: bool, options: &Options) -> Outcome {
        for object in &mut objects {
            object["metadata"]["namespace"] = json!(options.namespace);
            drop_nulls(object);
        }
        let store = if needs_store || !self.dry_run { Some(options.objects().await?) } else { None };
        let namespace = store.as_ref().map_or("default", |store| &store.namespace);
        let text = yaml_out::documents(objects);
        let manifests = Manifests::of(vec![File::made("<flags>", text.clone())], namespace);
        match &store {
            Some(store) if !self.dry_run => run::roll(&manifests, store, self.follow, options).await,
            _ if options.output != Format::Yaml => {
                plan::show(&manifests, store.as_ref(), &plan::Showing::default(), options).await
            }
            _ if plan::Review::of(&manifests, store.as_ref()).await.tell_findings() => {
                output::print(&text)?;
                Ok(Exit::Success)
            }
            _ => Ok(Exit::Error),
        }
    }
}
