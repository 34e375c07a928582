//! A login's token endpoint: the one place where a real key goes into a body, and new ones come back.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Bytes;
use hyper::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use hyper::http::request::Parts;
use hyper::http::response;
use hyper::{Request, Response};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode, percent_encode};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::exchange::{Refusal, boxed, collected, whole};
use super::server::Server;
use super::{Body, Connection, Error, reply, runtime};
use crate::loans::{Key, Tokens};
use crate::reads::fields;

pub const LARGEST_MESSAGE: usize = 256 << 10;
/// The agent's lock is held meanwhile, and the session's end waits.
const TIMEOUT: Duration = Duration::from_secs(30);

pub enum Grant {
    /// With the place of the token in the request's body.
    Refresh(Key, std::ops::Range<usize>),
    /// The agent logs out.
    Revoke(Key, std::ops::Range<usize>),
    /// The agent logs in.
    Code,
}

impl Connection {
    /// `None` for a request that is not about the lent login, and is judged like any other.
    pub(super) fn grant_in(
        &self,
        login: usize,
        head: &Parts,
        content: &[u8],
    ) -> Result<Option<Grant>, Refusal> {
        let field = |name: &str| match content.trim_ascii_start().starts_with(b"{") {
            true => fields(content)
                .into_iter()
                .find(|it| it.name == name)
                .map(|it| it.value),
            false => in_form(content, name),
        };
        let text = |at| Vec::from_iter(percent_decode(&content[at]));
        let loans = &self.admitted.guard.setup.loans;
        loans.follow_keyring();
        let token = |name| {
            let at = field(name)?;
            Some((loans.key_of_login(login, &text(at.clone()))?, at))
        };
        Ok(
            match &field("grant_type").map(text).unwrap_or_default()[..] {
                _ if self.server.tls.is_none() => None,
                // A command must not narrow what the owner's login may do.
                b"refresh_token" if !only_renews(content) && !self.admitted.is_first_agent() => {
                    None
                }
                b"refresh_token" => token("refresh_token").map(|(key, at)| Grant::Refresh(key, at)),
                // The keyring would keep the dead login.
                b"" => token("token")
                    .filter(|(key, _)| !key.is_in_keyring() && self.admitted.is_first_agent())
                    .map(|(key, at)| Grant::Revoke(key, at)),
                b"authorization_code" => self.admitted.is_first_agent().then_some(Grant::Code),
                other if other.ends_with(b"token-exchange") => {
                    return Err(self.admitted.refuse_new_key(head));
                }
                _ => None,
            },
        )
    }

    /// It has a thread and a connection of its own, so that it ends well if the client hangs up.
    pub(super) async fn exchange_tokens(
        self: &Arc<Self>,
        login: usize,
        grant: Grant,
        head: Parts,
        content: Bytes,
    ) -> Result<Response<Body>, Refusal> {
        let this = self.clone();
        let work = move || {
            let (guard, mut secrets) = (this.admitted.guard, Vec::new());
            let loans = &guard.setup.loans;
            let mut with_real = |at: std::ops::Range<usize>, real: &[u8]| {
                let written = match content.trim_ascii_start().starts_with(b"{") {
                    true => real.to_vec(),
                    false => in_form_syntax(real),
                };
                let content = [&content[..at.start], &written, &content[at.end..]].concat();
                secrets.extend([real.to_vec(), written]);
                content
            };
            let ((mut head, content), tokens) = match grant {
                Grant::Code => this
                    .send_alone(head, content.to_vec())
                    .inspect(|(_, it)| loans.note_tokens(Some(login), it))?,
                Grant::Revoke(key, at) => {
                    this.send_alone(head, with_real(at, &loans.current(&key)))?
                }
                Grant::Refresh(key, at) => {
                    let (reply, tokens, saved) =
                        loans.refresh(&key, |real| this.send_alone(head, with_real(at, real)))?;
                    if let Err(cause) = saved {
                        guard.gate.notify(format!("the renewed login could not be saved, so you may have to log in again: {cause}"));
                    }
                    (reply, tokens)
                }
            };
            secrets.extend(tokens.each().map(|(_, token)| token.to_vec()));
            let mask = reply::mask_for(&secrets, loans);
            let content = mask.whole(&content).unwrap_or(content);
            reply::mask_headers(&mut head.headers, &mask);
            head.headers.remove(TRANSFER_ENCODING);
            head.headers.insert(CONTENT_LENGTH, content.len().into());
            io::Result::Ok(Response::from_parts(head, whole(content)))
        };
        let done = spawn_blocking(work)
            .await
            .map_err(io::Error::other)
            .flatten();
        done.map_err(|cause| self.unreachable(&cause))
    }

    fn send_alone(
        &self,
        mut head: Parts,
        content: Vec<u8>,
    ) -> io::Result<((response::Parts, Vec<u8>), Tokens)> {
        if head.headers.contains_key(CONTENT_LENGTH) {
            head.headers.insert(CONTENT_LENGTH, content.len().into());
        }
        let server = Server::unconnected(self.admitted.clone(), self.server.tls.clone());
        let exchange = async {
            let response = server
                .send(Request::from_parts(head, whole(content)))
                .await??;
            let response = response.map(boxed);
            let (head, mut body) = reply::decoded(response).await?.into_parts();
            let mut content = collected(&mut body, LARGEST_MESSAGE)
                .await
                .map_err(|(_, words)| words)?
                .to_vec();
            // Written afresh, so that no token hides behind an escape.
            if let Ok(json) = serde_json::from_slice::<serde_json::Value>(&content) {
                content = json.to_string().into();
            }
            let tokens = match head.status.is_success() && !content.is_empty() {
                true => serde_json::from_slice(&content)
                    .map_err(|_| "its reply is not JSON with tokens")?,
                false => Tokens::default(),
            };
            Ok::<_, Error>(((head, content), tokens))
        };
        let runtime = runtime()?;
        let done = runtime.block_on(async { timeout(TIMEOUT, exchange).await });
        runtime.shutdown_background();
        done?.map_err(io::Error::other)
    }
}

fn only_renews(content: &[u8]) -> bool {
    const NEEDED: [&[u8]; 4] = [
        b"grant_type",
        b"refresh_token",
        b"client_id",
        b"client_secret",
    ];
    match serde_json::from_slice::<serde_json::Map<_, _>>(content) {
        Ok(fields) => fields.keys().all(|name| NEEDED.contains(&name.as_bytes())),
        Err(_) => (content.split(|byte| *byte == b'&')).all(|pair| {
            pair.split(|byte| *byte == b'=')
                .next()
                .is_some_and(|it| NEEDED.contains(&it))
        }),
    }
}

/// Where the value of `name` stands.
fn in_form(content: &[u8], name: &str) -> Option<std::ops::Range<usize>> {
    let mut start = 0;
    content.split(|byte| *byte == b'&').find_map(|pair| {
        start += pair.len() + 1;
        let value = pair.strip_prefix(name.as_bytes())?.strip_prefix(b"=")?;
        Some(start - 1 - value.len()..start - 1)
    })
}

fn in_form_syntax(text: &[u8]) -> Vec<u8> {
    const ESCAPED: &percent_encoding::AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    percent_encode(text, ESCAPED).to_string().into()
}
