//! Replies that are partial or oddly encoded.

use std::net::TcpStream;
use std::time::Duration;

use flate2::Compression;
use flate2::read::{GzEncoder, ZlibEncoder};

use super::*;

const SICK: &str = "db: DOWN (é)";

/// Serves one connection, which then closes.
fn once(talk: impl FnOnce(&mut TcpStream) -> std::io::Result<()> + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || talk(&mut listener.accept()?.0));
    address
}

async fn body_of(head: &str, body: &[u8]) -> Result<String, HttpError> {
    let reply = [format!("HTTP/1.1 {head}\r\n\r\n").as_bytes(), body].concat();
    let address = once(move |stream| {
        BufReader::new(&*stream).lines().find(|line| line.as_ref().is_ok_and(String::is_empty));
        stream.write_all(&reply)
    });
    Ok(Network::default().http(&get(format!("http://{address}"))).await?.body)
}

fn all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    all(GzEncoder::new(bytes, Compression::fast()))
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[tokio::test]
async fn an_encoded_reply_is_read_as_its_text() {
    let (plain, packed) = (SICK.as_bytes(), gzip(SICK.as_bytes()));
    let chunked = [format!("{:x}\r\n", packed.len()).as_bytes(), &packed, b"\r\n0\r\n\r\n"].concat();
    for (header, body) in [
        ("Content-Encoding: GZIP", packed.clone()),
        ("Content-Encoding: gzip", [gzip(&plain[..4]), gzip(&plain[4..])].concat()),
        ("Content-Encoding: gzip, gzip", gzip(&packed)),
        ("Content-Encoding: deflate", all(ZlibEncoder::new(plain, Compression::fast()))),
        ("Content-Encoding: identity", plain.into()),
        ("Transfer-Encoding: gzip, chunked", chunked),
        ("Content-Type: text/plain", format!("\u{feff}{SICK}").into()),
        ("Content-Type: text/plain", utf16(&format!("\u{feff}{SICK}"))),
        ("Content-Type: text/plain; charset=\"UTF-16LE\"", utf16(SICK)),
        ("Content-Type: text/plain;charset=ISO-8859-1", b"db: DOWN (\xe9)".into()),
    ] {
        assert_eq!(body_of(&format!("200 OK\r\n{header}"), &body).await.as_deref(), Ok(SICK), "{header}");
    }
    assert!(body_of("200 OK\r\nContent-Type: image/png", b"\x89PNG\0\0").await.is_ok());
}

#[tokio::test]
async fn a_partial_or_unreadable_reply_is_an_error() {
    let packed = gzip(SICK.as_bytes());
    let deflated = all(ZlibEncoder::new(SICK.as_bytes(), Compression::fast()));
    for (head, body, words) in [
        ("200 OK\r\nContent-Length: 20", b"db: ".to_vec(), "end of file"),
        ("200 OK\r\nTransfer-Encoding: chunked", b"4\r\ndb: \r\n".into(), "EOF"),
        ("206 Partial Content\r\nContent-Length: 4", b"db: ".into(), "only a part"),
        ("200 OK\r\nContent-Type: application/json", br#"{"db": "#.into(), "middle of its JSON"),
        (
            "200 OK\r\nContent-Type: application/json\r\nContent-Length: 6",
            br#"{"db": "DOWN"}"#.into(),
            "middle",
        ),
        ("200 OK\r\nContent-Encoding: gzip", packed[..packed.len() - 12].into(), "cannot be unpacked"),
        ("200 OK\r\nContent-Encoding: deflate", deflated[..6].into(), "cannot be unpacked"),
        ("200 OK\r\nContent-Encoding: gzip", gzip(&vec![b'x'; MAX_REPLY + 1]), "more than 4 MiB"),
        ("200 OK\r\nContent-Encoding: br", packed, "packed with br"),
        ("200 OK\r\nContent-Type: text/plain", utf16(SICK), "is not text in UTF-8"),
        ("200 OK\r\nContent-Type: text/plain; charset=cp037", b"\xc4\xd6\xe6\xd5".into(), "is not text"),
    ] {
        assert_fails(body_of(head, &body).await, words);
    }
}

#[tokio::test]
async fn a_pause_does_not_end_a_tcp_reply() {
    let address = once(|stream| {
        stream.write_all(b"web: UP\n")?;
        std::thread::sleep(Duration::from_millis(600));
        stream.write_all(SICK.as_bytes())
    });
    let request =
        TcpRequest { address: "127.0.0.1".into(), port: address.port(), send: None, read_reply: true };
    assert_eq!(Network::default().tcp(&request).await, Ok(format!("web: UP\n{SICK}")));
}

/// The variables are set for a child, which is this test again.
#[tokio::test]
async fn a_proxy_in_the_environment_is_ignored() {
    if std::env::var_os("ROLLGATE_TEST_PROXIED").is_some() {
        let (plain, network) = (Server::start(OK, None), Network::default());
        assert_eq!(network.http(&get(format!("http://{}", plain.address))).await.unwrap().body, "ok");
        let closed = Address::any().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let tls = Some(Arc::new(Tls { ca: Some(issue(folder.path(), "ca", None).0), identity: None }));
        let request = HttpRequest { tls, ..get(format!("https://{}", closed.port(1))) };
        return assert_fails(network.http(&request).await, "Connection refused");
    }
    let proxy = Server::start("", None);
    let names =
        ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "ROLLGATE_TEST_PROXIED"];
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.arg("replies::a_proxy_in_the_environment_is_ignored").env_remove("NO_PROXY").env_remove("no_proxy");
    child.envs(names.map(|name| (name, format!("http://{}", proxy.address))));
    assert!(output_of(&mut child).unwrap().contains("1 passed"));
    assert!(proxy.connections().is_empty());
}
