//! The relay for `gh`. Its `http_unix_socket` setting makes it speak plain HTTP to us, with a
//! placeholder where its token would be.

mod api;

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::sync::Mutex;

use hyper::http::request::Parts;
use reqwest::blocking::{self, Response};
use reqwest::header::{AUTHORIZATION, HOST};
use zapbox_base::Host;
use zapbox_gate::{Covers, Holder, Lasts, lock};
use zapbox_policy::RuleId;
use zapbox_sandbox::Process;

use super::https::LONGEST_SILENCE;
use super::https::credential::Credential;
use super::https::server::{self, HTTPS, Server, streamed};
use super::{CredentialGuard, OFFLINE, OUTSIDER, folder_of};
use crate::http::{self, Body};
use crate::network::Target;
use api::{Endpoint, Kind};

/// What the session's `gh` has for a token.
pub const GH_PLACEHOLDER: &str = "zapbox-lends-the-login";
/// The owner is shown a body whole, so it cannot be of any length. A file's upload is shown by its size.
const LONGEST_BODY: u64 = 1 << 20;
/// None that could change the method or the host, and none that asks for a compressed answer.
const PASSED_HEADERS: &[&str] = &[
    "accept",
    "content-type",
    "graphql-features",
    "if-modified-since",
    "if-none-match",
    "range",
    "time-zone",
    "user-agent",
    "x-github-api-version",
];
const DROPPED_HEADERS: &[&str] = &[
    "connection",
    "content-length",
    "keep-alive",
    "set-cookie",
    "transfer-encoding",
];

/// `gh`, waiting for the answer to a request.
struct Caller<'a> {
    process: Process,
    stream: &'a UnixStream,
}

impl CredentialGuard {
    pub(crate) fn relay_gh(&self, stream: UnixStream) -> io::Result<()> {
        stream.set_read_timeout(Some(LONGEST_SILENCE))?;
        stream.set_write_timeout(Some(LONGEST_SILENCE))?;
        let caller = Caller {
            process: zapbox_sandbox::peer_of(&stream)?,
            stream: &stream,
        };
        let mut from = BufReader::new(stream.try_clone()?);
        let (head, body) = http::read_request(&mut from)?.with_body(from);
        match self.forward_gh(&caller, &head, body) {
            Ok((server, response)) => {
                let headers =
                    http::only(response.headers(), |name| !DROPPED_HEADERS.contains(&name));
                server.pass_on(&stream, response, &headers)
            }
            Err(words) => {
                let text = serde_json::json!({ "message": words }).to_string();
                server::refuse(&stream, "application/json", &text)
            }
        }
    }

    fn forward_gh(
        &self,
        caller: &Caller,
        head: &Parts,
        body: Body<impl BufRead + Send + 'static>,
    ) -> Result<(Server, Response), String> {
        if !self.scratch.is_inside(caller.process) {
            return Err(format!("zapbox: refused: {OUTSIDER}"));
        }
        let addressed = head.headers.get(HOST).and_then(|host| {
            let target = Target::parse(host.to_str().ok()?, Some(HTTPS)).ok()?;
            Some((server::url(&target, &head.uri.to_string())?, target))
        });
        let (url, target) = addressed.ok_or("zapbox: the request has no plain host and path")?;
        let mut headers = http::only(&head.headers, |name| PASSED_HEADERS.contains(&name));
        let authorization = head.headers.get(AUTHORIZATION);
        let wants_login = authorization
            .is_some_and(|value| value.as_bytes().ends_with(GH_PLACEHOLDER.as_bytes()));
        let mut logins = self.gh_logins.iter().filter(|_| wants_login);
        let lent =
            logins.find_map(|login| Some((login, Endpoint::of(&login.0, &target, url.path())?)));

        let (route, credential, body) = match lent {
            Some(_) if self.network.is_offline() => return Err(OFFLINE.into()),
            Some((login, endpoint)) => {
                let body = self.admit_gh(caller, head, body, &endpoint, login, url.as_str())?;
                let route = self.network.route_approved(&target)?;
                (route, self.gh_token(&login.0)?, body)
            }
            // A download that the API has pointed to, or a token of the session's own.
            None => {
                let own = authorization.filter(|_| !wants_login);
                headers.extend(own.map(|own| (AUTHORIZATION, own.clone())));
                let route = self.network.route(None, &target)?;
                (route, Credential::default(), streamed(body))
            }
        };
        let mut server = Server::new(&target, route, None)?;
        server.credential = credential;
        let response = server.send(&head.method, &url, headers, body)?;
        Ok((server, response))
    }

