//! The server's side of a WebSocket that carries JSON (RFC 6455).

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use sha1::{Digest, Sha1};
use zapbox_test_support::https::{Reply, Seen};

const TEXT: u8 = 0x81;
const CLOSE: u8 = 0x88;

/// `answer` gives the messages that follow each of the client's, or `None` to hang up.
pub fn accept(
    request: &Seen,
    mut answer: impl FnMut(Value) -> Option<Vec<Value>> + Send + 'static,
) -> Reply {
    let key =
        request.header("sec-websocket-key").to_owned() + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
    let talk = move |mut stream: UnixStream| {
        while let Ok(Some(replies)) = receive(&mut stream).map(&mut answer) {
            for text in replies.iter().map(Value::to_string) {
                let length = match u16::try_from(text.len()).unwrap() {
                    short @ ..126 => vec![short as u8],
                    long => [&[126], &long.to_be_bytes()[..]].concat(),
                };
                // The next read tells if the client has gone.
                let _ = stream.write_all(&[&[TEXT], &length[..], text.as_bytes()].concat());
            }
        }
    };
    Reply::upgrade(talk)
        .header("connection", "upgrade")
        .header("upgrade", "websocket")
        .header(
            "sec-websocket-accept",
            BASE64_STANDARD.encode(Sha1::digest(key)),
        )
}

fn receive(stream: &mut UnixStream) -> io::Result<Value> {
    let mut take = |length: usize| {
        let mut bytes = vec![0; length];
        stream.read_exact(&mut bytes).map(|()| bytes)
    };
    let number = |bytes: Vec<u8>| {
        bytes
            .into_iter()
            .fold(0, |all, it| all << 8 | usize::from(it))
    };
    loop {
        let head = take(2)?;
        let length = match head[1] & 0x7f {
            126 => number(take(2)?),
            127 => number(take(8)?),
            short => short.into(),
        };
        let (mask, masked) = (take(4)?, take(length)?);
        let text = Vec::from_iter(masked.iter().zip(mask.iter().cycle()).map(|(a, b)| a ^ b));
        match head[0] {
            TEXT => return Ok(serde_json::from_slice(&text)?),
            CLOSE => return Err(io::ErrorKind::ConnectionAborted.into()),
            _ => {}
        }
    }
}
