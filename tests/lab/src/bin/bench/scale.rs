//! Time, memory and the size of objects as a fleet grows.

use anyhow::Result;
use rollgate_lab::Watch;

use crate::manifests::{http_fleet, http_procedure, operation};
use crate::report::{Report, Target};
use crate::server::Server;
use crate::stage::{Run, Stage};

const SMALL: usize = 500;
const LARGE: usize = 5000;

pub fn measure(stage: &Stage, report: &mut Report) -> Result<()> {
    report.heading("Simulated hosts, five HTTP steps each, in batches of 5%");
    let (mut small, mut large, mut memory) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..stage.runs {
        small.push(Fleet::new(stage, SMALL)?.roll()?);
        let fleet = Fleet::new(stage, LARGE)?;
        large.push(fleet.roll()?);
        memory.push(fleet.run.peak_memory()?);
    }
    let small = report.median(&format!("each of {SMALL} hosts"), &small, "ms");
    let large = report.median(&format!("each of {LARGE} hosts"), &large, "ms");
    report.judge("the larger fleet over the smaller", large / small, "times", Target::AtMost(1.5));
    report.median(&format!("the controller's peak memory at {LARGE} hosts"), &memory, "MiB");
    report.judge("the highest peak", memory.into_iter().fold(0.0, f64::max), "MiB", Target::AtMost(128.0));
    report.judge("the largest object", largest_object(stage)?, "KiB", Target::AtMost(1024.0));
    Ok(())
}

/// Of every version of every object. It has a run of its own, since watching takes time.
fn largest_object(stage: &Stage) -> Result<f64> {
    let fleet = Fleet::new(stage, LARGE)?;
    let kinds = ["hostfleets", "rollingoperations", "operationrecords"];
    let watches: Vec<_> =
        kinds.iter().map(|kind| Watch::start(&fleet.run.kubectl, kind)).collect::<Result<_>>()?;
    fleet.roll()?;
    let sizes: Vec<_> = watches.iter().map(Watch::largest_change).collect::<Result<_>>()?;
    Ok(sizes.into_iter().max().unwrap_or_default() as f64 / 1024.0)
}

struct Fleet {
    run: Run,
    server: Server,
    size: usize,
}

impl Fleet {
    fn new(stage: &Stage, size: usize) -> Result<Self> {
        let server = Server::start()?;
        let run = stage.prepare(&[http_fleet("worker", 1, size, &server), http_procedure(&server)])?;
        Ok(Self { run, server, size })
    }

    /// In milliseconds a host.
    fn roll(&self) -> Result<f64> {
        let took = self.run.roll(&[operation("roll", "worker", "5%")], 1)?;
        self.server.confirm_rolled(self.size)?;
        Ok(took * 1000.0 / self.size as f64)
    }
}
