//! A relay's answer to the one request of a connection.

use std::io::{self, Read, Write};

use reqwest::StatusCode;
use reqwest::header::{HeaderMap, HeaderValue};

/// Passes `body` on as it comes. In chunks, so that the client notices one that is cut short.
pub(in crate::credentials) fn answer(
    to: &mut impl Write,
    status: StatusCode,
    headers: &HeaderMap,
    mut body: impl Read,
) -> io::Result<()> {
    let mut head = format!("HTTP/1.1 {status}\r\nconnection: close\r\n").into_bytes();
    for (name, value) in headers {
        head.extend([name.as_ref(), &b": "[..], value.as_bytes(), b"\r\n"].concat());
    }
    head.extend(b"transfer-encoding: chunked\r\n\r\n");
    to.write_all(&head)?;
    let mut buffer = vec![0; 64 << 10];
    loop {
        let count = body.read(&mut buffer)?;
        let size = format!("{count:x}\r\n");
        to.write_all(&[size.as_bytes(), &buffer[..count], b"\r\n"].concat())?;
        if count == 0 {
            return Ok(());
        }
    }
}

/// An answer of the relay's own.
pub(in crate::credentials) fn refuse(
    to: &mut impl Write,
    kind: &'static str,
    text: &str,
) -> io::Result<()> {
    let headers = HeaderMap::from_iter([(
        reqwest::header::CONTENT_TYPE,
        HeaderValue::from_static(kind),
    )]);
    answer(to, StatusCode::FORBIDDEN, &headers, text.as_bytes())
}
