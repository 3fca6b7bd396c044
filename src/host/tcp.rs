//! Plain TCP: connect, say something, hear the reply.

use std::io::ErrorKind;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{MAX_REPLY, NetError, TcpRequest};

/// A peer that has said something and then nothing for this long is told that no more will be sent. One that
/// was waiting for another command then closes the connection, and one that was only slow goes on.
const PAUSE: Duration = Duration::from_millis(250);
/// A peer that even then neither speaks nor closes for this long has finished.
const SILENCE: Duration = Duration::from_secs(2);

pub async fn exchange(request: &TcpRequest) -> Result<String, NetError> {
    let place = endpoint(&request.address, request.port);
    let failed = |action: &str, error: std::io::Error| NetError(format!("cannot {action} {place}: {error}"));
    let connecting = TcpStream::connect((request.address.as_str(), request.port));
    let mut stream = connecting.await.map_err(|error| failed("connect to", error))?;
    if let Some(text) = &request.send {
        stream.write_all(text.as_bytes()).await.map_err(|error| failed("send to", error))?;
    }
    if !request.read_reply {
        return Ok(String::new());
    }
    let (mut reply, mut is_half_closed) = (Vec::new(), false);
    loop {
        let has_spoken = !reply.is_empty();
        let patience = if is_half_closed { SILENCE } else { PAUSE };
        reply.reserve(8192);
        let reading = stream.read_buf(&mut reply);
        match if has_spoken { timeout(patience, reading).await.ok() } else { Some(reading.await) } {
            None if !is_half_closed => {
                stream.shutdown().await.ok();
                is_half_closed = true;
            }
            None | Some(Ok(0)) => break,
            // A server that closes without reading all that it was sent resets the connection.
            Some(Err(error))
                if has_spoken && request.send.is_some() && error.kind() == ErrorKind::ConnectionReset =>
            {
                break;
            }
            Some(Err(error)) => return Err(failed("read from", error)),
            Some(Ok(_)) if reply.len() > MAX_REPLY => return Err(too_long(&place)),
            Some(Ok(_)) => {}
        }
    }
    Ok(encoding_rs::UTF_8.decode(&reply).0.into_owned())
}

pub fn too_long(place: &str) -> NetError {
    NetError(format!("the reply of {place} is longer than {} MiB", MAX_REPLY >> 20))
}

pub fn endpoint(address: &str, port: u16) -> String {
    if address.contains(':') { format!("[{address}]:{port}") } else { format!("{address}:{port}") }
}
