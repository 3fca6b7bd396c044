//! A light host: a real sshd behind a relay, and a small real service that `svc` controls.
//!
//! It shares this machine's kernel and init, so it must never be sent a `reboot` or `systemd` step.
//! `bin/lab/svc.rs` lists the commands of `svc`, and `bin/lab/service.rs` the service's paths.

mod builder;
pub mod log;

use std::fs;
use std::net::{Ipv4Addr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};

pub use builder::HostBuilder;

use crate::{Address, Folder, Key, Log, Process, Relay, Signal, is_root, output_of, wait_until};

/// The relay's port, which clients use.
pub const SSH_PORT: u16 = 12222;
pub const SERVICE_PORT: u16 = 18080;
/// sshd itself, behind the relay.
pub const SSHD_PORT: u16 = 12200;

/// Prints its logs if it is dropped by a failing test.
pub struct Host {
    name: String,
    user: String,
    host_key: Key,
    relay: Relay,
    sshd: Command,
    /// sshd and each local `svc` command, with everything that they left running.
    processes: Mutex<Vec<Process>>,
    address: Address,
    folder: Folder,
}

impl Host {
    /// A healthy host that lets this key in.
    pub fn start(name: &str, key: &Key) -> Result<Self> {
        Self::builder(name).authorize(key).start()
    }

    pub fn builder(name: &str) -> HostBuilder {
        HostBuilder::new(name)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn address(&self) -> Ipv4Addr {
        self.address.ip()
    }

    /// Who can log in.
    pub fn user(&self) -> &str {
        &self.user
    }

    pub fn host_key(&self) -> &Key {
        &self.host_key
    }

    /// This host's line for `known_hosts`, with its newline.
    pub fn known_hosts(&self) -> String {
        format!("[{}]:{SSH_PORT} {}\n", self.address(), self.host_key.public)
    }

    /// The network between clients and sshd. The service is not behind it.
    pub fn relay(&self) -> &Relay {
        &self.relay
    }

    /// Holds `home`, `bin` (first on the `PATH`, with `svc`) and, when the lab runs as root, the host's `/var`.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn home(&self) -> PathBuf {
        self.folder.join("home")
    }

    pub fn log(&self) -> Log {
        Log::parse(&fs::read_to_string(self.service_file("log")).expect("cannot read the host's log"))
    }

    pub fn sshd_log(&self) -> String {
        fs::read_to_string(self.folder.join("sshd.log")).unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_for(&self, event: &str) {
        wait_until(&format!("{event} on {}", self.name), || self.log().count(event) > 0);
    }

    /// Runs `svc COMMAND` as someone at the console would: `stop`, `start`, `resume`.
    #[track_caller]
    pub fn svc(&self, command: &str) {
        self.run_svc(command).expect("svc failed");
    }

    /// Ends the service's process. Unlike `svc stop`, this is not among the log's actions.
    pub fn crash_service(&self) {
        self.svc("crash");
    }

    /// Starts the service unless it runs. Unlike `svc start`, this is not among the log's actions.
    pub fn start_service(&self) {
        self.svc("boot");
    }

    /// The service fails its health checks from now until `repair`.
    pub fn sicken(&self) {
        self.set_flag("sick");
    }

    /// The service falls sick at the next `drain`, `restart`, `resume` or mark of this name.
    pub fn sicken_at(&self, event: &str) {
        self.set_flag(&format!("sicken-{event}"));
    }

    /// `svc` refuses this event with exit code 1, and logs `refused`, until `repair`.
    pub fn fail_at(&self, event: &str) {
        self.set_flag(&format!("fail-{event}"));
    }

    /// Undoes `sicken`, `sicken_at` and `fail_at`, without restarting anything.
    pub fn repair(&self) {
        for file in fs::read_dir(self.service_file("")).expect("cannot list the host's flags").flatten() {
            if ["sick", "fail-"].iter().any(|flag| file.file_name().to_string_lossy().starts_with(flag)) {
                fs::remove_file(file.path()).expect("cannot clear a flag");
            }
        }
    }

    /// `svc` logs this event and then blocks until `let_go`. A `restart` blocks with the service stopped.
    pub fn pause_at(&self, event: &str) {
        self.set_flag(&format!("pause-{event}"));
    }

    pub fn let_go(&self, event: &str) {
        fs::remove_file(self.service_file(&format!("pause-{event}"))).expect("the host was not paused there");
    }

    /// Kills sshd, the service and every step, however detached. Files stay, and so does the boot id.
    pub fn power_off(&self) {
        self.processes().clear();
    }

    /// Ends sshd's listener. Those who are logged in stay.
    pub fn stop_listening(&self) {
        let processes = self.processes();
        processes[0].signal(Signal::TERM);
        processes[0].wait();
    }

    pub fn power_on(&self) -> Result<()> {
        let sshd = Process::spawn(&self.folder, "sshd", &self.sshd)?;
        sshd.wait_until_ready(|| TcpStream::connect(self.address.port(SSHD_PORT)).is_ok())?;
        self.processes().push(sshd);
        self.run_svc("boot")
    }

    /// Needs root. Runs shell code in the host's private mount namespace, where `/var` is the host's own.
    pub fn run_in_mounts(&self, script: &str) -> Result<String> {
        ensure!(is_root(), "only root's hosts have mounts of their own");
        let sshd = self.processes().first().context("the host is off")?.pid().to_string();
        output_of(Command::new("nsenter").args(["--mount", "--target", &sshd, "sh", "-c", script]))
    }

    fn run_svc(&self, command: &str) -> Result<()> {
        let mut svc = Command::new("sh");
        let svc = Process::spawn(&self.folder, "svc", svc.args(["bin/svc", command]))?;
        ensure!(svc.wait() == 0, "svc {command} failed on {}: {}", self.name, svc.log());
        self.processes().push(svc);
        Ok(())
    }

    fn processes(&self) -> MutexGuard<'_, Vec<Process>> {
        self.processes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn service_file(&self, name: &str) -> PathBuf {
        self.folder.join("service").join(name)
    }

    fn set_flag(&self, name: &str) {
        fs::write(self.service_file(name), "").expect("cannot set a flag");
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = fs::read_to_string(self.service_file("log")).unwrap_or_default();
            eprintln!("--- {} at {}\n{log}{}", self.name, self.address(), self.sshd_log());
        }
    }
}
