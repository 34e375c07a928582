//! The relay for git's `https://` remotes. The session speaks plain HTTP to it; it makes the TLS
//! connection, and adds the owner's credential where that has been allowed.

pub(super) mod credential;
mod git_login;
mod remote;
pub(super) mod server;

use std::io::{self, BufReader, Read};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use hyper::http::request::Parts;
use reqwest::blocking::{self, Response};
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, LOCATION};
use reqwest::{Method, StatusCode};
use zapbox_gate::{ApprovedPush, Asker, Covers, Holder, Lasts, lock};
use zapbox_git::outgoing::refusing_thin_packs;
use zapbox_sandbox::Process;
use zapbox_sandbox::files::Actor;
use zapbox_shim::https::PASS_HEADER;

use super::{CredentialGuard, OFFLINE, Use};
use crate::http::{self, Body};
use crate::network::FollowUp;
use crate::pass;
use remote::Remote;
use server::{Server, streamed};

/// Git may work for long on a pack that it has begun to send.
pub(super) const LONGEST_SILENCE: Duration = Duration::from_secs(30 * 60);
/// For a client, who may be a stranger, to begin its request.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
const MOST_CONNECTIONS: usize = 64;
const NOT_LENT: &str = "zapbox: the owner's login was not lent";
const PASSED_HEADERS: &[&str] = &[
    "accept",
    "content-encoding",
    "content-type",
    "git-protocol",
    "user-agent",
];

/// One git process's dealings with one repository, which take several requests.
#[derive(Clone)]
pub(crate) struct GitConnection {
    caller: Process,
    remote: Remote,
    server: Server,
    /// For a fetch: whether the question about the host has covered the login.
    is_login_approved: bool,
    /// There is one for every push.
    push: Option<Arc<ApprovedPush>>,
}

/// Git, waiting for the answer to a request.
struct Caller {
    actor: Actor,
    process: Process,
}

impl Asker for Caller {
    fn is_waiting(&self) -> bool {
        self.process.is_alive()
    }

    fn tell(&self, line: &str) {
        self.actor.tell(line);
    }
}

