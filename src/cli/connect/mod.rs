//! Finding the cluster and logging in to it, as kubectl does.
//!
//! kube's own client differs from kubectl on proxies and on most ways to log in, so it is used only above these.

mod exec;
mod kubeconfig;
mod login;
mod oidc;
mod proxy;
mod session;
mod wire;

use std::path::PathBuf;

use kube::Client;

use super::Failure;
use super::words::shell_word;

#[derive(clap::Args, Clone)]
pub struct Connection {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
}

impl Connection {
    /// A client, and the address of its server.
    pub async fn open(&self) -> Result<(Client, String), Failure> {
        let found =
            kubeconfig::find(self.kubeconfig.as_deref(), self.context.as_deref()).map_err(|error| {
                format!(
                    "no cluster to talk to: {error}; name one with --kubeconfig, --context or $KUBECONFIG"
                )
            })?;
        let server = found.config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let client = session::client(found.config, found.login).await.map_err(|error| {
            format!("cannot log in to the cluster at {server}: {error}; see whether kubectl can")
        })?;
        Ok((client, server))
    }

    /// The flags as they were given, each after a space.
    pub fn flags(&self) -> String {
        let file = self.kubeconfig.iter().map(|path| ("kubeconfig", path.to_string_lossy().into_owned()));
        let context = self.context.iter().map(|name| ("context", name.clone()));
        file.chain(context).map(|(flag, value)| format!(" --{flag} {}", shell_word(&value))).collect()
    }
}

/// The first of these that is set, and not empty.
fn variable(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
}
