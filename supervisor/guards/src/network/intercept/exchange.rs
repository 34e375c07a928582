//! One request and its reply: judged, lent its key, sent on, and passed back.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use http_body_util::{BodyExt, Full};
use hyper::body::{Body as _, Bytes, Incoming};
use hyper::header::{CONTENT_TYPE, EXPECT, HOST, PROXY_AUTHORIZATION, UPGRADE};
use hyper::http::request::Parts;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode, Uri};

use super::redirect::Download;
use super::reply::Reply;
use super::{Body, Connection, Error, Role, model};
use crate::network::Target;
use crate::network::proxy::onward;

/// A reply of our own, with words for the program.
pub type Refusal = (StatusCode, String);

/// What a request is, for the host that it goes to.
pub enum Kind {
    Ordinary,
    /// Ordinary, as long as its body has at most so many bytes.
    Bounded(usize),
    /// The owner decides. The words say why, and follow the request's own description.
    Upload(&'static str),
}

/// A request that takes no data to the server but in its head has at most so many bytes there.
const LONGEST_PATH: usize = 2048;
const LONGEST_HEADERS: usize = 16 << 10;
const LEFTOVERS_TIMEOUT: Duration = Duration::from_secs(5);

impl Connection {
    /// An error ends the client's connection, as the server has ended ours.
    pub async fn exchange(
        self: Arc<Self>,
        mut request: Request<Incoming>,
    ) -> Result<Response<Body>, Error> {
        if !self.has_request.swap(true, SeqCst) {
            self.admitted.note_trust();
        }
        let upgrade = hyper::upgrade::on(&mut request);
        let (head, mut body) = request.map(boxed).into_parts();
        let awaits_leave = head.headers.contains_key(EXPECT);
        let (status, words) = match self.forward(head, &mut body, upgrade).await {
            Ok(reply) => return reply,
            Err(refusal) => refusal,
        };
        // A client that is cut off while it sends would miss the answer.
        let leftovers =
            async { while !awaits_leave && matches!(body.frame().await, Some(Ok(_))) {} };
        let _ = tokio::time::timeout(LEFTOVERS_TIMEOUT, leftovers).await;
        let response = Response::builder()
            .status(status)
            .header(CONTENT_TYPE, "text/plain; charset=utf-8");
        Ok(response.body(whole(words + "\n"))?)
    }

    async fn forward(
        self: &Arc<Self>,
        mut head: Parts,
        body: &mut Body,
        upgrade: OnUpgrade,
    ) -> Result<Result<Response<Body>, Error>, Refusal> {
        let admitted = &self.admitted;
        self.check_destination(&head)?;
        // libcurl offers HTTP/2 so without TLS, and no request after it could be read.
        if head.headers.get(UPGRADE).is_some_and(|it| it == "h2c") {
            for name in ["upgrade", "connection", "http2-settings"] {
                head.headers.remove(name);
            }
        }
        if admitted.role == Role::Model && model::makes_key(&head) {
            return Err(admitted.refuse_new_key(&head));
        }
        if let Some(login) = admitted
            .guard
            .setup
            .loans
            .renewed_at(&admitted.target, head.uri.path())
        {
            let content = collected(body, super::oauth::LARGEST_MESSAGE).await?;
            if let Some(grant) = self.grant_in(login, &head, &content)? {
                return self
                    .exchange_tokens(login, grant, head, content)
                    .await
                    .map(Ok);
            }
            *body = whole(content);
        }
        self.offer_keys(&head).await;
        let size = body.size_hint().exact();
        let kind = match admitted.role {
            Role::Model => admitted.kind_for_model(&head, size),
            Role::Registry => admitted.kind_for_registry(&head, size),
            Role::Borrower => admitted.kind_for_borrower(&head, size),
        };
        match kind {
            Kind::Ordinary => {}
            Kind::Bounded(most) if size.is_none_or(|it| it <= most as u64) => {
                *body = whole(collected(body, most).await?)
            }
            Kind::Bounded(_) => {
                self.ask_to_upload(&head, size, ", which is more than such a request needs")
                    .await?
            }
            Kind::Upload(why) => self.ask_to_upload(&head, size, why).await?,
        }

        let download = Download::of(admitted, &head, size);
        let mut loan = self.lend(&mut head);
        loan.echoes.extend(self.lend_to_registry(&mut head, size));
        let is_model_call = model::is_model_call(&head);
        let reply = Reply::to(self.clone(), &mut head, loan.echoes, upgrade)?;
        let response = self.send(head, std::mem::take(body)).await?;
        let response = match (response, download) {
            (Ok(reply), Some(download)) => Ok(download.follow(reply).await),
            (response, _) => response,
        };
        if let Some(response) = response.as_ref().ok().filter(|_| loan.is_login) {
            admitted.note_login_reply(response.status(), is_model_call);
        }
        Ok(match response {
            Ok(response) => Ok(reply.pass_back(response).await?),
            Err(cause) => Err(cause.into()),
        })
    }

