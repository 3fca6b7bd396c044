//! What is trusted, beside the real `curl --cacert`.

use std::path::Path;

use rollgate_lab::{Folder, Process, wait_until};
use rustls::SupportedProtocolVersion;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};

use super::*;

fn certificates() -> Folder {
    let folder = Folder::new("certificates").unwrap();
    let path = format!("{}:/usr/bin:/bin", tool("openssl").unwrap().parent().unwrap().display());
    let mut script = Command::new("sh");
    script.args(["-c", include_str!("certificates.sh")]).env("PATH", path).current_dir(folder.path());
    output_of(&mut script).unwrap();
    folder
}

fn read(folder: &Path, names: &str, ending: &str) -> String {
    let read = |name| std::fs::read_to_string(folder.join(format!("{name}.{ending}"))).unwrap();
    names.split(' ').map(read).collect()
}

/// `openssl s_server` with this chain, which starts with its own certificate.
fn openssl_server(folder: &Folder, chain: &str, options: &str) -> (Process, u16) {
    let own = chain.split(' ').next().unwrap();
    let mut command = Command::new(tool("openssl").unwrap());
    let arguments = format!(
        "s_server -accept 127.0.0.1:0 -www -cipher DEFAULT:@SECLEVEL=0 -cert {own}.crt -key {own}.key {options}"
    );
    command.args(arguments.split_whitespace());
    if let Some((_, rest)) = chain.split_once(' ') {
        command.arg("-cert_chain").arg(folder.write("chain", &read(folder.path(), rest, "crt")).unwrap());
    }
    std::fs::remove_file(folder.join("server.log")).ok();
    let server = Process::spawn(folder, "server", &command).unwrap();
    let port = || server.log().split_once("ACCEPT 127.0.0.1:")?.1.split_once('\n')?.0.parse().ok();
    wait_until("the server's port", || port().is_some());
    let port = port().unwrap();
    (server, port)
}

async fn fetch(url: &str, tls: Tls) -> Result<u16, HttpError> {
    let request = HttpRequest { tls: Some(Arc::new(tls)), ..get(url.into()) };
    Ok(Network::default().http(&request).await?.status)
}

#[tokio::test]
async fn a_server_is_trusted_if_and_only_if_curl_trusts_it() {
    const IP: &str = "127.0.0.1";
    const NAME: &str = "localhost";
    let folder = certificates();
    // The server's chain, ca.crt, the URL's host, and the words of the refusal.
    let cases = [
        ("self", "self", IP, ""),
        ("self", "ca self leaf", NAME, ""),
        ("rsa", "rsa", IP, ""),
        ("p521", "p521", IP, ""),
        ("ed25519", "ed25519", IP, ""),
        ("bare", "bare", NAME, ""),
        ("bare-ip", "bare-ip", IP, ""),
        ("v1", "v1", NAME, ""),
        ("leaf", "leaf", IP, ""),
        ("leaf-v1", "ca", NAME, ""),
        ("leaf-bare", "twin-ca ca", NAME, ""),
        ("leaf-ca ca", "ca", IP, ""),
        ("deep", "middle", IP, ""),
        ("deep-v1 middle", "ca", NAME, ""),
        ("by-v1", "v1", NAME, ""),
        ("by-p521", "p521", IP, ""),
        ("within fenced-here", "ca", NAME, ""),
        ("self", "ca", IP, "which is not in ca.crt"),
        ("self", "twin-self", IP, "is not signed by the known key"),
        ("leaf-v1", "twin-ca", NAME, "is not signed by the known key"),
        ("leaf-v1 ca", "self", NAME, "which is not in ca.crt"),
        ("deep-v1", "ca", NAME, "which is not in ca.crt"),
        ("bare", "bare", IP, "is not valid for name \"127.0.0.1\""),
        ("elsewhere", "elsewhere", NAME, "only for [\"DNS:elsewhere\"]"),
        ("ip-as-dns", "ip-as-dns", IP, "is not valid for name"),
        ("star", "star", NAME, "is not valid for name"),
        ("expired", "expired", IP, "expired at 2020-01-02"),
        ("early", "early", IP, "is not valid until 2090"),
        ("leaf-expired", "ca", IP, "expired at"),
        ("by-expired", "expired", IP, "expired at"),
        ("client-only", "client-only", IP, "lacks serverAuth"),
        ("odd", "odd", IP, "critical extension 1.2.3.4"),
        ("by-leaf leaf", "ca", IP, "may not issue"),
        ("by-leaf", "leaf", IP, "may not issue"),
        ("by-leaf-v1 leaf-v1", "ca", NAME, "may not issue"),
        ("too-deep lower middle", "ca", NAME, "may not issue"),
        ("by-sha1", "rsa", IP, "SHA-1"),
        ("beyond fenced", "ca", NAME, "name constraints"),
        ("beyond-bare fenced", "ca", NAME, "name constraints"),
    ];
    for (chain, trusted, host, refusal) in cases {
        let (_server, port) = openssl_server(&folder, chain, "");
        let ca = read(folder.path(), trusted, "crt").replace("-----BEGIN", "# ours\n\n-----BEGIN");
        let (ca, url) = (ca.replace('\n', "\r\n"), format!("https://{host}:{port}/"));
        let mut curl = Command::new("curl");
        curl.args(["-q", "-sS", "--noproxy", "*", "--ciphers", "DEFAULT:@SECLEVEL=2", &url, "--cacert"]);
        let theirs = output_of(curl.arg(folder.write("trusted", &ca).unwrap())).map(drop);
        let ours = fetch(&url, Tls { ca: Some(ca), identity: None }).await;
        let case = format!("{chain} under {trusted} as {host}: {ours:?}, and curl {theirs:?}");
        assert_eq!([theirs.is_ok(), ours.is_ok()], [refusal.is_empty(); 2], "{case}");
        assert!(ours.err().is_none_or(|error| error.to_string().contains(refusal)), "{case}");
    }
}

