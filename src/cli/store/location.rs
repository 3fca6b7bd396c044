//! Which store a command means.

use std::path::PathBuf;
use std::sync::Arc;

use super::kubernetes::{self, Connection, variable};
use super::local::{self, Local};
use super::{Failure, Objects};
use crate::cli::foreground::Foreground;
use crate::cli::words::shell_word;

#[derive(clap::Args, Clone)]
pub struct Location {
    #[command(flatten)]
    connection: Connection,
    /// Keep the objects on this machine, and need no cluster [default: with ROLLGATE_LOCAL=1, or no kubeconfig]
    #[arg(long, global = true, conflicts_with_all = ["kubeconfig", "context"])]
    local: bool,
    /// Keep them in this folder; implies --local [default: $XDG_STATE_HOME/rollgate]
    #[arg(long, global = true, value_name = "DIR", conflicts_with_all = ["kubeconfig", "context"])]
    state: Option<PathBuf>,
    /// In local mode, the configuration of your own ssh [default: ~/.ssh/config]
    #[arg(long, global = true, value_name = "FILE")]
    ssh_config: Option<PathBuf>,
}

impl Location {
    /// `is_attended` says that a person may be there to answer the questions of `ssh`.
    pub async fn open(&self, namespace: Option<&str>, is_attended: bool) -> Result<Objects, Failure> {
        if !self.is_local()? {
            if self.ssh_config.is_some() {
                return Err("--ssh-config is for local mode, and a cluster is configured; add --local".into());
            }
            let (cluster, default_namespace) = kubernetes::connect(&self.connection).await?;
            let namespace = namespace.unwrap_or(&default_namespace).into();
            return Ok(Objects { store: Arc::new(cluster), namespace, default_namespace, foreground: None });
        }
        let folder = self.state.clone().map_or_else(local::default_folder, Ok)?;
        let (ssh_config, local) = (self.ssh_config()?, Local::open(&std::path::absolute(folder)?)?);
        Ok(Objects {
            store: Arc::new(local.clone()),
            namespace: namespace.unwrap_or("default").into(),
            default_namespace: "default".into(),
            foreground: Some(Arc::new(Foreground::new(local, ssh_config, is_attended))),
        })
    }

    /// A cluster that is configured, however badly, is never a reason to go local.
    pub fn is_local(&self) -> Result<bool, Failure> {
        let is_asked = self.local || self.state.is_some();
        match variable(&["ROLLGATE_LOCAL"]).as_deref() {
            _ if is_asked && self.connection.is_named() => {
                Err("--local and --state do not go with --kubeconfig or --context; leave one of them out"
                    .into())
            }
            _ if is_asked || self.connection.is_named() => Ok(is_asked),
            Some("1" | "true") => Ok(true),
            Some("0" | "false") => Ok(false),
            Some(other) => Err(format!("ROLLGATE_LOCAL is {other:?}; make it 1 or 0").into()),
            None => Ok(!kubernetes::is_configured()),
        }
    }

    /// Not just for want of a kubeconfig, as on a machine that prepares files for a cluster.
    pub fn is_local_by_choice(&self) -> bool {
        let is_asked = self.local || self.state.is_some() || variable(&["ROLLGATE_LOCAL"]).is_some();
        is_asked && self.is_local().unwrap_or_default()
    }

    /// From the root, since a fleet may keep it.
    pub fn ssh_config(&self) -> Result<Option<PathBuf>, Failure> {
        let find = |file: &PathBuf| {
            file.metadata().map_err(|error| {
                format!("cannot read {}: {error}; check the path after --ssh-config", file.display())
            })?;
            Ok(std::path::absolute(file)?)
        };
        self.ssh_config.as_ref().map(find).transpose()
    }

    /// The flags as they were given, each after a space.
    pub fn flags(&self) -> String {
        let paths = [("state", &self.state), ("ssh-config", &self.ssh_config)].into_iter();
        let flag = |(flag, path): (_, &Option<PathBuf>)| {
            Some(format!(" --{flag} {}", shell_word(&path.as_ref()?.to_string_lossy())))
        };
        let local = if self.local && self.state.is_none() { " --local" } else { "" };
        format!("{}{local}{}", self.connection.flags(), String::from_iter(paths.filter_map(flag)))
    }
}
