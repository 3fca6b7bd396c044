//! Credential plugins, such as `aws eks get-token` and kubelogin.

use std::io::{ErrorKind, IsTerminal};
use std::process::{Command, Stdio};

use chrono::{DateTime, Utc};
use kube::config::{Cluster, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;

use super::Failure;
use super::login::{Credentials, Identity, bearer};

pub struct Plugin {
    config: ExecConfig,
    cluster: Option<ExecAuthCluster>,
}

#[derive(Deserialize)]
struct Answer {
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<DateTime<Utc>>,
}

impl Plugin {
    pub fn new(config: &ExecConfig, cluster: &Cluster) -> Result<Self, Failure> {
        let cluster = config.provide_cluster_info.then(|| cluster.try_into()).transpose()?;
        Ok(Self { config: config.clone(), cluster })
    }

    /// No error quotes its arguments or its output, which may hold a token.
    pub async fn run(&self) -> Result<Credentials, Failure> {
        let program = self.config.command.as_deref().ok_or("the user's exec has no command")?;
        let failure = |what: String| Failure::from(format!("the credential plugin {program} {what}"));
        let mut command = self.command(program).map_err(failure)?;
        let output = tokio::task::spawn_blocking(move || command.output()).await?.map_err(|error| {
            failure(match &self.config.install_hint {
                Some(hint) if error.kind() == ErrorKind::NotFound => format!("is missing ({})", hint.trim()),
                _ => format!("cannot be run ({error})"),
            })
        })?;
        if !output.status.success() {
            return Err(failure(format!("failed ({})", output.status)));
        }
        let Answer { status } = serde_saphyr::from_slice(&output.stdout)
            .map_err(|_| failure("printed no ExecCredential".into()))?;
        let given = |field: Option<String>| field.filter(|text| !text.is_empty());
        let identity = given(status.client_certificate_data).zip(given(status.client_key_data));
        let identity = identity.map(|(chain, key)| Identity { chain: chain.into(), key: key.into() });
        let authorization = given(status.token).as_deref().map(bearer);
        if authorization.is_none() && identity.is_none() {
            return Err(failure("gave neither a token nor a certificate with its key".into()));
        }
        Ok(Credentials { authorization, identity, renew_at: status.expiration_timestamp })
    }

    fn command(&self, program: &str) -> Result<Command, String> {
        // Anything else on standard input is a manifest, which the plugin must not eat.
        let is_interactive = match (&self.config.interactive_mode, std::io::stdin().is_terminal()) {
            (Some(ExecInteractiveMode::Never), _) => false,
            (Some(ExecInteractiveMode::Always), false) => return Err("needs a terminal".into()),
            (_, is_terminal) => is_terminal,
        };
        let mut question = json!({
            "apiVersion": self.config.api_version,
            "kind": "ExecCredential",
            "spec": {"interactive": is_interactive, "cluster": self.cluster},
        });
        crate::api::drop_nulls(&mut question);
        let variables = self.config.env.iter().flatten();
        let mut command = Command::new(program);
        command
            .args(self.config.args.iter().flatten())
            .envs(variables.filter_map(|entry| entry.get("name").zip(entry.get("value"))))
            .env("KUBERNETES_EXEC_INFO", question.to_string())
            .stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() })
            .stderr(Stdio::inherit());
        Ok(command)
    }
}
