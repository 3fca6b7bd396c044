use super::super::*;

const MEMBERS: [&str; 3] = ["etcd1", "etcd2", "etcd3"];

fn leader(system: &System) -> &'static str {
    let leads =
        |name: &&str| system.host(name).run("etcdctl endpoint status").is_ok_and(|it| it.contains("true"));
    rollgate_lab::wait_for("a leader", || MEMBERS.into_iter().find(leads))
}

#[test]
#[ignore = "needs root"]
fn it_rolls_with_the_leader_handing_over_last_and_stops_for_a_dead_or_stray_member() {
    let system = System::start("etcd", &[], None, &["etcd1", "etcd2", "etcd3", "client"]);
    system.start_client();

    system.kill("etcd3", "etcd");
    // So that the order of the list is the wrong one.
    wait_until("etcd1 to lead", || {
        let id = "$(etcdctl member list | grep etcd1 | cut -d , -f 1)";
        system.host(leader(&system)).run(&format!("etcdctl move-leader {id}")).ok();
        leader(&system) == "etcd1"
    });
    system.apply("operation.yaml");
    let roll = system.site.operation("restart-etcd");
    let halt = roll.halts("BudgetExceeded");
    assert_mentions(text(&halt["message"]), &["quorum", "etcd3"]);
    assert_eq!(system.stops(&MEMBERS), [0, 0, 1]);

    system.run("etcd3", "systemctl start etcd && until etcdctl endpoint health; do sleep 0.2; done");
    roll.decide(&halt, "Retry");
    completes(&roll, 3);
    assert_eq!(system.stops(&MEMBERS), [1, 1, 2]);
    assert!(system.last_stop("etcd1") > system.last_stop("etcd2").max(system.last_stop("etcd3")));
    for member in MEMBERS {
        assert_eq!(
            [system.at_stop(member, "serving"), system.at_stop(member, "leads")],
            ["3", "false"],
            "{member}"
        );
    }
    system.assert_client_lost_nothing();

    let leader = leader(&system);
    let stray = MEMBERS.into_iter().find(|name| *name != leader).unwrap();
    let alone = format!("ETCD_DATA_DIR=/var/lib/etcd/new\nETCD_INITIAL_CLUSTER={stray}=http://{stray}:2380");
    system.run(stray, &format!("echo '{alone}' >>/etc/default/etcd"));
    system.assert_an_outsider_halts("restart-etcd", [stray, leader], 2379, "check \"member\"");
}
