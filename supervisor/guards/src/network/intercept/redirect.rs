//! Fetches a file from the host that a registry redirects to, so that this host needs no question.
//!
//! The session gets no connection to it. The request is the proxy's own, and has only the URL that
//! the registry gave and the range that the client wants.

use std::net::SocketAddr;
use std::sync::Arc;

use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HOST, HeaderValue, LOCATION, RANGE, USER_AGENT};
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, Uri};
use percent_encoding::percent_decode;
use tokio::task::spawn_blocking;
use zapbox_base::Host;

use super::exchange::{only_fetches, whole};
use super::server::{Server, Tls};
use super::{Admitted, Role};
use crate::network::reach::{self, Reach};
use crate::network::{NetworkGuard, Route, Target};

const MOST_REDIRECTS: usize = 3;
/// Enough for two offsets, and for little else.
const LONGEST_RANGE: usize = 32;

pub struct Download {
    guard: &'static NetworkGuard,
    method: Method,
    range: Option<HeaderValue>,
    /// All that the session wrote in its request, decoded and in lower case.
    written: String,
}

impl Download {
    /// `None` unless it is a registry's file. A query is how a redirect is usually told where to lead.
    pub fn of(admitted: &Admitted, head: &Parts, size: Option<u64>) -> Option<Download> {
        let is_file = admitted.role == Role::Registry && head.uri.query().is_none();
        let range = head.headers.get(RANGE);
        (is_file && only_fetches(head, size)).then(|| {
            let values = head.headers.values().map(HeaderValue::as_bytes);
            let written = Vec::from_iter(values.chain([head.uri.path().as_bytes()])).join(&b' ');
            Download {
                guard: admitted.guard,
                method: head.method.clone(),
                range: range.filter(|it| it.len() <= LONGEST_RANGE).cloned(),
                written: percent_decode(&written).decode_utf8_lossy().to_lowercase(),
            }
        })
    }

    /// The file, or else the registry's own reply, which the client then follows as any other.
    pub async fn follow(self, reply: Response<Incoming>) -> Response<Incoming> {
        let mut next = location(&reply);
        for _ in 0..MOST_REDIRECTS {
            let Some(url) = next else { break };
            let Some(found) = self.fetch(url).await else {
                break;
            };
            if !found.status().is_redirection() {
                return if is_page(&found) { reply } else { found };
            }
            next = location(&found);
        }
        reply
    }

    async fn fetch(&self, url: Uri) -> Option<Response<Incoming>> {
        let target = Target::parse(url.authority()?.as_str(), Some(443)).ok()?;
        let (guard, name) = (self.guard, target.host.to_string());
        // A host that the session has named is the session's choice, not the registry's.
        if url.scheme_str() != Some("https")
            || !matches!(target.host, Host::Name(_))
            || self.written.contains(&name)
            || guard.is_allowed(&target)
            || guard.is_denied(&target)
        {
            return None;
        }
        let mut request = Request::builder()
            .method(&self.method)
            .uri(url.path_and_query()?.as_str())
            .header(HOST, target.authority(443))
            .header(USER_AGENT, "zapbox");
        if let Some(range) = &self.range {
            request = request.header(RANGE, range);
        }
        let admitted = spawn_blocking(move || admit(guard, target)).await.ok()??;
        let protocols = Vec::new();
        let server = Server::unconnected(Arc::new(admitted), Some(Tls { name, protocols }));
        server.send(request.body(whole("")).ok()?).await.ok()?.ok()
    }
}

/// Only on the internet: a registry has no say about this machine or its network.
fn admit(guard: &'static NetworkGuard, target: Target) -> Option<Admitted> {
    let route = guard.route_approved(&target).ok()?;
    let is_inner = |address: &SocketAddr| reach::of(address.ip()) != Reach::Internet;
    if matches!(&route, Route::Direct(addresses) if addresses.iter().any(is_inner)) {
        return None;
    }
    guard.record_host(&target).ok()?;
    Some(Admitted {
        guard,
        actor: None,
        target,
        route,
        role: Role::Registry,
        is_proxied: false,
    })
}

fn location(reply: &Response<Incoming>) -> Option<Uri> {
    let url = reply.headers().get(LOCATION)?.to_str().ok()?;
    url.parse().ok().filter(|_| reply.status().is_redirection())
}

/// The links in an index are relative to where it really is, so the client has to know that.
fn is_page(reply: &Response<Incoming>) -> bool {
    let kind = reply.headers().get(CONTENT_TYPE);
    let kind = kind.and_then(|it| it.to_str().ok()).unwrap_or_default();
    reply.status().is_success() && (kind.contains("html") || kind.contains("simple"))
}
