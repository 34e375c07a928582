//! The server that a request is for, and the TLS connection that the supervisor makes to it.

use std::error::Error;
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;
use std::{fmt, fs, iter};

use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::HeaderMap;
use reqwest::{Certificate, Proxy, Url, redirect};

use zapbox_base::Host;

use super::credential::Credential;
use super::response::answer;
use crate::network::{Route, UpstreamKind};

const HTTPS: u16 = 443;
const LONGEST_CONNECT: Duration = Duration::from_secs(30);
/// Of an error's text, which is searched for the credential before it is passed on.
const LONGEST_ERROR: u64 = 64 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::credentials) struct Server {
    pub host: Host,
    pub port: u16,
}

impl Server {
    /// Reads `host` or `host:port`.
    pub fn parse(authority: &str) -> Option<Server> {
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => (host, port.parse().ok()?),
            _ => (authority, HTTPS),
        };
        let host = Host::parse(host.as_bytes()).ok()?;
        Some(Server { host, port })
    }

    /// `None` if the path would not be sent as it is written, and so as it is judged.
    pub fn url(&self, target: &str) -> Option<Url> {
        let url = Url::parse(&format!("https://{self}{target}")).ok()?;
        let path = target.split('?').next()?;
        (url.path() == path && url.fragment().is_none()).then_some(url)
    }

    /// A client that reaches this server by `route` only, and trusts `authorities` besides the system's.
    pub fn client(&self, route: Route, authorities: Option<&Path>) -> Result<Client, String> {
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
            builder = builder.tls_certs_merge(
                Certificate::from_pem_bundle(&text).map_err(|cause| unreadable(&cause))?,
            );
        }
        let builder = match route {
            Route::Direct(addresses) => {
                builder.resolve_to_addrs(&self.host.to_string(), &addresses)
            }
            Route::Upstream(upstream) => {
                let scheme = match upstream.kind {
                    UpstreamKind::Http => "http",
                    UpstreamKind::Socks5 => "socks5h",
                };
                let proxy = Proxy::all(format!("{scheme}://{}", upstream.address))
                    .map_err(|cause| self.failed(cause))?;
                builder.proxy(match &upstream.login {
                    Some((user, password)) => proxy.basic_auth(user, password),
                    None => proxy,
                })
            }
        };
        builder.build().map_err(|cause| self.failed(cause))
    }

    pub fn send(
        &self,
        request: RequestBuilder,
        credential: &Credential,
    ) -> Result<Response, String> {
        let request = request.headers(credential.headers.clone());
        request.send().map_err(|cause| self.failed(cause))
    }

    fn failed(&self, error: reqwest::Error) -> String {
        let error: &dyn Error = &error.without_url();
        let cause = iter::successors(Some(error), |error| (*error).source()).last();
        format!("zapbox: cannot reach {self}: {}", cause.unwrap_or(error))
    }
}

/// As in a URL.
impl fmt::Display for Server {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.port {
            HTTPS => write!(out, "{}", self.host),
            port => write!(out, "{}:{port}", self.host),
        }
    }
}

/// Passes a response on with `headers`. Some servers quote a request's headers when they refuse it.
pub(in crate::credentials) fn pass_on(
    to: &mut impl Write,
    response: Response,
    headers: &HeaderMap,
    credential: &Credential,
) -> io::Result<()> {
    let status = response.status();
    let clean = headers
        .iter()
        .filter(|(_, value)| !credential.is_in(value.as_bytes()));
    let headers = clean
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    if status.is_success() {
        return answer(to, status, &headers, response);
    }
    let mut text = Vec::new();
    response.take(LONGEST_ERROR).read_to_end(&mut text)?;
    if text.len() as u64 == LONGEST_ERROR || credential.is_in(&text) {
        text = b"zapbox: the server's answer is withheld, because it may quote the credential\n"
            .to_vec();
    }
    answer(to, status, &headers, &text[..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_that_would_change_on_its_way_is_refused() {
        let server = Server::parse("Git.Example.:443").unwrap();
        assert_eq!(
            server.url("/a/b?c=d").unwrap().as_str(),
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
            assert_eq!(server.url(target), None, "{target}");
        }
    }
}
