//! HTTP and TCP against servers on loopback that answer with fixed bytes.

mod like_curl;
mod replies;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::process::Command;
use std::sync::{Arc, Mutex};

use rollgate_lab::{Address, output_of, tool};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use crate::host::*;

const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

/// Answers every request with the same bytes, and keeps what each connection sent.
struct Server {
    address: SocketAddr,
    connections: Arc<Mutex<Vec<String>>>,
}

impl Server {
    fn start(reply: &str, tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), connections: Arc::default() };
        let (reply, connections) = (reply.to_owned(), server.connections.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (reply, connections, tls) = (reply.clone(), connections.clone(), tls.clone());
                let tls = tls.map(|config| ServerConnection::new(config).unwrap());
                std::thread::spawn(move || match tls {
                    Some(tls) => serve(StreamOwned::new(tls, stream), &reply, &connections),
                    None => serve(stream, &reply, &connections),
                });
            }
        });
        server
    }

    fn connections(&self) -> Vec<String> {
        self.connections.lock().unwrap().clone()
    }

    fn tcp(&self, read_reply: bool) -> TcpRequest {
        let (address, port) = (self.address.ip().to_string(), self.address.port());
        TcpRequest { address, port, send: Some("ruok\n\n".into()), read_reply }
    }
}

/// An empty line ends a request. An empty reply closes the connection.
fn serve(stream: impl Read + Write, reply: &str, connections: &Mutex<Vec<String>>) -> std::io::Result<()> {
    let number = {
        let mut connections = connections.lock().unwrap();
        connections.push(String::new());
        connections.len() - 1
    };
    let (mut stream, mut line) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut line)? > 0 {
        connections.lock().unwrap()[number] += &line;
        if std::mem::take(&mut line).trim().is_empty() {
            if reply.is_empty() {
                break;
            }
            stream.get_mut().write_all(reply.as_bytes())?;
        }
    }
    Ok(())
}

fn get(url: String) -> HttpRequest {
    HttpRequest { method: "GET".into(), url, headers: Vec::new(), body: None, authorization: None, tls: None }
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, impl ToString>, words: &str) {
    let message = result.map_err(|error| error.to_string()).unwrap_err();
    assert!(message.contains(words) && !message.contains("hush"), "{message}");
}

#[tokio::test]
async fn a_request_arrives_whole_and_a_redirect_is_not_followed() {
    let server =
        Server::start("HTTP/1.1 302 Found\r\nLocation: /next\r\nContent-Length: 5\r\n\r\nmoved", None);
    let request = HttpRequest {
        method: "PUT".into(),
        headers: vec![("X-Why".into(), "upgrade".into())],
        body: Some("the body\n".into()),
        authorization: Some(Sensitive("Bearer token".into())),
        ..get(format!("http://{}/drain?now", server.address))
    };
    assert_eq!(Network::default().http(&request).await, Ok(HttpReply { status: 302, body: "moved".into() }));
    rollgate_lab::wait_until("the body", || server.connections().concat().ends_with("\r\n\r\nthe body\n"));
    for part in ["PUT /drain?now HTTP/1.1", "x-why: upgrade", "authorization: Bearer token"] {
        assert!(server.connections()[0].contains(part), "{:?}", server.connections());
    }
}

#[tokio::test]
async fn reads_share_a_connection_and_each_write_has_its_own() {
    let (server, network) = (Server::start(OK, None), Network::default());
    for method in ["GET", "GET", "GET", "POST", "POST"] {
        let request = HttpRequest { method: method.into(), ..get(format!("http://{}", server.address)) };
        assert_eq!(network.http(&request).await.unwrap().body, "ok");
    }
    let requests: Vec<_> = server.connections().iter().map(|sent| sent.matches("HTTP/1.1").count()).collect();
    assert_eq!(requests, [3, 1, 1]);
}

#[tokio::test]
async fn an_error_gives_the_cause_and_no_credentials() {
    let (network, unused, rude) = (Network::default(), Address::any().unwrap(), Server::start("", None));
    let at = |server: SocketAddr| get(format!("http://user:hush@{server}/hush?token=hush"));
    let closed = at(unused.port(1));
    let broken_header = Some(Sensitive("Bearer hush\n".into()));
    for (request, words) in [
        (closed.clone(), "Connection refused"),
        (at(rude.address), "connection closed"),
        (get("http://user:hush@:bad".into()), "the URL is not valid"),
        (get(format!("ftp://user:hush@{}", unused.ip())), "must start with http"),
        (HttpRequest { method: "G T".into(), ..closed.clone() }, "is not an HTTP method"),
        (HttpRequest { authorization: broken_header, ..closed }, "the Authorization header has a newline"),
    ] {
        assert_fails(network.http(&request).await, words);
    }
    assert_eq!(rude.connections().len(), 1, "a request was sent twice");
}

