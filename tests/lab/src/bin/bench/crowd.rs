//! Many operations under one controller.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use rollgate_lab::wait_until;

use crate::manifests::{http_fleet, http_procedure, operation};
use crate::report::{Report, Target};
use crate::server::{HANGING, Server};
use crate::stage::{Run, Stage};

const HEALTHY_FLEETS: usize = 99;
const HOSTS_A_FLEET: usize = 4;
/// More than a sweep probes at once.
const HANGING_HOSTS: usize = 100;
const FINISHED: usize = 1000;
const FINISHED_A_WAVE: usize = 100;
/// Long enough for every watch to be renewed.
const IDLE: Duration = Duration::from_secs(70);

pub fn measure_beside_hanging_hosts(stage: &Stage, report: &mut Report) -> Result<()> {
    report.heading(&format!("{HEALTHY_FLEETS} operations at once, each on a fleet of {HOSTS_A_FLEET}"));
    let runs = stage.repeat(|| Ok((roll_all(stage, false)?, roll_all(stage, true)?)))?;
    let (alone, beside): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
    let alone = report.median("by themselves", &alone, "s");
    let beside = report.median(&format!("beside one whose {HANGING_HOSTS} hosts all hang"), &beside, "s");
    report.judge("with the hanging fleet over without", beside / alone, "times", Target::AtMost(1.2));
    Ok(())
}

fn roll_all(stage: &Stage, beside_hanging: bool) -> Result<f64> {
    let server = Server::start()?;
    let healthy = (0..HEALTHY_FLEETS).map(|number| (format!("fleet{number}"), HOSTS_A_FLEET));
    let fleets: Vec<_> =
        beside_hanging.then(|| (HANGING.into(), HANGING_HOSTS)).into_iter().chain(healthy).collect();
    let run = prepare(stage, &fleets, &server)?;
    let operations: Vec<_> = fleets.iter().map(|(name, _)| operation(name, name, 2)).collect();
    let took = run.roll(&operations, HEALTHY_FLEETS)?;
    server.confirm_rolled(HEALTHY_FLEETS * HOSTS_A_FLEET)?;
    Ok(took)
}

pub fn measure_idle(stage: &Stage, report: &mut Report) -> Result<()> {
    report.heading(&format!("{FINISHED} finished operations, for {} s and a restart", IDLE.as_secs()));
    let server = Server::start()?;
    let fleets: Vec<_> = (0..FINISHED_A_WAVE).map(|number| (format!("fleet{number}"), 1)).collect();
    let mut run = prepare(stage, &fleets, &server)?;
    for wave in 1..=FINISHED / FINISHED_A_WAVE {
        let operations: Vec<_> =
            fleets.iter().map(|(name, _)| operation(&format!("{name}-{wave}"), name, 1)).collect();
        run.roll(&operations, wave * FINISHED_A_WAVE)?;
    }
    // An operation's last writes, of finalizers and Events, follow its end.
    let namespace = run.kubectl.namespace().to_owned();
    let (writes, mut settled) = (|| stage.cluster.writes(&namespace).len(), 0);
    wait_until("the last writes", || {
        sleep(Duration::from_secs(2));
        let before = std::mem::replace(&mut settled, writes());
        before == settled
    });
    let requests = server.requests();
    ensure!(settled > FINISHED && requests > FINISHED, "writes and probes are not being counted");

    sleep(IDLE);
    run.controller.process().signal(rollgate_lab::Signal::TERM);
    run.controller.process().wait();
    run.controller.restart()?;
    wait_until("a new leader", || run.controller.process().log().matches(" leading").count() == 2);
    wait_until("its cache", || {
        run.controller.get("/metrics").is_some_and(|(_, text)| text.contains("fleet99"))
    });
    sleep(Duration::from_secs(5));
    report.judge("writes, the Lease aside", (writes() - settled) as f64, "", Target::AtMost(0.0));
    report.judge("probes", (server.requests() - requests) as f64, "", Target::AtMost(0.0));
    report.show("the new controller's peak memory", run.peak_memory()?, "MiB");
    Ok(())
}

fn prepare(stage: &Stage, fleets: &[(String, usize)], server: &Server) -> Result<Run> {
    let fleets = fleets.iter().zip(1..).map(|((name, size), subnet)| http_fleet(name, subnet, *size, server));
    stage.prepare(&fleets.chain([http_procedure(server)]).collect::<Vec<_>>())
}
