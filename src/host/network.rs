//! The real `Transport`.

use std::time::Duration;

use async_trait::async_trait;

use super::http::Http;
use super::ssh::Ssh;
use super::transport::*;
use super::{runner, tcp};
use crate::plan::{Board, MarksRequest, Posted, Retirement};

/// Holds the pooled connections, so a process needs only one.
#[derive(Default)]
pub struct Network {
    ssh: Ssh,
    http: Http,
}

#[async_trait]
impl Transport for Network {
    async fn check_credentials(&self, credentials: &Credentials) -> Result<(), String> {
        self.ssh.check_credentials(credentials).await
    }

    fn connect_ahead(&self, machines: Vec<Machine>) {
        self.ssh.connect_ahead(machines);
    }

    async fn open(&self, machine: &Machine, epoch: u64) -> Result<Opened, HostError> {
        runner::open(&self.ssh, machine, epoch).await
    }

    async fn step(&self, machine: &Machine, request: &StepRequest) -> Result<Answer, HostError> {
        runner::step(&self.ssh, machine, request).await
    }

    async fn marks(&self, machine: &Machine, request: &MarksRequest) -> Result<Marked, HostError> {
        runner::marks(&self.ssh, machine, request).await
    }

    async fn board(&self, machine: &Machine, entries: &[Posted]) -> Result<Board, HostError> {
        self.ssh.in_passing(machine, runner::board(&self.ssh, machine, entries)).await
    }

    async fn retire(&self, machine: &Machine, retirement: &Retirement) -> Result<(), HostError> {
        runner::retire(&self.ssh, machine, retirement).await
    }

    async fn exec(&self, machine: &Machine, argv: &[String], timeout: Duration) -> Result<Output, HostError> {
        runner::exec(&self.ssh, machine, argv, timeout).await
    }

    async fn tcp(&self, request: &TcpRequest) -> Result<String, NetError> {
        tcp::exchange(request).await
    }

    async fn http(&self, request: &HttpRequest) -> Result<HttpReply, HttpError> {
        self.http.send(request).await
    }
}