#[tokio::test]
async fn a_reply_is_bounded() {
    let fetch = async |length: usize| {
        let reply = format!("HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n{}", "x".repeat(length));
        Network::default().http(&get(format!("http://{}", Server::start(&reply, None).address))).await
    };
    assert_eq!(fetch(MAX_REPLY).await.unwrap().body.len(), MAX_REPLY);
    assert_fails(fetch(MAX_REPLY + 1).await.map(drop), "longer than 4 MiB");
    let server = Server::start(&"x".repeat(MAX_REPLY + 1), None);
    assert_fails(Network::default().tcp(&server.tcp(true)).await.map(drop), "longer than 4 MiB");
}

#[tokio::test]
async fn tcp_reads_until_silence_or_the_end() {
    let (network, unused) = (Network::default(), Address::any().unwrap());
    let (stays, closes) = (Server::start("imok", None), Server::start("", None));
    assert_eq!(network.tcp(&stays.tcp(true)).await, Ok("imok".into()));
    assert_eq!(stays.connections(), ["ruok\n\n"]);
    assert_eq!(network.tcp(&stays.tcp(false)).await, Ok(String::new()));
    assert_eq!(network.tcp(&closes.tcp(true)).await, Ok(String::new()));
    let closed = TcpRequest { address: unused.ip().to_string(), port: 1, send: None, read_reply: false };
    assert_fails(network.tcp(&closed).await, ":1: Connection refused");
}

/// A certificate and its key, for 127.0.0.1. Without an issuer, it is an authority.
fn issue(folder: &std::path::Path, name: &str, issuer: Option<&str>) -> (String, Sensitive) {
    let mut arguments = format!(
        "req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
         -keyout {name}.key -out {name}.crt -addext "
    );
    arguments += &match issuer {
        Some(issuer) => format!("subjectAltName=IP:127.0.0.1 -CA {issuer}.crt -CAkey {issuer}.key"),
        None => "basicConstraints=critical,CA:TRUE".into(),
    };
    output_of(Command::new(tool("openssl").unwrap()).args(arguments.split(' ')).current_dir(folder)).unwrap();
    let read = |ending| std::fs::read_to_string(folder.join(name).with_extension(ending)).unwrap();
    (read("crt"), Sensitive(read("key")))
}

#[tokio::test]
async fn tls_checks_the_server_and_shows_a_client_certificate() {
    let folder = tempfile::tempdir().unwrap();
    let [ca, other_ca] = ["ca", "other"].map(|name| issue(folder.path(), name, None).0);
    let [own, client] = ["server", "client"].map(|name| issue(folder.path(), name, Some("ca")));
    let der = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(der(&ca)).unwrap();
    let provider = Arc::new(super::tls::ring_provider());
    let verifier =
        WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap();
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier)
        .with_single_cert(vec![der(&own.0)], PrivateKeyDer::from_pem_slice(own.1.0.as_bytes()).unwrap());
    let server = Server::start(OK, Some(Arc::new(config.unwrap())));

    let network = Network::default();
    let fetch = async |host: &str, ca: Option<&str>, identity: Option<&(String, Sensitive)>| {
        let tls = Some(Arc::new(Tls { ca: ca.map(String::from), identity: identity.cloned() }));
        network.http(&HttpRequest { tls, ..get(format!("https://{host}:{}", server.address.port())) }).await
    };
    assert_eq!(fetch("127.0.0.1", Some(&ca), Some(&client)).await.unwrap().body, "ok");
    assert_fails(fetch("127.0.0.1", Some(&ca), None).await, "no reply from https://127.0.0.1");
    assert_fails(fetch("localhost", Some(&ca), Some(&client)).await, "not valid for name");
    let untrusted = fetch("127.0.0.1", Some(&other_ca), Some(&client)).await;
    assert_fails(untrusted, "is issued by CN=ca, which is not in ca.crt");
    assert!(fetch("127.0.0.1", None, Some(&client)).await.is_err());
    assert_fails(fetch("127.0.0.1", Some("hush"), None).await, "ca.crt holds no PEM certificate");
    let no_key = (client.0.clone(), Sensitive("hush".into()));
    assert_fails(fetch("127.0.0.1", Some(&ca), Some(&no_key)).await, "tls.crt and tls.key");
    assert_eq!(server.connections().concat().matches("GET /").count(), 1);
}
