//! The relay for git's `https://` remotes. The session speaks plain HTTP to it; it makes the TLS
//! connection, and adds the owner's credential where that has been allowed.

pub(super) mod credential;
mod git_login;
mod remote;
pub(super) mod response;
pub(super) mod server;
mod tools;

use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use reqwest::blocking::{self, Client, Response};
use reqwest::header::{CONTENT_TYPE, HeaderMap, LOCATION};
use reqwest::{Method, StatusCode, Url};
use zapbox_gate::{Asker, Covers, Holder, Lasts, lock};
use zapbox_sandbox::Process;
use zapbox_sandbox::files::Actor;
use zapbox_shim::https::PASS_HEADER;

use super::{CredentialGuard, Use};
use crate::http::{self, Body, Head};
use crate::pass;
use credential::Credential;
use remote::Remote;

/// Git may work for long on a pack that it has begun to send.
pub(super) const LONGEST_SILENCE: Duration = Duration::from_secs(30 * 60);
pub(super) const OFFLINE: &str = "zapbox: refused: this session has no network (--net off)";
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
    client: Client,
    credential: Credential,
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
    pub(crate) fn relay_git(
        &self,
        mut stream: TcpStream,
        unheard: Arc<TcpStream>,
    ) -> io::Result<()> {
        let stranger = io::ErrorKind::PermissionDenied;
        let (from, peers) = (stream.peer_addr()?, self.network.peers());
        let seen = peers
            .map(|peers| peers.who_connected(from).ok_or(stranger))
            .transpose()?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(HEAD_TIMEOUT))?;
        stream.set_write_timeout(Some(LONGEST_SILENCE))?;
        let mut from = BufReader::new(stream.try_clone()?);
        let (head, decoder) = http::read_request(&mut from)?;
        let actor = seen
            .or_else(|| self.bearer_of_pass(&head))
            .ok_or(stranger)?;
        let process = actor.lineage().first().ok_or(stranger)?.process;
        drop(unheard);
        stream.set_read_timeout(Some(LONGEST_SILENCE))?;
        match self.forward_git(&Caller { actor, process }, &head, decoder.reading(from)) {
            Ok((connection, response)) => pass_on(&mut stream, response, &connection.credential),
            Err(words) => response::refuse(&mut stream, "text/plain", &format!("{words}\n")),
        }
    }

    fn bearer_of_pass(&self, head: &Head) -> Option<Actor> {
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
        head: &Head,
        body: Body<impl io::BufRead + Send + 'static>,
    ) -> Result<(Arc<GitConnection>, Response), String> {
        let (remote, url) = Remote::parse(&head.method, &head.uri.to_string())
            .ok_or("zapbox: only the requests of git's smart HTTP protocol are relayed")?;
        let mut connection = self.connection(caller, &remote)?;
        let mut response = connection.send(head, &url, streamed(body))?;
        let is_unauthorized = |response: &Response| response.status() == StatusCode::UNAUTHORIZED;
        // Git begins with a GET, which has no body, and so can be sent again.
        if is_unauthorized(&response)
            && remote.usage == Use::Fetch
            && connection.credential.is_empty()
            && head.method == Method::GET
        {
            self.borrow_login(caller, &remote)?;
            connection = self.remember(GitConnection {
                credential: self.git_credential(&remote, &self.git_settings(&remote)),
                caller: caller.process,
                client: connection.client.clone(),
                remote: remote.clone(),
            });
            response = connection.send(head, &url, None)?;
        }
        // Passed on, a 401 would make git ask for a password inside the session.
        let server = &remote.server;
        match (is_unauthorized(&response), connection.credential.is_empty()) {
            (false, _) => Ok((connection, response)),
            (true, true) => Err(format!(
                "zapbox: {server} wants a login, and the owner's git has none that it can use without a prompt"
            )),
            (true, false) => Err(format!("zapbox: {server} did not accept the owner's login")),
        }
    }

    /// A fetch begins with no credential, as any other connection. A push always asks.
    fn connection(&self, caller: &Caller, remote: &Remote) -> Result<Arc<GitConnection>, String> {
        let is_same = |connection: &&Arc<GitConnection>| {
            connection.caller == caller.process && connection.remote == *remote
        };
        if let Some(connection) = lock(&self.git_connections).iter().rfind(is_same) {
            return Ok(Arc::clone(connection));
        }
        let server = &remote.server;
        let route = match remote.usage {
            Use::Fetch => self
                .network
                .route(Some(&caller.actor), &server.host, server.port)?,
            Use::Push => {
                self.borrow_login(caller, remote)?;
                self.network.route_approved(&server.host, server.port)?
            }
        };
        let settings = self.git_settings(remote);
        let client = server.client(route, settings.authorities.as_deref())?;
        if remote.usage == Use::Push {
            (self.gate.grants()).give(caller.process, Covers::Packing, Lasts::WithHolder);
        }
        Ok(self.remember(GitConnection {
            caller: caller.process,
            client,
            credential: match remote.usage {
                Use::Fetch => Credential::default(),
                Use::Push => self.git_credential(remote, &settings),
            },
            remote: remote.clone(),
        }))
    }

    fn borrow_login(&self, caller: &Caller, remote: &Remote) -> Result<(), String> {
        if self.network.is_offline() {
            return Err(OFFLINE.into());
        }
        let Remote {
            server,
            repository,
            usage,
            ..
        } = remote;
        let lent = self.may_lend(
            caller.process,
            *usage,
            &server.host,
            server.port,
            repository,
            caller,
        );
        lent.then_some(())
            .ok_or_else(|| "zapbox: the owner's login was not lent".into())
    }

    fn remember(&self, connection: GitConnection) -> Arc<GitConnection> {
        let connection = Arc::new(connection);
        let mut connections = lock(&self.git_connections);
        connections.retain(|connection| connection.caller.is_alive());
        // Each holds a thread and a connection. One that is forgotten is only begun again.
        if connections.len() == MOST_CONNECTIONS {
            connections.remove(0);
        }
        connections.push(Arc::clone(&connection));
        connection
    }
}

impl GitConnection {
    fn send(
        &self,
        head: &Head,
        url: &Url,
        body: Option<blocking::Body>,
    ) -> Result<Response, String> {
        let mut request = self
            .client
            .request(head.method.clone(), url.clone())
            .headers(head.only(PASSED_HEADERS));
        if let Some(body) = body {
            request = request.body(body);
        }
        self.remote.server.send(request, &self.credential)
    }
}

pub(super) fn streamed<R>(body: Body<R>) -> Option<blocking::Body>
where
    Body<R>: Read + Send + 'static,
{
    match body.decoder.length {
        Some(0) => None,
        Some(length) => Some(blocking::Body::sized(body, length)),
        None => Some(blocking::Body::new(body)),
    }
}

fn pass_on(to: &mut impl Write, response: Response, credential: &Credential) -> io::Result<()> {
    let kind = response.headers().get(CONTENT_TYPE).cloned();
    // A redirect leads back to the relay, where its destination is judged like any other.
    let relayed = || {
        let location = response.headers().get(LOCATION)?.to_str().ok()?;
        let url = response.url().join(location).ok()?;
        url.as_str().strip_prefix("https:/")?.parse().ok()
    };
    let headers = [(CONTENT_TYPE, kind), (LOCATION, relayed())].into_iter();
    let headers: HeaderMap = headers
        .filter_map(|(name, value)| Some((name, value?)))
        .collect();
    server::pass_on(to, response, &headers, credential)
}
