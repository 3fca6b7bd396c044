//! Which key a real sshd is made to show, and what becomes of it.

use rollgate_lab::Address;

use super::*;

const FORMS: [&[&str]; 3] = [&["-t", "ed25519"], &["-t", "ecdsa"], &["-t", "rsa", "-b", "2048"]];

#[tokio::test]
async fn a_host_with_several_keys_shows_the_one_that_is_known() {
    let (key, host_keys) = (Key::new().unwrap(), FORMS.map(|form| Key::generate(form).unwrap()));
    let config = host_keys.each_ref().map(|host_key| format!("HostKey {:?}", host_key.path())).join("\n");
    let host = start(&key, &config);
    for host_key in &host_keys {
        let known_hosts = format!("[{}]:{SSH_PORT} {}", host.address(), host_key.public);
        assert_eq!(visit(&host, credentials(&key, &known_hosts)).await, Ok(()), "{known_hosts}");
    }
}

#[tokio::test]
async fn a_wrong_key_is_reported_with_its_fingerprint_before_any_login() {
    let key = Key::new().unwrap();
    let host = Host::start("host", &key).unwrap();
    let listing = ask("ssh-keygen", &["-lf", host.host_key().path().to_str().unwrap()]);
    let fingerprint = listing.split(' ').nth(1).unwrap().to_owned();
    for (known_hosts, words) in [
        (format!("* {}", key.public), "but line 1 of known_hosts has"),
        (format!("elsewhere {}", host.host_key().public), "and known_hosts has no entry for it"),
        (format!("{}@revoked * {}", host.known_hosts(), host.host_key().public), "which line 2"),
        (format!("@cert-authority * {}", key.public), "without a certificate"),
    ] {
        let result = visit(&host, credentials(&key, &known_hosts)).await;
        assert_fails(result.clone(), HostError::HostKey, &fingerprint);
        assert_fails(result, HostError::HostKey, words);
    }
    assert!(!host.sshd_log().contains("Accepted"));
}

#[tokio::test]
async fn a_host_certificate_of_each_kind_is_checked() {
    let key = Key::new().unwrap();
    for form in FORMS {
        let (authority, host_key) = (Key::generate(form).unwrap(), Key::generate(form).unwrap());
        let address = Address::any().unwrap();
        let certificate = authority.certify(&host_key, &["-h", "-n", &address.ip().to_string()]).unwrap();
        let host = Host::builder("host").authorize(&key).address(address).host_key(host_key);
        let host = host.host_certificate(certificate).start().unwrap();
        let trusting =
            |authority: &Key| credentials(&key, &format!("@cert-authority 127.* {}", authority.public));
        assert_eq!(visit(&host, trusting(&authority)).await, Ok(()), "{form:?}");
        assert_eq!(visit(&host, credentials(&key, &host.known_hosts())).await, Ok(()), "{form:?}");
        assert_fails(visit(&host, trusting(&key)).await, HostError::HostKey, "does not trust");
    }
}