impl CredentialGuard {
    /// Serves one connection to the relay. One that the session did not make gets no answer.
    /// `unheard` is dropped once the client has shown that it is the session's, and has a request.
    pub(crate) fn relay_git(&self, stream: TcpStream, unheard: Arc<TcpStream>) -> io::Result<()> {
        let stranger = io::ErrorKind::PermissionDenied;
        let seen = self.network.who_connected(stream.peer_addr()?)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(HEAD_TIMEOUT))?;
        stream.set_write_timeout(Some(LONGEST_SILENCE))?;
        let mut from = BufReader::new(stream.try_clone()?);
        let (head, body) = http::read_request(&mut from)?.with_body(from);
        let actor = (seen.or_else(|| self.bearer_of_pass(&head))).ok_or(stranger)?;
        let process = actor.lineage().first().ok_or(stranger)?.process;
        drop(unheard);
        stream.set_read_timeout(Some(LONGEST_SILENCE))?;
        match self.forward_git(&Caller { actor, process }, &head, body) {
            Ok((server, response)) => {
                let (status, headers) = (response.status(), passed_back(&response));
                match head.uri.query() == Some("service=git-receive-pack") {
                    true => {
                        server.pass_on_body(stream, status, &headers, refusing_thin_packs(response))
                    }
                    false => server.pass_on(stream, response, &headers),
                }
            }
            Err(words) => server::refuse(stream, "text/plain", &format!("{words}\n")),
        }
    }

    fn bearer_of_pass(&self, head: &Parts) -> Option<Actor> {
        // A git that a helper started may show that helper's pass before its own.
        let shown = head.headers.get_all(PASS_HEADER).iter().next_back()?;
        let covers = Covers::Pass(pass::hash(shown.as_bytes()));
        match self.gate.grants().holder_of(&covers)? {
            Holder::Process(git) if git.is_alive() => Some(Actor::of(git, self.scratch.monitor)),
            _ => None,
        }
    }

    fn forward_git(
        &self,
        caller: &Caller,
        head: &Parts,
        body: Body<impl io::BufRead + Send + 'static>,
    ) -> Result<(Server, Response), String> {
        let (remote, url) = Remote::parse(&head.method, &head.uri.to_string())
            .ok_or("zapbox: only the requests of git's smart HTTP protocol are relayed")?;
        let mut headers = http::only(&head.headers, |name| PASSED_HEADERS.contains(&name));
        let mut connection = self.connection_for(caller, &remote)?;
        let body = match &connection.push {
            None => streamed(body),
            Some(_) if head.method == Method::GET => None,
            Some(push) => {
                // The server has to read the bytes as they were checked.
                headers.remove(CONTENT_ENCODING);
                let mut body = BufReader::new(body);
                let request = self.check_push(push, &mut body, caller);
                let (file, length) = request.ok_or("zapbox: the push was not sent")?;
                // Closing a connection with the body's end unread would reset it.
                let _ = body.read(&mut [0]);
                Some(blocking::Body::sized(file, length))
            }
        };
        let mut response = (connection.server).send(&head.method, &url, headers.clone(), body)?;
        // Git begins with a GET, which has no body, and so can be sent again.
        if response.status() == StatusCode::UNAUTHORIZED
            && remote.usage == Use::Fetch
            && connection.server.credential.is_empty()
            && head.method == Method::GET
        {
            if !self.may_fetch(
                caller.process,
                &remote.to,
                connection.is_login_approved,
                caller,
            ) {
                return Err(NOT_LENT.into());
            }
            connection.server.credential =
                self.git_credential(&remote, &self.git_settings(&remote));
            self.remember(&connection);
            response = connection.server.send(&head.method, &url, headers, None)?;
        }
        let server = connection.server;
        // Passed on, a 401 would make git ask for a password inside the session.
        let name = &server.name;
        match response.status() {
            StatusCode::UNAUTHORIZED if server.credential.is_empty() => Err(format!(
                "zapbox: {name} wants a login, and the owner's git has none that it can use without a prompt"
            )),
            StatusCode::UNAUTHORIZED => {
                Err(format!("zapbox: {name} did not accept the owner's login"))
            }
            _ => Ok((server, response)),
        }
    }

    /// A fetch begins with no credential, as any other connection. A push always asks.
    fn connection_for(&self, caller: &Caller, remote: &Remote) -> Result<GitConnection, String> {
        let is_same = |it: &&GitConnection| it.caller == caller.process && it.remote == *remote;
        if let Some(connection) = lock(&self.git_connections).iter().rfind(is_same) {
            return Ok(connection.clone());
        }
        let target = &remote.to.server;
        let (route, login, push) = match remote.usage {
            Use::Fetch => {
                let login = self.login_if_wanted(remote);
                let route =
                    (self.network).route_with(Some(&caller.actor), target, login.as_ref())?;
                (route, login, None)
            }
            Use::Push if self.network.is_offline() => return Err(OFFLINE.into()),
            Use::Push => {
                let push = self
                    .may_push(caller.process, &remote.to, caller)
                    .ok_or(NOT_LENT)?;
                (
                    self.network.route_approved(target)?,
                    None,
                    Some(Arc::new(push)),
                )
            }
        };
        let settings = self.git_settings(remote);
        let mut server = Server::new(target, route, settings.authorities.as_deref())?;
        if push.is_some() {
            (self.gate.grants()).give(caller.process, Covers::Packing, Lasts::WithHolder);
            server.credential = self.git_credential(remote, &settings);
        }
        let connection = GitConnection {
            caller: caller.process,
            remote: remote.clone(),
            server,
            is_login_approved: login.is_some_and(|it| it.is_approved.get()),
            push,
        };
        self.remember(&connection);
        Ok(connection)
    }

    /// Only the server can tell whether a repository is private, and the host is asked about before
    /// that. `None` if the owner has denied this login for good, which must not stop a public fetch.
    fn login_if_wanted(&self, remote: &Remote) -> Option<FollowUp> {
        let mut ruling = self.fetch(&remote.to);
        ruling.reason = format!(
            "If the server wants a login, a yes also lends the owner's to read {}.",
            remote.to.shown()
        );
        let is_approved = false.into();
        (self.gate.grants().denial_for(&ruling).is_none()).then_some(FollowUp {
            ruling,
            is_approved,
        })
    }

    fn remember(&self, connection: &GitConnection) {
        let mut connections = lock(&self.git_connections);
        connections.retain(|connection| connection.caller.is_alive());
        // Each holds a thread and a connection. One that is forgotten is only begun again.
        if connections.len() == MOST_CONNECTIONS {
            connections.remove(0);
        }
        connections.push(connection.clone());
    }
}

/// The headers of a response that git gets.
fn passed_back(response: &Response) -> HeaderMap {
    let mut headers = HeaderMap::new();
    let kind = response.headers().get(CONTENT_TYPE);
    headers.extend(kind.map(|kind| (CONTENT_TYPE, kind.clone())));
    // A redirect leads back to the relay, where its destination is judged like any other.
    let relayed = response.headers().get(LOCATION).and_then(|location| {
        let url = response.url().join(location.to_str().ok()?).ok()?;
        url.as_str().strip_prefix("https:/")?.parse().ok()
    });
    headers.extend(relayed.map(|location| (LOCATION, location)));
    headers
}
