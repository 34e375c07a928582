//! An HTTP request to the proxy, read once and written out afresh.
//!
//! A connection carries one request. Its end is found here, so that nothing behind it reaches an
//! upstream proxy as a request that nobody judged.

use std::io::{self, BufRead};

use base64::prelude::{BASE64_STANDARD, Engine};
use httparse::{EMPTY_HEADER, Header};

use super::headers::{self, FRAMING, values};
use super::peer::{MOST_HEADERS, invalid, read_head};
use super::target::Target;

#[derive(Debug)]
pub struct Request {
    pub target: Target,
    /// `None` for CONNECT.
    pub plain: Option<Plain>,
    /// Of its login to the proxy.
    pub password: Option<Vec<u8>>,
}

#[derive(Debug)]
pub struct Plain {
    pub body: Body,
    method: String,
    path: String,
    minor_version: u8,
    headers: Vec<u8>,
}

/// What follows the headers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Body {
    Length(u64),
    Chunked,
    /// Another protocol, until the connection ends.
    Upgrade,
}

impl Request {
    pub fn read(from: &mut impl BufRead) -> io::Result<Request> {
        let head = read_head(from)?;
        let mut slots = vec![EMPTY_HEADER; MOST_HEADERS];
        let mut parsed = httparse::Request::new(&mut slots);
        let status = parsed.parse(&head).map_err(invalid)?;
        let (true, Some(method), Some(url), Some(minor_version)) = (
            status.is_complete(),
            parsed.method,
            parsed.path,
            parsed.version,
        ) else {
            return Err(invalid("the request is empty"));
        };
        let password = values(parsed.headers, "proxy-authorization").find_map(basic_password);
        if method.eq_ignore_ascii_case("CONNECT") {
            let target = Target::parse(url, None)?;
            return Ok(Request {
                target,
                plain: None,
                password,
            });
        }
        // An upstream proxy could answer it with the login that we add.
        if method.eq_ignore_ascii_case("TRACE") {
            return Err(invalid("TRACE is not passed on"));
        }
        let (target, path) = split_url(url)?;
        let (body, headers) = rewrite(parsed.headers, &target)?;
        let plain = Some(Plain {
            body,
            method: method.to_owned(),
            path,
            minor_version,
            headers,
        });
        Ok(Request {
            target,
            plain,
            password,
        })
    }
}

impl Plain {
    /// An upstream proxy needs an `origin` before the path, and may need its `login` header.
    pub fn head(&self, origin: &str, login: &str) -> Vec<u8> {
        let Plain { method, path, .. } = self;
        let line = format!("{method} {origin}{path} HTTP/1.{}\r\n", self.minor_version);
        [line.as_bytes(), &self.headers, login.as_bytes(), b"\r\n"].concat()
    }
}

fn basic_password(value: &[u8]) -> Option<Vec<u8>> {
    let (scheme, login) = str::from_utf8(value).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("basic").then_some(())?;
    let login = BASE64_STANDARD.decode(login.trim()).ok()?;
    let colon = login.iter().position(|byte| *byte == b':')?;
    Some(login[colon + 1..].to_vec())
}

fn split_url(url: &str) -> io::Result<(Target, String)> {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    if !matches!(&*scheme.to_ascii_lowercase(), "http" | "ws") {
        return Err(invalid(
            "a proxy takes a whole http:// URL, or CONNECT for https:// and all else",
        ));
    }
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let slash = if path.starts_with('/') { "" } else { "/" };
    Ok((
        Target::parse(authority, Some(80))?,
        format!("{slash}{path}"),
    ))
}

fn rewrite(given: &[Header], target: &Target) -> io::Result<(Body, Vec<u8>)> {
    let mut lines = Vec::new();
    headers::push(&mut lines, "Host", target.authority().as_bytes());
    lines.extend(headers::end_to_end(
        given,
        &["host", FRAMING[0], FRAMING[1]],
    ));
    let mut push = |name, value: &[u8]| headers::push(&mut lines, name, value);
    let [lengths, codings] = FRAMING.map(|name| values(given, name).collect::<Vec<_>>());
    let mut body = match (&lengths[..], &codings[..]) {
        ([], []) => Body::Length(0),
        ([digits], []) => {
            let length = number(digits, 10)?;
            push("Content-Length", length.to_string().as_bytes());
            Body::Length(length)
        }
        ([], [coding]) if coding.eq_ignore_ascii_case(b"chunked") => {
            push("Transfer-Encoding", b"chunked");
            Body::Chunked
        }
        _ => return Err(invalid("give one Content-Length, or a chunked body")),
    };
    match values(given, "upgrade").next() {
        Some(protocol) if headers::connection_names(given, "upgrade") => {
            push("Connection", b"Upgrade");
            push("Upgrade", protocol);
            body = Body::Upgrade;
        }
        _ => push("Connection", b"close"),
    }
    Ok((body, lines))
}

/// Only digits: no sign, no spaces.
pub fn number(digits: &[u8], radix: u32) -> io::Result<u64> {
    str::from_utf8(digits)
        .ok()
        .filter(|digits| !digits.starts_with('+'))
        .and_then(|digits| u64::from_str_radix(digits, radix).ok())
        .ok_or_else(|| invalid("the body's length is no number"))
}