    /// Asks as the request's kind demands, and returns the very body that was judged.
    fn admit_gh(
        &self,
        caller: &Caller,
        head: &Parts,
        body: Body<impl BufRead + Send + 'static>,
        endpoint: &Endpoint,
        (login, asking): &(Host, Mutex<()>),
        url: &str,
    ) -> Result<Option<blocking::Body>, String> {
        let line = format!("{} {url}", head.method);
        if let (Endpoint::Upload, Some(length)) = (endpoint, body.length) {
            let shown = format!("{line} (a file of {length} bytes)");
            self.ask_for_gh(caller, login, true, &line, shown.as_bytes())?;
            return Ok(streamed(body));
        }
        let mut bytes = Vec::new();
        let read = body.take(LONGEST_BODY + 1).read_to_end(&mut bytes);
        if !read.is_ok_and(|length| length as u64 <= LONGEST_BODY) {
            return Err(
                "zapbox: refused: the request's body is cut short, or longer than 1 MiB".into(),
            );
        }
        match endpoint.kind(head, &bytes) {
            Kind::Credentials => {
                self.record_refused_loan(&line, "it would make or reveal a credential");
                return Err("zapbox: refused: this request would make or reveal a credential. The owner can run it outside the session.".into());
            }
            Kind::Read => {
                let (_asking, grants) = (lock(asking), self.gate.grants());
                let covers = Covers::ApiReads(login.clone());
                if !grants.is_held([Holder::Session], &covers) {
                    self.ask_for_gh(caller, login, false, &line, line.as_bytes())?;
                    grants.give(Holder::Session, covers, Lasts::WithHolder);
                }
            }
            Kind::Write => {
                let space = if bytes.is_empty() { "" } else { " " };
                let shown = [line.as_bytes(), space.as_bytes(), &bytes].concat();
                self.ask_for_gh(caller, login, true, &line, &shown)?;
            }
        }
        Ok((!bytes.is_empty() || !head.method.is_safe()).then(|| bytes.into()))
    }

    /// The ledger keeps the request's `line`. The owner is shown `action`, which has its body too.
    fn ask_for_gh(
        &self,
        caller: &Caller,
        login: &Host,
        writes: bool,
        line: &str,
        action: &[u8],
    ) -> Result<(), String> {
        let what = match writes {
            true => format!("the owner's gh login to change something on {login}"),
            false => {
                format!("the owner's gh login to read from {login}, for the rest of the session")
            }
        };
        let cwd = folder_of(caller.process);
        let mut ruling = self.gate.policy().effect(RuleId::CREDENTIALS, &what, &cwd);
        // As forced, a write is covered by no allowance that was given for reading.
        ruling.scope.place = format!("//{login}/api").into();
        ruling.scope.forced = writes;
        // `gh` prints the refusal that its answer holds.
        let asker = (|| !super::hangup::has_hung_up(caller.stream), |_: &str| {});
        let (shown, recorded) = (OsStr::from_bytes(action), format!("gh: {line}"));
        self.permit(Some(ruling), shown, &recorded, &cwd, &asker)
    }

    /// The owner's own `gh` knows whether it is in a variable, a file or a keyring.
    fn gh_token(&self, login: &Host) -> Result<Credential, String> {
        let host = login.to_string();
        match self.ask_tool("gh", &["auth", "token", "--hostname", &host], "") {
            Some(token) => Ok(Credential::token(token.trim())),
            None => Err(format!(
                "zapbox: the owner's gh has no token for {login}; they can run `gh auth login` outside the session"
            )),
        }
    }
}
