//! `examples/bootstrap`, on real etcd.

use rollgate_lab::FullHost;

use crate::fixture::*;

const FILES: &[&str] = &["bootstrap/fleet.yaml", "bootstrap/bootstrap.yaml", "bootstrap/scale-out.yaml"];

const JOINED: &str = "marks/joined is in the stateDir of etcd1, etcd2, etcd3, etcd4, etcd5";

/// As when Git is applied to a new Kubernetes cluster. Returns why the bootstrap is refused.
#[track_caller]
fn restore_from_git(site: &mut Site<FullHost>) -> String {
    site.remove_all("rollingoperations");
    ["procedures", "hostfleets"].iter().for_each(|plural| site.remove_all(plural));
    site.watch_again();
    site.apply_examples(FILES);
    text(&site.operation("found-etcd").halts("InvalidSpec")["message"]).to_owned()
}

#[test]
#[ignore = "needs root"]
fn a_cluster_is_formed_once_grows_and_is_never_formed_again() {
    let mut site = Site::full(&["etcd1", "etcd2", "etcd3", "etcd4", "etcd5"]);
    site.apply_examples(FILES);
    site.operation("found-etcd").succeeds();
    site.operation("grow-etcd").succeeds();
    site.assert_actions(&[&["boot", "start"][..]; 5]);
    let members = site.hosts[4].run("etcdctl member list").unwrap();
    assert_eq!(members.matches(", started, etcd").count(), 5, "{members}");

    assert_mentions(&restore_from_git(&mut site), &[JOINED]);
    site.assert_actions(&[&["boot", "start"][..]; 5]);

    // With no check passing, only the hosts' marks tell of the cluster.
    for host in &site.hosts {
        host.run("systemctl disable --now etcd").unwrap();
    }
    site.hosts.iter_mut().for_each(FullHost::power_off);
    assert_mentions(&restore_from_git(&mut site), &["cannot be asked"]);
    site.hosts.iter_mut().for_each(|host| host.power_on().unwrap());
    assert_mentions(&restore_from_git(&mut site), &[JOINED]);
    site.assert_actions(&[&["boot", "start", "stop", "boot"][..]; 5]);
}
