//! An HTTP and SOCKS5 proxy that leads to one server, whatever it is asked. To TLS it is a plain relay.

use std::io::{BufRead, BufReader, Read, Result, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub struct MockProxy {
    pub socket: SocketAddr,
    greetings: Arc<Mutex<String>>,
}

impl MockProxy {
    pub fn to(server: SocketAddr) -> Self {
        let (listener, greetings) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::default());
        let (socket, shared) = (listener.local_addr().unwrap(), Arc::downgrade(&greetings));
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(greetings) = shared.upgrade() else { return };
                std::thread::spawn(move || serve(&client, server, greetings));
            }
        });
        Self { socket, greetings }
    }

    /// What clients have asked of it as a proxy, since the last call.
    pub fn take_greetings(&self) -> String {
        std::mem::take(&mut self.greetings.lock().unwrap())
    }
}

fn serve(mut client: &TcpStream, server: SocketAddr, greetings: Arc<Mutex<String>>) -> Result<()> {
    let (mut reader, mut greeting) = (BufReader::new(client), String::new());
    match reader.fill_buf()?.first() {
        Some(b'C') => {
            while reader.read_line(&mut greeting)? > "\r\n".len() {}
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        }
        Some(5) => greeting = greet_socks(&mut reader, client)?,
        _ => {}
    }
    greetings.lock().unwrap().push_str(&greeting);
    let upstream = TcpStream::connect(server)?;
    std::thread::scope(|scope| {
        scope.spawn(|| (std::io::copy(&mut &upstream, &mut client), client.shutdown(Shutdown::Both)));
        std::io::copy(&mut reader, &mut &upstream).ok();
        upstream.shutdown(Shutdown::Both)
    })
}

/// With a password, for an IPv4 address. Returns `SOCKS USER PASSWORD`.
fn greet_socks(reader: &mut impl Read, mut client: &TcpStream) -> Result<String> {
    let mut take = |count: usize| {
        let mut bytes = vec![0; count];
        reader.read_exact(&mut bytes).map(|()| bytes)
    };
    let methods = take(2)?[1];
    take(methods.into())?;
    client.write_all(&[5, 2])?;
    take(1)?;
    let mut greeting = "SOCKS".to_owned();
    for _ in 0..2 {
        let length = take(1)?[0];
        greeting += &format!(" {}", String::from_utf8_lossy(&take(length.into())?));
    }
    client.write_all(&[1, 0])?;
    take(10)?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    Ok(greeting)
}
