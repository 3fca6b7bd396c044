//! Finding and merging kubeconfig files.

use super::*;

#[test]
fn files_are_merged_past_missing_and_empty_ones_and_the_first_name_wins() {
    let desk = Desk::new();
    let Value::Object(mut rest) = desk.config.clone() else { unreachable!() };
    let (users, mut clusters) = (rest.remove("users").unwrap(), rest.remove("clusters").unwrap());
    let authority = std::fs::read_to_string(text(&clusters[0]["cluster"]["certificate-authority"])).unwrap();
    clusters[0]["cluster"]["certificate-authority"] = json!("pki/ca.crt");
    desk.write("site/pki/ca.crt", authority);
    desk.write("site/clusters", json!({"current-context": "", "clusters": clusters, "users": users}));
    rest.insert("users".into(), json!([{"name": users[0]["name"], "user": {"token": "shadowed"}}]));
    desk.write("contexts", json!(rest));
    desk.write("empty", "");
    desk.both_get_in(&[("KUBECONFIG", "missing::empty:site/clusters:contexts:")]);
}

#[test]
fn blank_fields_are_not_set_and_base64_may_be_wrapped() {
    let desk = Desk::new();
    let blank = json!({"certificate-authority-data": "", "tls-server-name": "", "proxy-url": ""});
    desk.configure(
        blank,
        Some(json!({"token": desk.token(), "tokenFile": "", "client-certificate": "", "as": ""})),
    );
    desk.both_get_in(&[("KUBECONFIG", "")]);

    let file = text(&desk.config["clusters"][0]["cluster"]["certificate-authority"]);
    let wrapped = rollgate_lab::output_of(Command::new("base64").arg(file)).unwrap();
    desk.configure(json!({"certificate-authority": null, "certificate-authority-data": wrapped}), None);
    desk.both_get_in(&[]);
}

#[test]
fn mistakes_are_named_and_no_token_is_shown() {
    let desk = Desk::new();
    desk.configure(json!({"insecure-skip-tls-verify": true}), None);
    desk.both_fail(&[], &["both a certificate-authority and insecure-skip-tls-verify"]);
    desk.configure(json!({"tls-server-name": "another-name"}), None);
    desk.both_fail(&[], &["another-name"]);
    desk.configure(json!({}), Some(json!({"token": desk.token(), "as": "nobody"})));
    desk.both_fail(&[], &["no permission", "nobody"]);

    desk.write(".kube/config", "users:\n- name: a\n  user:\n    token: hunter2\n   stray: [\n");
    let said = desk.both_fail(&[], &[".kube/config cannot be read", "line "]);
    assert!(!said.contains("hunter2"), "{said}");
}

#[test]
fn no_token_is_sent_in_the_clear() {
    let (desk, server) = (Desk::new(), Bulletin::new(json!({})));
    desk.configure(json!({"server": server.url()}), None);
    for ask in [Desk::ask_kubectl, Desk::ask_rollgate] {
        let before = server.requests().len();
        ask(&desk, &[]);
        assert!(server.requests().len() > before && !server.requests().concat().contains(desk.token()));
    }
}
