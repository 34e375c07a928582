//! Carries one plain HTTP request and its response, both as they arrive.

use std::io::{self, BufRead, Read, Write};
use std::net::TcpStream;

use httparse::{EMPTY_HEADER, ParserConfig};

use super::headers;
use super::peer::{MOST_HEADERS, Reader, invalid, read_head};
use super::relay::{self, Broken, copy};
use super::request::{Body, number};

const LONGEST_CHUNK_LINE: u64 = 4096;

/// The request's head has been sent.
pub fn exchange(client: Reader, server: Reader, body: Body) {
    relay::both_ways(
        client,
        server,
        |client, server| send_body(client, server, body),
        send_response,
    );
}

fn send_body(client: &mut Reader, server: &TcpStream, body: Body) -> Result<(), Broken> {
    match body {
        Body::Upgrade => return relay::to_end(client, server),
        Body::Length(length) => copy(client, server, length)?,
        Body::Chunked => send_chunks(client, server)?,
    }
    // A further request goes nowhere. Reading on shows us when the program hangs up.
    io::copy(client, &mut io::sink()).map_err(Broken::source)?;
    Ok(())
}

/// Extensions and trailers are dropped, so the next hop finds the same end as we do.
fn send_chunks(client: &mut Reader, mut server: &TcpStream) -> Result<(), Broken> {
    loop {
        let size = chunk_size(client).map_err(Broken::source)?;
        if size == 0 {
            read_head(client).map_err(Broken::source)?;
            return server.write_all(b"0\r\n\r\n").map_err(Broken::sink);
        }
        let line = format!("{size:x}\r\n");
        server.write_all(line.as_bytes()).map_err(Broken::sink)?;
        copy(client, server, size)?;
        let mut end = [0; 2];
        client.read_exact(&mut end).map_err(Broken::source)?;
        if end != *b"\r\n" {
            return Err(Broken::Source);
        }
        server.write_all(&end).map_err(Broken::sink)?;
    }
}

pub fn chunk_size(from: &mut impl BufRead) -> io::Result<u64> {
    let mut line = Vec::new();
    from.take(LONGEST_CHUNK_LINE).read_until(b'\n', &mut line)?;
    let line = line
        .strip_suffix(b"\r\n")
        .ok_or_else(|| invalid("a chunk has no size"))?;
    let digits = line.split(|byte| *byte == b';').next().unwrap_or_default();
    number(digits.trim_ascii_end(), 16)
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
