//! With one kubeconfig and environment, Rollgate gets in where the real kubectl does.

mod files;
mod logins;
mod mock_proxy;
mod proxies;

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use rollgate_lab::{Kubectl, tool};

use crate::fixture::*;

/// A home folder, and a namespace that has the operation `roll`.
struct Desk {
    home: tempfile::TempDir,
    kubectl: Kubectl,
    /// An administrator's kubeconfig for that namespace.
    config: Value,
}

type Env<'a> = &'a [(&'a str, &'a str)];

impl Desk {
    fn new() -> Self {
        let kubectl = cluster().new_namespace().unwrap();
        kubectl.apply(&manifest("RollingOperation", "roll", json!({"hosts": ["*"]}))).unwrap();
        let mut config: Value =
            serde_json::from_slice(&std::fs::read(kubectl.kubeconfig()).unwrap()).unwrap();
        config["contexts"][0]["context"]["namespace"] = json!(kubectl.namespace());
        Self { home: tempfile::tempdir().unwrap(), kubectl, config }
    }

    fn write(&self, name: &str, content: impl ToString) -> PathBuf {
        let path = self.home.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content.to_string()).unwrap();
        std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o700)).unwrap();
        path
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.home.path().join(name)).unwrap_or_default()
    }

    fn token(&self) -> &str {
        text(&self.config["users"][0]["user"]["token"])
    }

    /// Writes `~/.kube/config`, with these fields added to the cluster, and this user in place of the usual.
    fn configure(&self, cluster: Value, user: Option<Value>) -> PathBuf {
        let mut config = self.config.clone();
        config["clusters"][0]["cluster"] = with(config["clusters"][0]["cluster"].take(), cluster);
        user.into_iter().for_each(|user| config["users"][0]["user"] = user);
        self.write(".kube/config", config)
    }

    fn run(&self, mut command: Command, env: Env) -> Output {
        command
            .env_clear()
            .env("HOME", self.home.path())
            .env("PATH", "/usr/bin:/bin")
            .envs(env.iter().copied());
        command.current_dir(&self.home).stdin(Stdio::null()).output().unwrap()
    }

    fn ask_kubectl(&self, env: Env) -> Output {
        let mut kubectl = Command::new(tool("kubectl").unwrap());
        kubectl.args(["get", "rollingoperation", "roll"]);
        self.run(kubectl, env)
    }

    fn ask_rollgate(&self, env: Env) -> Output {
        let mut command = Command::new(rollgate());
        command.args(["status", "roll"]);
        self.run(command, env)
    }

    #[track_caller]
    fn both_get_in(&self, env: Env) {
        assert_got_in(self.ask_kubectl(env));
        assert_got_in(self.ask_rollgate(env));
    }

    /// Returns what Rollgate said.
    #[track_caller]
    fn both_fail(&self, env: Env, words: &[&str]) -> String {
        assert!(!self.ask_kubectl(env).status.success(), "kubectl gets in");
        let ours = self.ask_rollgate(env);
        let said = String::from_utf8(ours.stderr).unwrap();
        assert_eq!(ours.status.code(), Some(1), "{said}");
        assert_mentions(&said, words);
        said
    }
}

#[track_caller]
fn assert_got_in(output: Output) {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
