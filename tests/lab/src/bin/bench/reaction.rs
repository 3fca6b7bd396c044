//! How soon a host that turns healthy after a long wait gets its next step.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use rollgate_lab::{wait_for, wait_until};

use crate::manifests::{http_fleet, http_procedure, operation};
use crate::report::{Report, Target};
use crate::server::Server;
use crate::stage::Stage;

const HOSTS: usize = 20;
const LONG_WAIT: Duration = Duration::from_secs(60);
/// No multiple of a likely period of polling, so that hosts recover at every point of one.
const APART: Duration = Duration::from_millis(337);

pub fn measure(stage: &Stage, report: &mut Report) -> Result<()> {
    report.heading(&format!("A host turns healthy after {} s or more", LONG_WAIT.as_secs()));
    let server = Server::with_slow_restarts()?;
    let run = stage.prepare(&[http_fleet("slow", 1, HOSTS, &server), http_procedure(&server)])?;
    let mut operation = operation("roll", "slow", HOSTS);
    operation["spec"]["strategy"] = "Free".into();
    run.create(&[operation])?;
    let hosts: Vec<_> = (0..HOSTS).map(|number| format!("slow-{number}")).collect();
    wait_until("every restart", || hosts.iter().all(|host| server.began(host, "restart").is_some()));
    sleep(LONG_WAIT);

    let react = |host: &String| {
        sleep(APART);
        let cured = Instant::now();
        server.cure(host);
        (wait_for("a resume", || server.began(host, "resume")) - cured).as_secs_f64()
    };
    let delays: Vec<_> = hosts.iter().map(react).collect();
    report.median("until its resume step arrives", &delays, "s");
    report.judge("the slowest reaction", delays.into_iter().fold(0.0, f64::max), "s", Target::AtMost(1.0));
    Ok(())
}
