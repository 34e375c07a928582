//! An HTTP request to the proxy, read once and written out afresh.
//!
//! A connection carries one request. Its end is found here, so that nothing behind it reaches an
//! upstream proxy as a request that nobody judged.

use std::io::{self, BufRead};

use base64::prelude::{BASE64_STANDARD, Engine};
use httparse::Header;
use hyper::Uri;

use super::headers::{self, FRAMING, values};
use crate::http::{self, Request, invalid};
use crate::network::Target;

pub struct ProxyRequest {
    pub target: Target,
    /// `None` for CONNECT.
    pub plain: Option<Plain>,
    /// Of its login to the proxy.
    pub password: Option<Vec<u8>>,
}

pub struct Plain {
    pub request: Request,
    /// Whether another protocol follows the headers, until the connection ends.
    pub is_upgrade: bool,
    headers: Vec<u8>,
}

impl ProxyRequest {
    pub fn read(from: &mut impl BufRead) -> io::Result<ProxyRequest> {
        let request = http::read_request(from)?;
        let head = &request.head;
        let given = Vec::from_iter(head.headers.iter().map(|(name, value)| Header {
            name: request.spelling(name.as_str()),
            value: value.as_bytes(),
        }));
        let password = values(&given, "proxy-authorization").find_map(basic_password);
        let (target, plain) = match &*head.method.as_str().to_ascii_uppercase() {
            "CONNECT" => (Target::parse(&head.uri.to_string(), None)?, None),
            // An upstream proxy could answer it with the login that we add.
            "TRACE" => return Err(invalid("TRACE is not passed on")),
            _ => {
                let target = target_of(&head.uri)?;
                let (is_upgrade, headers) = rewrite(&given, &target, request.length);
                (
                    target,
                    Some(Plain {
                        request,
                        is_upgrade,
                        headers,
                    }),
                )
            }
        };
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
        let head = &self.request.head;
        let query = head.uri.query().map(|query| format!("?{query}"));
        let path = head.uri.path().to_owned() + &query.unwrap_or_default();
        let line = format!("{} {origin}{path} {:?}\r\n", head.method, head.version);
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

fn target_of(url: &Uri) -> io::Result<Target> {
    let scheme = url.scheme_str().unwrap_or_default().to_ascii_lowercase();
    let (Some(authority), "http" | "ws") = (url.authority(), &*scheme) else {
        return Err(invalid(
            "a proxy takes a whole http:// URL, or CONNECT for https:// and all else",
        ));
    };
    Target::parse(authority.as_str(), Some(80))
}

/// Returns whether the request is an upgrade, and its headers for the next hop.
fn rewrite(given: &[Header], target: &Target, length: Option<u64>) -> (bool, Vec<u8>) {
    let mut lines = format!("Host: {}\r\n", target.authority(80)).into_bytes();
    let rewritten = ["host", FRAMING[0], FRAMING[1]];
    lines.extend(headers::end_to_end(given, &rewritten));
    let mut push = |name, value: &[u8]| headers::push(&mut lines, name, value);
    match length {
        None => push("Transfer-Encoding", b"chunked"),
        Some(_) if values(given, "content-length").next().is_none() => {}
        Some(length) => push("Content-Length", length.to_string().as_bytes()),
    }
    let mut protocols = values(given, "upgrade");
    let protocol = (protocols.next()).filter(|_| headers::connection_names(given, "upgrade"));
    match protocol {
        Some(protocol) => {
            push("Connection", b"Upgrade");
            push("Upgrade", protocol);
        }
        None => push("Connection", b"close"),
    }
    (protocol.is_some(), lines)
}
