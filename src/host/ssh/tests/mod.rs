//! SSH against the lab's real sshd.

mod connections;
mod dropbear;
mod few_sessions;
mod host_keys;
mod jump;
mod like_openssh;
mod logins;
mod private_keys;

use std::sync::Arc;
use std::time::Duration;

use rollgate_lab::{Host, Key, SSH_PORT};

use crate::host::contract::{Fixture, contract_tests};
use crate::host::runner::tests::stage::Stage;
use crate::host::{Credentials, HostError, Login, Machine, Network, Program, Sensitive, Transport};

contract_tests!([#[tokio::test]] Remote::new());

struct Remote {
    network: Network,
    machine: Machine,
    stage: Stage,
    host: Host,
}

impl Remote {
    fn new() -> Self {
        Self::with_config("")
    }

    fn with_config(sshd_config: &str) -> Self {
        let key = Key::new().unwrap();
        let host = Host::builder("host").authorize(&key).sshd_config(sshd_config).start().unwrap();
        let stage = Stage(host.home());
        let state_dir = Some(stage.state_dir().display().to_string());
        let machine = Machine { state_dir, ..machine(&host, credentials(&key, &host.known_hosts())) };
        Self { network: Network::default(), machine, stage, host }
    }

    async fn greet(&self) -> Result<(), HostError> {
        greet(&self.network, &self.machine).await
    }
}

fn credentials(key: &Key, known_hosts: &str) -> Credentials {
    let private_key = Sensitive(key.private.clone());
    Credentials { private_key, known_hosts: known_hosts.into(), certificate: None, passphrase: None }
}

fn login(host: &Host) -> Login {
    Login { address: host.address().to_string(), port: SSH_PORT, user: host.user().into() }
}

fn machine(host: &Host, credentials: Credentials) -> Machine {
    Machine {
        login: login(host),
        jump: None,
        sudo: false,
        state_dir: None,
        subject: None,
        fleet: None,
        credentials: Arc::new(credentials),
    }
}

async fn run(network: &Network, machine: &Machine, script: &str) -> Result<String, HostError> {
    let argv = ["sh", "-c", script].map(String::from);
    Ok(network.exec(machine, &argv, Duration::from_secs(60)).await?.stdout)
}

async fn greet(network: &Network, machine: &Machine) -> Result<(), HostError> {
    run(network, machine, "echo hello").await.map(|stdout| assert_eq!(stdout, "hello\n"))
}

/// On a connection of its own.
async fn visit(host: &Host, credentials: Credentials) -> Result<(), HostError> {
    greet(&Network::default(), &machine(host, credentials)).await
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(
    result: Result<T, HostError>,
    kind: fn(String) -> HostError,
    words: &str,
) {
    let error = result.unwrap_err();
    assert!(error == kind(error.to_string()) && error.to_string().contains(words), "{error:?}");
}

impl Fixture for Remote {
    fn transport(&self) -> &dyn Transport {
        &self.network
    }

    fn machine(&self) -> Machine {
        self.machine.clone()
    }

    fn exits(&self, name: &str, code: i32) -> Program {
        self.stage.exits(name, code)
    }

    fn blocks(&self, name: &str) -> Program {
        self.stage.blocks(name)
    }

    fn release(&self, name: &str) {
        self.stage.release(name);
    }

    fn runs(&self, name: &str) -> usize {
        self.stage.runs(name)
    }

    fn wipe_journal(&self) {
        self.stage.wipe_journal();
    }

    fn kill_steps(&self) {
        self.host.power_off();
        self.host.power_on().unwrap();
    }
}
