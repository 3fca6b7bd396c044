//! The recipes under `examples/`, applied as they are to the real systems, on full hosts.
//!
//! Each test kills a member and sees the roll blocked, lets it roll under a client's work, and then has a member come
//! back outside its cluster. They are left to `make test-systems`.

mod scenes;
mod slow {
    mod bootstrap_example;
    mod ceph;
    mod databases;
    mod etcd;
    mod hdfs;
    mod opensearch;
    mod slurm;
    mod spark;
    mod stand_ins;
    mod stop_and_start;
    mod zookeeper;
}

use std::fs;
use std::net::TcpStream;
use std::time::Duration;

use rollgate_lab::{FullHost, fetch_servers, wait_until, workspace};

use crate::fixture::*;

struct System {
    site: Site<FullHost>,
    folder: &'static str,
}

impl System {
    fn start(folder: &'static str, servers: &[&str], client: Option<&str>, names: &[&str]) -> Self {
        Self::set_up(Site::full(names), folder, servers, client, |_| folder)
    }

    /// Sets each host up by its file of `setup`, and applies the recipe's fleet and Procedure.
    fn set_up(
        site: Site<FullHost>,
        folder: &'static str,
        servers: &[&str],
        client: Option<&str>,
        setup_of: impl Fn(&str) -> &'static str,
    ) -> Self {
        fetch_servers(servers).unwrap();
        let system = Self { site, folder };
        for class in client.into_iter().flat_map(|class| [class, "Client"]) {
            system.copy_to_client(&format!("{class}.java"));
        }
        let hosts = &system.site.hosts;
        let names: String =
            hosts.iter().map(|host| format!("{} {}\n", host.address(), host.name())).collect();
        std::thread::scope(|scope| {
            for host in hosts {
                let setup =
                    source("setup/common.sh") + &source(&format!("setup/{}.sh", setup_of(host.name())));
                let setup = format!("echo '127.0.0.1 localhost\n{names}' >/etc/hosts\n{setup}");
                scope.spawn(move || host.run(&setup).unwrap());
            }
        });
        system.apply("fleet.yaml");
        system.apply("procedure.yaml");
        system
    }

    fn copy_to_client(&self, file: &str) {
        self.host("client").write(&format!("/srv/{file}"), &source(&format!("clients/{file}"))).unwrap();
    }

    fn host(&self, name: &str) -> &FullHost {
        self.site.hosts.iter().find(|host| host.name() == name).unwrap()
    }

    #[track_caller]
    fn run(&self, host: &str, script: &str) -> String {
        self.host(host).run(script).unwrap()
    }

    #[track_caller]
    fn apply(&self, file: &str) {
        self.site.apply_examples(&[&format!("{}/{file}", self.folder)]);
    }

    /// Shortens the time that each of the fleet's gates is given.
    fn hurry_gates(&self, within: &str) {
        let fleet = format!("hostfleets/{}", self.folder);
        let gates = self.site.store.read(&fleet).unwrap()["spec"]["gates"].take();
        let gates: Vec<_> =
            items(&gates).iter().map(|gate| with(gate.clone(), json!({"within": within}))).collect();
        self.site.store.merge(&fleet, &json!({"spec": {"gates": gates}})).unwrap();
    }

    /// Returns once the client has had some work acknowledged.
    fn start_client(&self) {
        self.run("client", "systemd-run --quiet --unit=client client");
        self.client_goes_on();
    }

    fn client_goes_on(&self) {
        let acknowledged = || self.host("client").log().count("acknowledged");
        let so_far = acknowledged();
        wait_until("the client's work", || acknowledged() >= so_far + 2);
    }

    /// Ends its work, and has it look for all that was acknowledged.
    fn clients_verdict(&self) -> String {
        self.client_goes_on();
        let client = self.host("client");
        self.run("client", "touch /run/enough");
        rollgate_lab::wait_for("the verdict", || client.details("verdict").pop())
    }

    #[track_caller]
    fn assert_client_lost_nothing(&self) {
        let verdict = self.clients_verdict();
        let log = self.host("client").log();
        println!(
            "{}: {} acknowledged, {} refused",
            self.folder,
            log.count("acknowledged"),
            log.count("refused")
        );
        assert_eq!(verdict, "lost 0");
    }

    fn kill(&self, host: &str, unit: &str) {
        let stops = self.host(host).log().count("stop");
        self.run(host, &format!("systemctl kill --signal=KILL {unit}"));
        wait_until("the member's death", || self.host(host).log().count("stop") > stops);
    }

    fn stops(&self, hosts: &[&str]) -> Vec<usize> {
        hosts.iter().map(|name| self.host(name).log().count("stop")).collect()
    }

    fn last_stop(&self, host: &str) -> Duration {
        self.host(host).log().all("stop").last().unwrap().at
    }

    /// What the host said of this the last time that it was stopped.
    fn at_stop(&self, host: &str, event: &str) -> String {
        self.host(host).details(event).pop().unwrap()
    }

    /// Rolls once more, and expects `first` to come back with its port open but outside the cluster.
    #[track_caller]
    fn assert_an_outsider_halts(&self, procedure: &str, [first, second]: [&str; 2], port: u16, check: &str) {
        self.site
            .store
            .merge(&format!("procedures/{procedure}"), &json!({"spec": {"readyTimeout": "15s"}}))
            .unwrap();
        let before = self.stops(&[first, second]);
        let spec = json!({"fleet": self.folder, "procedure": procedure, "hosts": [first, second]});
        let roll = self.site.roll("again", spec);
        let halt = roll.halts("ReadyTimeout");
        wait_until("the outsider's port", || TcpStream::connect((self.host(first).address(), port)).is_ok());
        // Now that it is known to be up, it must fail just the same.
        roll.decide(&halt, "Retry");
        assert_mentions(text(&roll.halts("ReadyTimeout")["message"]), &[first, check]);
        assert_eq!(self.stops(&[first, second]), [before[0] + 1, before[1]]);
    }
}

fn source(file: &str) -> String {
    fs::read_to_string(workspace().join("tests/suite/systems").join(file)).unwrap()
}

/// With patience for each host, rather than for the whole roll.
#[track_caller]
fn completes(roll: &Operation, hosts: u64) {
    for done in 1..=hosts {
        roll.until("the next host", |status| status["progress"]["done"].as_u64() >= Some(done));
    }
    assert_eq!(roll.succeeds()["progress"]["done"], hosts);
}
