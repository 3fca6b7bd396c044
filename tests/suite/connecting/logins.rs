//! Token files, credential plugins, OIDC and client certificates.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rollgate_lab::{Address, Controller, Folder, Process, output_of, wait_until};

use super::*;

/// One that notes what it is asked in `asked`, and answers with the file `answer`.
fn plugin(desk: &Desk, status: Value) -> Value {
    let version = "client.authentication.k8s.io/v1";
    desk.write("answer", json!({"apiVersion": version, "kind": "ExecCredential", "status": status}));
    desk.write(
        ".kube/bin/plugin",
        "#!/bin/sh\necho \"$KUBERNETES_EXEC_INFO\" >>\"$DESK/asked\"\nexec cat \"$DESK/$1\"\n",
    );
    json!({"exec": {
        "apiVersion": version, "command": "bin/plugin", "args": ["answer"], "interactiveMode": "IfAvailable",
        "env": [{"name": "DESK", "value": desk.home.path()}], "provideClusterInfo": true,
    }})
}

#[test]
fn a_token_file_may_end_its_line_and_goes_before_a_token() {
    let desk = Desk::new();
    desk.write(".kube/token", format!("{}\n", desk.token()));
    for user in [json!({"tokenFile": "token"}), json!({"tokenFile": "token", "token": "stale"})] {
        desk.configure(json!({}), Some(user));
        desk.both_get_in(&[]);
    }
}

#[test]
fn a_plugin_is_asked_once_what_kubectl_asks() {
    let desk = Desk::new();
    let mut user = plugin(&desk, json!({"token": desk.token()}));
    desk.configure(json!({}), Some(user.clone()));
    desk.both_get_in(&[]);
    let parse = |line| serde_json::from_str::<Value>(line).unwrap();
    let asked = desk.read("asked");
    let [theirs, ours] = &asked.lines().filter(|line| !line.is_empty()).map(parse).collect::<Vec<_>>()[..]
    else {
        panic!("{asked}")
    };
    for field in [
        "/apiVersion",
        "/kind",
        "/spec/interactive",
        "/spec/cluster/server",
        "/spec/cluster/certificate-authority-data",
    ] {
        assert_eq!(ours.pointer(field).unwrap(), theirs.pointer(field).unwrap(), "{field}");
    }

    desk.write(".kube/bin/plugin", "#!/bin/sh\necho hunter2\necho 'log in first' >&2\nexit 3\n");
    assert!(!desk.both_fail(&[], &["log in first", "bin/plugin failed"]).contains("hunter2"));
    user["exec"] =
        with(user["exec"].take(), json!({"command": "not-installed", "installHint": "ask the desk"}));
    desk.configure(json!({}), Some(user));
    desk.both_fail(&[], &["not-installed", "ask the desk"]);
}

#[test]
fn a_controller_asks_its_plugin_again_once_its_token_is_refused() {
    let desk = Desk::new();
    let file = desk.configure(json!({}), Some(plugin(&desk, json!({"token": "revoked"}))));
    let controller =
        Controller::start(rollgate(), cluster(), &["--kubeconfig", file.to_str().unwrap()]).unwrap();
    plugin(&desk, json!({"token": desk.token()}));
    wait_until("/readyz", || controller.get("/readyz").is_some_and(|(status, _)| status == 200));
}

#[test]
fn an_expired_oidc_token_is_refreshed_and_saved_for_kubectl() {
    let desk = Desk::new();
    // A service account's token is a JWT that this API server accepts.
    desk.kubectl.run(&["create", "serviceaccount", "person"]).unwrap();
    let account = format!("--serviceaccount={}:person", desk.kubectl.namespace());
    desk.kubectl.run(&["create", "rolebinding", "person", "--clusterrole=cluster-admin", &account]).unwrap();
    let fresh = desk.kubectl.run(&["create", "token", "person"]).unwrap();
    let issuer = Bulletin::new(json!({}));
    issuer.post(json!({
        "token_endpoint": issuer.url() + "token", "id_token": fresh.trim(), "refresh_token": "the-second",
    }));
    let expired = format!("e30.{}.e30", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp":1}"#));
    let log_in = |more: Value| {
        let config = with(json!({"idp-issuer-url": issuer.url(), "client-id": "kubernetes"}), more);
        desk.configure(json!({}), Some(json!({"auth-provider": {"name": "oidc", "config": config}})))
    };

    for tokens in
        [json!({"id-token": expired, "refresh-token": "the-first"}), json!({"refresh-token": "the-first"})]
    {
        let (file, before) = (log_in(tokens), issuer.requests().len());
        assert_got_in(desk.ask_rollgate(&[]));
        assert_mentions(&issuer.requests()[before + 1], &["POST /token", "refresh_token=the-first"]);
        assert_mentions(&desk.read(".kube/config"), &["the-second"]);
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        desk.both_get_in(&[]);
        assert_eq!(issuer.requests().len(), before + 2, "a good token is not refreshed");
    }

    log_in(json!({"id-token": expired}));
    desk.both_fail(&[], &["id-token has expired", "no refresh-token"]);
}

#[test]
fn a_client_certificate_of_version_1_is_presented_from_files_or_a_plugin() {
    let (desk, address) = (Desk::new(), Address::any().unwrap());
    let openssl = |words: &str| {
        let mut command = Command::new(tool("openssl").unwrap());
        command.current_dir(&desk.home).args(words.split(' '));
        command
    };
    let make = "req -x509v1 -newkey rsa:2048 -nodes -config /dev/null -subj /CN=person -keyout key -out crt";
    output_of(&mut openssl(make)).unwrap();
    let (folder, socket, home) =
        (Folder::new("tls").unwrap(), address.port(16443), desk.home.path().display());
    let serve = format!(
        "s_server -www -Verify 1 -accept {socket} -cert {home}/crt -key {home}/key -CAfile {home}/crt"
    );
    let server = Process::spawn(&folder, "server", &openssl(&serve)).unwrap();
    wait_until("the server", || std::net::TcpStream::connect(socket).is_ok());

    let cluster = json!({
        "server": format!("https://{socket}"), "certificate-authority": null, "insecure-skip-tls-verify": true,
    });
    let of_plugin =
        plugin(&desk, json!({"clientCertificateData": desk.read("crt"), "clientKeyData": desk.read("key")}));
    for user in [json!({"client-certificate": "../crt", "client-key": "../key"}), of_plugin] {
        desk.configure(cluster.clone(), Some(user));
        let greetings = || server.log().matches("person").count();
        let (before, said) = (greetings(), desk.ask_rollgate(&[]).stderr);
        assert!(greetings() > before, "{}", String::from_utf8_lossy(&said));
    }
}
