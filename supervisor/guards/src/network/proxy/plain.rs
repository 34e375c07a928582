//! Carries one plain HTTP request and its response, both as they arrive.

use std::io::{self, BufRead, Read, Write};
use std::net::TcpStream;

use httparse::{EMPTY_HEADER, ParserConfig};

use super::headers;
use super::peer::Reader;
use super::relay::{self, Broken, copy};
use super::request::Plain;
use crate::http::{MOST_HEADERS, chunk, invalid, read_head};

/// The request's head has been sent.
pub fn exchange(client: Reader, server: Reader, plain: Plain) {
    let up = |client: &mut Reader, server: &TcpStream| send_body(client, server, plain);
    relay::both_ways(client, server, up, send_response);
}

fn send_body(client: &mut Reader, server: &TcpStream, plain: Plain) -> Result<(), Broken> {
    match plain.request.length {
        _ if plain.is_upgrade => return relay::to_end(client, server),
        Some(length) => copy(client, server, length)?,
        None => send_chunks(plain.request.with_body(&mut *client).1, server)?,
    }
    // A further request goes nowhere. Reading on shows us when the program hangs up.
    io::copy(client, &mut io::sink()).map_err(Broken::source)?;
    Ok(())
}

/// The chunks are framed afresh, so the next hop finds the same end as we do.
fn send_chunks(mut body: impl Read, mut server: &TcpStream) -> Result<(), Broken> {
    let mut buffer = [0; 8 << 10];
    loop {
        let count = body.read(&mut buffer).map_err(Broken::source)?;
        (server.write_all(&chunk(&buffer[..count]))).map_err(Broken::sink)?;
        if count == 0 {
            return Ok(());
        }
    }
}

fn send_response(server: &mut Reader, mut client: &TcpStream) -> Result<(), Broken> {
    loop {
        let (status, head) = read_response(server).unwrap_or_else(|cause| {
            let words = format!("zapbox: the server gave no HTTP response: {cause}");
            (0, failure(502, &words))
        });
        client.write_all(&head).map_err(Broken::sink)?;
        match status {
            0 => return Ok(()),
            100 | 102..200 => {}
            _ => return relay::to_end(server, client),
        }
    }
}

/// The status, and the head as the program gets it.
pub fn read_response(from: &mut impl BufRead) -> io::Result<(u16, Vec<u8>)> {
    let given = read_head(from)?;
    let mut slots = vec![EMPTY_HEADER; MOST_HEADERS];
    let mut parsed = httparse::Response::new(&mut slots);
    ParserConfig::default()
        .allow_spaces_after_header_name_in_responses(true)
        .allow_obsolete_multiline_headers_in_responses(true)
        .parse_response(&mut parsed, &given)
        .map_err(invalid)?;
    let (Some(version), Some(status @ 100..)) = (parsed.version, parsed.code) else {
        return Err(invalid("it has no status"));
    };
    let reason = parsed.reason.unwrap_or_default();
    let mut head = format!("HTTP/1.{version} {status} {reason}\r\n").into_bytes();
    head.extend(headers::end_to_end(parsed.headers, &[]));
    if status == 101 {
        headers::push(&mut head, "Connection", b"Upgrade");
        for protocol in headers::values(parsed.headers, "upgrade") {
            headers::push(&mut head, "Upgrade", protocol);
        }
    } else if status >= 200 {
        headers::push(&mut head, "Connection", b"close");
    }
    head.extend(b"\r\n");
    Ok((status, head))
}

/// Some programs show only the reason phrase and some only the body, so both have the words.
pub fn failure(status: u16, words: &str) -> Vec<u8> {
    let reason = words.replace(|c| !matches!(c, ' '..='~'), "?");
    // Git sends its login only once it has been asked for it.
    let challenge = match status {
        407 => "Proxy-Authenticate: Basic realm=\"zapbox\"\r\n",
        _ => "",
    };
    format!(
        "HTTP/1.1 {status} {reason}\r\n{challenge}Content-Type: text/plain; charset=utf-8\r\n\
         Content-Length: {}\r\nConnection: close\r\n\r\n{words}\n",
        words.len() + 1
    )
    .into_bytes()
}
