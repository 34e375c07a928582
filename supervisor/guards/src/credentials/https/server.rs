//! The TLS connection that the supervisor makes for a relay, and the answer that it passes back.

use std::error::Error;
use std::io::{self, BufRead, Read, Write};
use std::path::Path;
use std::time::Duration;
use std::{fs, iter};

use reqwest::blocking::{self, Client, Response};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Certificate, Method, Proxy, StatusCode, Url, redirect};

use super::credential::Credential;
use crate::http::{self, Body};
use crate::network::{Route, Target, UpstreamKind};

pub const HTTPS: u16 = 443;
const LONGEST_CONNECT: Duration = Duration::from_secs(30);
/// Of an error's text, which is searched for the credential before it is passed on.
const LONGEST_ERROR: u64 = 64 << 10;
const WITHHELD: &str =
    "zapbox: the server's answer is withheld, because it may quote the credential\n";

/// A client that reaches one server, and what it logs in with.
#[derive(Clone)]
pub struct Server {
    /// As in a URL.
    pub name: String,
    pub credential: Credential,
    client: Client,
}

/// `None` if the path would not be sent as it is written, and so as it is judged.
pub fn url(server: &Target, target: &str) -> Option<Url> {
    let url = Url::parse(&format!("https://{}{target}", server.authority(HTTPS))).ok()?;
    let path = target.split('?').next()?;
    (url.path() == path && url.fragment().is_none()).then_some(url)
}

impl Server {
    /// It is reached by `route` only. `authorities` are trusted besides the system's.
    pub fn new(
        target: &Target,
        route: Route,
        authorities: Option<&Path>,
    ) -> Result<Server, String> {
        let name = target.authority(HTTPS);
        crate::network::prepare_tls();
        let mut builder = Client::builder()
            // The session's client may follow one, and its new request is judged anew.
            .redirect(redirect::Policy::none())
            .no_proxy()
            .https_only(true)
            .connect_timeout(LONGEST_CONNECT)
            .timeout(None);
        if let Some(file) = authorities {
            let unreadable = |cause: &dyn Error| {
                format!("zapbox: cannot read the certificates in {file:?}: {cause}")
            };
            let text = fs::read(file).map_err(|cause| unreadable(&cause))?;
            let bundle = Certificate::from_pem_bundle(&text).map_err(|cause| unreadable(&cause))?;
            builder = builder.tls_certs_merge(bundle);
        }
        let builder = match route {
            Route::Direct(addresses) => {
                builder.resolve_to_addrs(&target.host.to_string(), &addresses)
            }
            Route::Upstream(upstream) => {
                let scheme = match upstream.kind {
                    UpstreamKind::Http => "http",
                    UpstreamKind::Socks5 => "socks5h",
                };
                let proxy = Proxy::all(format!("{scheme}://{}", upstream.address))
                    .map_err(|cause| failed(&name, cause))?;
                builder.proxy(match &upstream.login {
                    Some((user, password)) => proxy.basic_auth(user, password),
                    None => proxy,
                })
            }
        };
        let client = builder.build().map_err(|cause| failed(&name, cause))?;
        Ok(Server {
            name,
            credential: Credential::default(),
            client,
        })
    }

    pub fn send(
        &self,
        method: &Method,
        url: &Url,
        headers: HeaderMap,
        body: Option<blocking::Body>,
    ) -> Result<Response, String> {
        let mut request = blocking::Request::new(method.clone(), url.clone());
        *request.body_mut() = body;
        *request.headers_mut() = headers;
        (request.headers_mut()).extend(self.credential.headers.clone());
        (self.client.execute(request)).map_err(|cause| failed(&self.name, cause))
    }

    /// Passes a response on with `headers`. Some servers quote a request's headers when they refuse it.
    pub fn pass_on(
        &self,
        to: impl Write,
        response: Response,
        headers: &HeaderMap,
    ) -> io::Result<()> {
        self.pass_on_body(to, response.status(), headers, response)
    }

    /// As [`Server::pass_on`], for a response whose body has been changed.
    pub fn pass_on_body(
        &self,
        to: impl Write,
        status: StatusCode,
        headers: &HeaderMap,
        body: impl Read,
    ) -> io::Result<()> {
        let headers = (headers.iter())
            .filter(|(_, value)| !self.credential.is_in(value.as_bytes()))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        if status.is_success() {
            return answer(to, status, &headers, body);
        }
        let mut text = Vec::new();
        body.take(LONGEST_ERROR).read_to_end(&mut text)?;
        if text.len() as u64 == LONGEST_ERROR || self.credential.is_in(&text) {
            text = WITHHELD.into();
        }
        answer(to, status, &headers, &text[..])
    }
}

pub fn streamed(body: Body<impl BufRead + Send + 'static>) -> Option<blocking::Body> {
    match body.length {
        Some(0) => None,
        Some(length) => Some(blocking::Body::sized(body, length)),
        None => Some(blocking::Body::new(body)),
    }
}

/// An answer of the relay's own.
pub fn refuse(to: impl Write, kind: &'static str, text: &str) -> io::Result<()> {
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(kind))]);
    answer(to, StatusCode::FORBIDDEN, &headers, text.as_bytes())
}

/// Passes `body` on as it comes. In chunks, so that the client notices one that is cut short.
fn answer(
    mut to: impl Write,
    status: StatusCode,
    headers: &HeaderMap,
    body: impl Read,
) -> io::Result<()> {
    let mut head = format!("HTTP/1.1 {status}\r\nconnection: close\r\n").into_bytes();
    for (name, value) in headers {
        head.extend([name.as_ref(), &b": "[..], value.as_bytes(), b"\r\n"].concat());
    }
    head.extend(b"transfer-encoding: chunked\r\n\r\n");
    to.write_all(&head)?;
    zapbox_shim::lend::relay(body, |bytes| to.write_all(&http::chunk(bytes)))?;
    to.write_all(&http::chunk(&[]))
}

fn failed(server: &str, error: reqwest::Error) -> String {
    let error: &dyn Error = &error.without_url();
    let cause = iter::successors(Some(error), |error| (*error).source()).last();
    format!("zapbox: cannot reach {server}: {}", cause.unwrap_or(error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_that_would_change_on_its_way_is_refused() {
        let server = Target::parse("Git.Example.:443", None).unwrap();
        assert_eq!(
            url(&server, "/a/b?c=d").unwrap().as_str(),
            "https://git.example/a/b?c=d"
        );
        for target in [
            "/a/../b",
            "/a/%2e%2E/b",
            "/a\\b",
            "/a#b",
            "@other.example/",
            ".other.example/",
            "",
        ] {
            assert_eq!(url(&server, target), None, "{target}");
        }
    }
}
