//! Each of sshd's algorithms, and its stricter settings, beside the real `ssh`.

use rollgate_lab::{Address, Folder};

use super::*;
use crate::host::Scanner;

/// The library has no UMAC. It matters only on a host without an AEAD cipher.
const LACKING: &str = "umac-";
/// `ssh` offers it only when asked to, and FIPS servers have it.
const EXTRA: &str = "mlkem768nistp256-sha256";

fn ssh_logs_in(host: &Host, key: &Key, known_hosts: &str) -> bool {
    let folder = Folder::new("ssh").unwrap();
    folder.write("known_hosts", known_hosts).unwrap();
    let options = "-F /dev/null -o BatchMode=yes -o IdentityAgent=none -o UserKnownHostsFile=known_hosts \
                   -o GlobalKnownHostsFile=/dev/null -o UpdateHostKeys=no -i";
    let mut ssh = Command::new(tool("ssh").unwrap());
    ssh.args(options.split_whitespace()).arg(key.path()).current_dir(folder.path());
    ssh.args([&format!("ssh://{}@{}:{SSH_PORT}", host.user(), host.address()), "true"]);
    output_of(&mut ssh).is_ok()
}

async fn each_alone(query: &str, config: &str) {
    let key = Key::new().unwrap();
    for name in ask("ssh", &["-Q", query]).lines() {
        let host = start(&key, &format!("{config} {name}"));
        let is_stock = ssh_logs_in(&host, &key, &host.known_hosts());
        let ours = visit(&host, credentials(&key, &host.known_hosts())).await;
        let scanned = Scanner::default().scan(&login(&host)).await.map(|key| key.line + "\n");
        if (is_stock && !name.starts_with(LACKING)) || name == EXTRA {
            assert_eq!((ours, scanned), (Ok(()), Ok(host.known_hosts())), "{name}");
        } else {
            let words = format!("only {name} ({})", if is_stock { "not supported" } else { "too weak" });
            assert_fails(ours, HostError::Denied, &words);
            assert!(scanned.unwrap_err().contains(&words));
        }
    }
}

#[tokio::test]
async fn each_key_exchange_alone() {
    each_alone("kex", "KexAlgorithms").await;
}

#[tokio::test]
async fn each_cipher_alone() {
    each_alone("cipher", "Ciphers").await;
}

#[tokio::test]
async fn each_mac_alone() {
    each_alone("mac", "Ciphers aes128-ctr\nMACs").await;
}

#[tokio::test]
async fn each_host_key_algorithm_alone() {
    let (key, authority) = (Key::new().unwrap(), Key::new().unwrap());
    for name in ask("ssh", &["-Q", "HostKeyAlgorithms"]).lines() {
        let form = match name.split(['-', '@']).collect::<Vec<_>>()[..] {
            ["ssh", "ed25519", ..] => ["-t", "ed25519", "-a", "1"],
            ["ecdsa", _, curve, ..] => ["-t", "ecdsa", "-b", &curve["nistp".len()..]],
            ["rsa", ..] | ["ssh", "rsa", ..] => ["-t", "rsa", "-b", "1024"],
            // Hardware tokens, and what `ssh` does not offer yet.
            _ => continue,
        };
        let (host_key, address) = (Key::generate(&form).unwrap(), Address::any().unwrap());
        let certificate = authority.certify(&host_key, &["-h", "-n", &address.ip().to_string()]).unwrap();
        let host = Host::builder("host").authorize(&key).address(address).host_key(host_key);
        let host = host.host_certificate(certificate).sshd_config(&format!("HostKeyAlgorithms {name}"));
        let host = host.start().unwrap();
        for known_hosts in [host.known_hosts(), format!("@cert-authority * {}", authority.public)] {
            let ours = visit(&host, credentials(&key, &known_hosts)).await;
            assert_eq!(ours.is_ok(), ssh_logs_in(&host, &key, &known_hosts), "{name}: {ours:?}");
            if name.starts_with("ssh-rsa") {
                assert_fails(ours, HostError::Denied, &format!("{name} (too weak)"));
            }
        }
        let scanned = Scanner::default().scan(&login(&host)).await.ok().map(|key| key.line + "\n");
        assert_eq!(scanned, (!name.starts_with("ssh-rsa")).then(|| host.known_hosts()), "{name}");
    }
}

#[tokio::test]
async fn a_hardened_host_lets_in_whom_it_lets_ssh_in() {
    let (key, folder) =
        (Key::generate(&["-t", "rsa", "-b", "2048"]).unwrap(), Folder::new("banner").unwrap());
    let banner = format!("Banner {:?}", folder.write("banner", "Accès réservé\n").unwrap());
    for (config, refusal) in [
        (
            "KexAlgorithms ecdh-sha2-nistp384\nCiphers aes256-ctr,aes128-gcm@openssh.com\nMACs umac-128@openssh.com",
            "",
        ),
        ("PubkeyAcceptedAlgorithms rsa-sha2-256\nMaxAuthTries 1", ""),
        ("PubkeyAcceptedAlgorithms rsa-sha2-512\nMaxAuthTries 1\nCompression no", ""),
        ("RekeyLimit 1K\nClientAliveInterval 1\nDisableForwarding yes\nPermitTTY no", ""),
        (&banner, ""),
        ("PubkeyAcceptedAlgorithms ssh-rsa", "ssh-rsa (too weak)"),
        ("PubkeyAcceptedAlgorithms ssh-ed25519\nMaxAuthTries 1", "refused the login"),
        (
            "PasswordAuthentication yes\nPermitRootLogin yes\nAuthenticationMethods publickey,password",
            "password as well",
        ),
        ("PasswordAuthentication yes\nPubkeyAuthentication no", "it takes only password"),
    ] {
        let host = start(&key, config);
        assert_eq!(ssh_logs_in(&host, &key, &host.known_hosts()), refusal.is_empty(), "{config}");
        let ours = visit(&host, credentials(&key, &host.known_hosts())).await;
        match refusal {
            "" => assert_eq!(ours, Ok(()), "{config}"),
            words => assert_fails(ours, HostError::Denied, words),
        }
    }
}

#[tokio::test]
async fn a_banner_that_the_library_cannot_read_is_named() {
    let (key, folder) = (Key::new().unwrap(), Folder::new("banner").unwrap());
    std::fs::write(folder.join("banner"), b"Acc\xe8s\n").unwrap();
    let host = start(&key, &format!("Banner {:?}", folder.join("banner")));
    assert_fails(visit(&host, credentials(&key, &host.known_hosts())).await, HostError::Denied, "Banner");
}

#[tokio::test]
async fn the_key_is_tried_even_if_the_certificate_used_up_the_tries() {
    let key = Key::new().unwrap();
    let host = start(&key, "MaxAuthTries 1");
    let certificate = Some(key.certify(&key, &["-n", host.user()]).unwrap());
    let secret = Credentials { certificate, ..credentials(&key, &host.known_hosts()) };
    assert_eq!(visit(&host, secret).await, Ok(()));
}
