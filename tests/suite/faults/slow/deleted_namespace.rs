//! Finalizers must not keep a namespace from going, though its Secret and Procedure go first.

use super::super::*;

fn begin_deletion(site: &Site) {
    site.kubectl().run(&["delete", "namespace", site.kubectl().namespace(), "--wait=false"]).unwrap();
    wait_until_gone(site, "secret/ssh");
}

#[track_caller]
fn assert_deletion_completes(site: &Site) {
    wait_until_gone(site, &format!("namespace/{}", site.kubectl().namespace()));
    assert_eq!(site.kubectl().run(&["get", "rollgate", "-o=name"]).unwrap(), "");
}

#[track_caller]
fn wait_until_gone(site: &Site, object: &str) {
    site.kubectl().run(&["wait", "--for=delete", "--timeout=2m", object]).unwrap();
}

#[test]
fn it_completes_when_begun_during_a_restart() {
    let site = Site::on_kubernetes(2);
    let _roll = roll_into_restart(&site);
    begin_deletion(&site);
    finish_restart(site.web(1));
    assert_deletion_completes(&site);
    site.assert_actions(&[&["drain", "restart"], UNTOUCHED]);
}

#[test]
fn it_completes_while_a_halted_host_is_held() {
    let site = Site::on_kubernetes(2);
    site.web(1).fail_at("restart");
    let roll = site.roll_all();
    roll.halts("StepFailed");
    site.wait_for_holds(&["web1 roll Active"]);
    begin_deletion(&site);
    assert_deletion_completes(&site);
    site.assert_actions(&[&["drain", "refused"], UNTOUCHED]);
}
