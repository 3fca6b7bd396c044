//! `charts/rollgate`, installed by the real helm. No pod runs here: the binary takes the pod's place.

mod from_git;
mod installing;
mod roles;

use rollgate_lab::{Controller, Kubectl, output_of, workspace};

use crate::fixture::*;

/// Installs or upgrades the release `rollgate`.
pub fn install(kubectl: &Kubectl, values: &Value) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, values.to_string()).unwrap();
    let mut helm = kubectl.helm(&["upgrade", "--install", "rollgate"]).unwrap();
    helm.arg(workspace().join("charts/rollgate")).arg("--values").arg(file.path());
    output_of(&mut helm).map_err(|error| error.to_string())
}

/// In the shared cluster, which has the CRDs already.
#[track_caller]
pub fn install_beside_others(kubectl: &Kubectl, values: Value) {
    install(kubectl, &with(values, json!({"crds": {"install": false}}))).unwrap();
}

/// The controller with the account and the arguments of the chart's pod.
pub fn start_as_deployed(kubectl: &Kubectl, more_flags: &[&str]) -> Controller {
    let pod = kubectl.get(&["deployment/rollgate"]).unwrap()["spec"]["template"]["spec"].take();
    let account = kubectl.as_service_account(text(&pod["serviceAccountName"])).unwrap();
    let args = items(&pod["containers"][0]["args"]).iter().map(text).skip(1);
    // These would listen on every address of this machine.
    let mut flags: Vec<_> =
        args.filter(|arg| !arg.starts_with("--listen") && !arg.starts_with("--fleet-lock")).collect();
    flags.extend(["--kubeconfig", account.kubeconfig().to_str().unwrap()]);
    flags.extend(more_flags);
    Controller::start(rollgate(), cluster(), &flags).unwrap()
}

#[track_caller]
fn assert_forbidden(kubectl: &Kubectl, args: &[&str]) {
    let error = kubectl.run(args).expect_err(&format!("{args:?} was allowed"));
    assert_mentions(&error.to_string(), &["forbidden"]);
}
