//! An HTTP request to the proxy, read once and written out afresh.
//!
//! A connection carries one request. Its end is found here, so that nothing behind it reaches an
//! upstream proxy as a request that nobody judged.

use std::io::{self, BufRead};

use base64::prelude::{BASE64_STANDARD, Engine};
use httparse::Header;
use hyper::{Uri, Version};

use super::headers::{self, FRAMING, values};
use super::target::Target;
use crate::http::{self, Decoder, invalid};

pub struct ProxyRequest {
    pub target: Target,
    /// `None` for CONNECT.
    pub plain: Option<Plain>,
    /// Of its login to the proxy.
    pub password: Option<Vec<u8>>,
}

pub struct Plain {
    pub body: Body,
    pub decoder: Decoder,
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

impl ProxyRequest {
    pub fn read(from: &mut impl BufRead) -> io::Result<ProxyRequest> {
        let (head, decoder) = http::read_request(from)?;
        let given = Vec::from_iter(head.headers.iter().map(|(name, value)| Header {
            name: head.spelling(name.as_str()),
            value: value.as_bytes(),
        }));
        let method = head.method.as_str();
        let password = values(&given, "proxy-authorization").find_map(basic_password);
        if method.eq_ignore_ascii_case("CONNECT") {
            let target = Target::parse(&head.uri.to_string(), None)?;
            return Ok(ProxyRequest {
                target,
                plain: None,
                password,
            });
        }
        // An upstream proxy could answer it with the login that we add.
        if method.eq_ignore_ascii_case("TRACE") {
            return Err(invalid("TRACE is not passed on"));
        }
        let (target, path) = split_url(&head.uri)?;
        let (body, headers) = rewrite(&given, &target, decoder.length);
        let plain = Some(Plain {
            body,
            method: method.to_owned(),
            path,
            minor_version: (head.version != Version::HTTP_10).into(),
            headers,
            decoder,
        });
        Ok(ProxyRequest {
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

fn split_url(url: &Uri) -> io::Result<(Target, String)> {
    let scheme = url.scheme_str().unwrap_or_default().to_ascii_lowercase();
    let (Some(authority), "http" | "ws") = (url.authority(), &*scheme) else {
        return Err(invalid(
            "a proxy takes a whole http:// URL, or CONNECT for https:// and all else",
        ));
    };
    let query = url.query().map(|query| format!("?{query}"));
    let path = url.path().to_owned() + &query.unwrap_or_default();
    Ok((Target::parse(authority.as_str(), Some(80))?, path))
}

fn rewrite(given: &[Header], target: &Target, length: Option<u64>) -> (Body, Vec<u8>) {
    let mut lines = Vec::new();
    headers::push(&mut lines, "Host", target.authority().as_bytes());
    lines.extend(headers::end_to_end(
        given,
        &["host", FRAMING[0], FRAMING[1]],
    ));
    let mut push = |name, value: &[u8]| headers::push(&mut lines, name, value);
    match length {
        None => push("Transfer-Encoding", b"chunked"),
        Some(_) if values(given, "content-length").next().is_none() => {}
        Some(length) => push("Content-Length", length.to_string().as_bytes()),
    }
    let mut body = length.map_or(Body::Chunked, Body::Length);
    match values(given, "upgrade").next() {
        Some(protocol) if headers::connection_names(given, "upgrade") => {
            push("Connection", b"Upgrade");
            push("Upgrade", protocol);
            body = Body::Upgrade;
        }
        _ => push("Connection", b"close"),
    }
    (body, lines)
}