    /// A front end that serves many sites picks one by this name, so it must be the one that was judged.
    fn check_destination(&self, head: &Parts) -> Result<(), Refusal> {
        let target = &self.admitted.target;
        let usual = if self.server.tls.is_some() { 443 } else { 80 };
        let hosts = head
            .headers
            .get_all(HOST)
            .iter()
            .map(|it| it.to_str().unwrap_or_default());
        let is_target = |name| {
            Target::parse(name, Some(usual))
                .is_ok_and(|it| target.rule().covers(&it.host, target.port))
        };
        let mut names = hosts.chain(head.uri.authority().map(|it| it.as_str()));
        // An upstream proxy could answer TRACE with its login, and a server with the key.
        match names.all(is_target) && ![Method::CONNECT, Method::TRACE].contains(&head.method) {
            true => Ok(()),
            false => Err((
                StatusCode::MISDIRECTED_REQUEST,
                format!("zapbox: this connection serves only requests for {target}"),
            )),
        }
    }

    async fn send(
        &self,
        mut head: Parts,
        body: Body,
    ) -> Result<hyper::Result<Response<Incoming>>, Refusal> {
        let admitted = &self.admitted;
        if admitted.is_proxied {
            head.headers.remove(PROXY_AUTHORIZATION);
            head.headers.remove("proxy-connection");
            match onward::forwarder(&admitted.route) {
                Some(upstream) => head.headers.extend(
                    onward::login(upstream)
                        .and_then(|it| Some((PROXY_AUTHORIZATION, it.parse().ok()?))),
                ),
                None => {
                    head.uri = head
                        .uri
                        .path_and_query()
                        .cloned()
                        .map_or(Uri::default(), Uri::from)
                }
            }
        }
        let sent = self.server.send(Request::from_parts(head, body)).await;
        sent.map_err(|cause| self.unreachable(&cause))
    }

    pub(super) fn unreachable(&self, cause: &dyn std::fmt::Display) -> Refusal {
        let words = format!("zapbox: cannot reach {}: {cause}", self.admitted.target);
        self.admitted.tell(&words);
        (StatusCode::BAD_GATEWAY, words)
    }
}

/// Whether the request only fetches: it has no body, and too little room in its head for a project.
pub fn only_fetches(head: &Parts, size: Option<u64>) -> bool {
    matches!(head.method, Method::GET | Method::HEAD | Method::OPTIONS)
        && size == Some(0)
        && has_small_head(head)
}

pub fn has_small_head(head: &Parts) -> bool {
    let headers = head.headers.iter();
    // Each of these would make it another request.
    let is_plain = |name: &str| name != "upgrade" && !name.contains("method");
    head.uri
        .path_and_query()
        .is_none_or(|it| it.as_str().len() <= LONGEST_PATH)
        && head.headers.keys().all(|name| is_plain(name.as_str()))
        && headers
            .map(|(name, value)| name.as_str().len() + value.len())
            .sum::<usize>()
            <= LONGEST_HEADERS
}

/// The path, unless a server could take it for another.
pub fn plain_path(head: &Parts) -> Option<&str> {
    let path = head.uri.path();
    let lower = path.to_ascii_lowercase();
    (!["..", "//", ";", "\\", "%2e", "%3f", "%23"]
        .iter()
        .any(|it| lower.contains(it)))
    .then_some(path)
}

pub fn whole(content: impl Into<Bytes>) -> Body {
    Full::new(content.into())
        .map_err(Error::from)
        .boxed_unsync()
}

pub fn boxed(body: Incoming) -> Body {
    body.map_err(Error::from).boxed_unsync()
}

pub async fn collected(body: &mut Body, most: usize) -> Result<Bytes, Refusal> {
    let mut content = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|cause| (StatusCode::BAD_REQUEST, format!("zapbox: {cause}")))?;
        content.extend_from_slice(&frame.into_data().unwrap_or_default());
        if content.len() > most {
            let words = format!("zapbox: such a message may have at most {most} bytes");
            return Err((StatusCode::PAYLOAD_TOO_LARGE, words));
        }
    }
    Ok(content.into())
}
