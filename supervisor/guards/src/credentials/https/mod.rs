//! The relay for git's `https://` remotes. The session speaks plain HTTP to it; it makes the TLS
//! connection, and adds the owner's credential where that has been allowed.

pub(super) mod credential;
mod git_login;
mod remote;
pub(super) mod server;

use std::io::{self, BufReader};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use hyper::http::request::Parts;
use reqwest::blocking::Response;
use reqwest::header::{CONTENT_TYPE, HeaderMap, LOCATION};
use reqwest::{Method, StatusCode};
use zapbox_gate::{Asker, Covers, Holder, Lasts, lock};
use zapbox_sandbox::Process;
use zapbox_sandbox::files::Actor;
use zapbox_shim::https::PASS_HEADER;

use super::{CredentialGuard, OFFLINE, Use};
use crate::http::{self, Body};
use crate::pass;
use remote::Remote;
use server::{Server, streamed};

/// Git may work for long on a pack that it has begun to send.
pub(super) const LONGEST_SILENCE: Duration = Duration::from_secs(30 * 60);
/// For a client, who may be a stranger, to begin its request.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
const MOST_CONNECTIONS: usize = 64;
const PASSED_HEADERS: &[&str] = &[
    "accept",
    "content-encoding",
    "content-type",
    "git-protocol",
    "user-agent",
];

/// One git process's dealings with one repository, which take several requests.
pub(crate) struct GitConnection {
    caller: Process,
    remote: Remote,
    server: Server,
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
                let headers = passed_back(&response);
                server.pass_on(stream, response, &headers)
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
        let headers = http::only(&head.headers, |name| PASSED_HEADERS.contains(&name));
        let mut server = self.server_for(caller, &remote)?;
        let mut response = server.send(&head.method, &url, headers.clone(), streamed(body))?;
        // Git begins with a GET, which has no body, and so can be sent again.
        if response.status() == StatusCode::UNAUTHORIZED
            && remote.usage == Use::Fetch
            && server.credential.is_empty()
            && head.method == Method::GET
        {
            self.borrow_login(caller, &remote)?;
            server.credential = self.git_credential(&remote, &self.git_settings(&remote));
            self.remember(caller, &remote, &server);
            response = server.send(&head.method, &url, headers, None)?;
        }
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
    fn server_for(&self, caller: &Caller, remote: &Remote) -> Result<Server, String> {
        let is_same = |it: &&GitConnection| it.caller == caller.process && it.remote == *remote;
        if let Some(connection) = lock(&self.git_connections).iter().rfind(is_same) {
            return Ok(connection.server.clone());
        }
        let target = &remote.to.server;
        let route = match remote.usage {
            Use::Fetch => self.network.route(Some(&caller.actor), target)?,
            Use::Push => {
                self.borrow_login(caller, remote)?;
                self.network.route_approved(target)?
            }
        };
        let settings = self.git_settings(remote);
        let mut server = Server::new(target, route, settings.authorities.as_deref())?;
        if remote.usage == Use::Push {
            (self.gate.grants()).give(caller.process, Covers::Packing, Lasts::WithHolder);
            server.credential = self.git_credential(remote, &settings);
        }
        self.remember(caller, remote, &server);
        Ok(server)
    }

    fn borrow_login(&self, caller: &Caller, remote: &Remote) -> Result<(), String> {
        if self.network.is_offline() {
            return Err(OFFLINE.into());
        }
        let is_lent = self.may_lend(caller.process, remote.usage, &remote.to, caller);
        (is_lent.then_some(())).ok_or("zapbox: the owner's login was not lent".into())
    }

    fn remember(&self, caller: &Caller, remote: &Remote, server: &Server) {
        let mut connections = lock(&self.git_connections);
        connections.retain(|connection| connection.caller.is_alive());
        // Each holds a thread and a connection. One that is forgotten is only begun again.
        if connections.len() == MOST_CONNECTIONS {
            connections.remove(0);
        }
        connections.push(GitConnection {
            caller: caller.process,
            remote: remote.clone(),
            server: server.clone(),
        });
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
