//! The promises under real faults. Most of these wait out real timeouts, so `make faults` runs many at once.

mod api_server;
mod journals;
mod kills;
mod leaders;
mod partitions;
mod secrets;
mod shells;
mod unreadable_objects;
mod unruly_steps;
mod upgrades;
mod slow {
    mod deleted_namespace;
}

use std::path::PathBuf;

use rollgate_lab::{Cluster, Controller, Host, is_root, wait_until};

use crate::fixture::*;

/// A controller that takes part in the election for the site's namespace.
fn replica(cluster: &Cluster, site: &Site) -> Controller {
    Controller::start(rollgate(), cluster, &["--namespace", site.store.namespace()]).unwrap()
}

#[track_caller]
fn wait_for_log(controller: &Controller, words: &str) {
    wait_until(&format!("{words:?} in the controller's log"), || controller.process().log().contains(words));
}

/// Returns while `web1` is in the middle of its restart.
fn roll_into_restart(site: &Site) -> Operation<'_> {
    site.web(1).pause_at("restart");
    let roll = site.roll_all();
    site.web(1).wait_for("restart");
    roll
}

/// Returns while `web1` is drained and no step runs. The restart is sent once the halt is approved.
fn roll_up_to_restart(site: &Site) -> (Operation<'_>, Value) {
    let ask = json!({"name": "ask", "approval": {"message": "Restart?"}, "when": "host.name == 'web1'"});
    site.procedure(json!({"drain": [svc("drain"), ask]}));
    let roll = site.roll_all();
    let mut status = roll.until("the approval", |status| status["halts"][0]["reason"] == "Approval");
    (roll, status["halts"][0].take())
}

fn finish_restart(host: &Host) {
    host.let_go("restart");
    wait_until("the new service", || host.log().count("ready") == 2);
}

/// Where the default `stateDir` is, as seen from outside the host.
fn state_dir(host: &Host) -> PathBuf {
    host.folder().join(if is_root() { "var/lib/rollgate" } else { "home/.local/state/rollgate" })
}

fn restart_with_script(site: &Site, run: &str, timeout: &str) {
    site.procedure(json!({"restart": [{"name": "restart", "script": {"run": run}, "timeout": timeout}]}));
}