#[tokio::test]
async fn a_server_must_hold_the_key_of_its_certificate() {
    let folder = certificates();
    let serve = |key: &str, version: &'static SupportedProtocolVersion| {
        let provider = Arc::new(crate::host::http::tls::ring_provider());
        let key = PrivateKeyDer::from_pem_file(folder.join(key)).unwrap();
        let chain = vec![CertificateDer::from_pem_file(folder.join("v1.crt")).unwrap()];
        let identity = CertifiedKey::new(chain, provider.key_provider.load_private_key(key).unwrap());
        let config =
            ServerConfig::builder_with_provider(provider).with_protocol_versions(&[version]).unwrap();
        let config =
            config.with_no_client_auth().with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
        format!("https://localhost:{}", Server::start(OK, Some(Arc::new(config))).address.port())
    };
    let tls = Tls { ca: Some(read(folder.path(), "v1", "crt")), identity: None };
    for version in [&TLS12, &TLS13] {
        assert_eq!(fetch(&serve("v1.key", version), tls.clone()).await, Ok(200));
        assert_fails(fetch(&serve("self.key", version), tls.clone()).await, "BadSignature");
    }
}

#[tokio::test]
async fn a_client_certificate_is_shown_in_each_form() {
    let folder = certificates();
    folder.write("clients", &read(folder.path(), "ca rsa ed25519", "crt")).unwrap();
    let (_server, port) = openssl_server(&folder, "self", "-Verify 1 -verify_return_error -CAfile clients");
    let show = async |own: &str, key: &str| {
        let [chain, key] =
            [(own, "crt"), (key, "key")].map(|(name, ending)| read(folder.path(), name, ending));
        let identity = Some((chain.replace('\n', "\r\n"), Sensitive(key.trim().replace('\n', "\r\n"))));
        let tls = Tls { ca: Some(read(folder.path(), "self", "crt")), identity };
        fetch(&format!("https://127.0.0.1:{port}"), tls).await
    };
    for own in ["leaf", "leaf-v1", "rsa", "ed25519"] {
        assert_eq!(show(own, own).await, Ok(200), "{own}");
    }
    assert_fails(show("bare", "bare").await, "no reply");
    assert_fails(show("leaf", "bare").await, "tls.key is not the key of");
}
