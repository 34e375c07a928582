//! What the model's host is sent with no question: the owner's login, and the agent's own calls.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use percent_encoding::percent_decode_str;
use zapbox_sandbox::files::Actor;

use super::Admitted;
use super::exchange::{Kind, only_fetches, plain_path};
use crate::NetworkGuard;
use crate::network::messages::{LOGIN_REFUSED, LOGIN_UNUSED};

/// The headers and the parts of a query that choose an account.
pub const CREDENTIALS: [&str; 9] = [
    "authorization",
    "x-api-key",
    "api-key",
    "x-goog-api-key",
    "key",
    "api_key",
    "access_token",
    "oauth_token",
    "$key",
];
/// The ends of the paths that put a question to a model.
const MODEL_CALLS: &str = "/messages /count_tokens /responses /compact /completions /embeddings /api/chat \
    /api/generate :generateContent :streamGenerateContent :countTokens :embedContent";
/// How a part of a path ends, under which a provider makes keys.
const NEW_KEYS: &str = "key keys secrets service_accounts auth_tokens realtime/sessions";
/// Agents send such a word where a server needs no key.
const LONGEST_WORD: usize = 19;

/// How the lent login has fared.
#[derive(Default)]
pub struct LoginOutcome {
    was_sent: AtomicBool,
    /// Of calls to the model, since the last that was accepted.
    refusals: AtomicU32,
    /// Whether the last request of any kind was refused. A connector may want a login of its own.
    was_refused: AtomicBool,
    /// Whether the agent has made a connection in which nothing could be lent.
    was_missed: AtomicBool,
}

impl NetworkGuard {
    /// What to tell the owner at the session's end, if the lent login may be why it failed.
    pub fn login_advice(&self, has_failed: bool) -> Option<&'static str> {
        let outcome = &self.login_outcome;
        let is_unused =
            has_failed && outcome.was_missed.load(SeqCst) && !outcome.was_sent.load(SeqCst);
        let is_refused =
            outcome.refusals.load(SeqCst) > 0 || (has_failed && outcome.was_refused.load(SeqCst));
        (is_refused.then_some(LOGIN_REFUSED)).or(is_unused.then_some(LOGIN_UNUSED))
    }

    pub(in crate::network) fn note_unread_connection(&self, actor: Option<&Actor>) {
        if !self.login_outcome.was_sent.load(SeqCst)
            && self.setup.loans.has_lent_login()
            && actor.is_none_or(|actor| self.scratch.is_first_agent(actor))
        {
            self.login_outcome.was_missed.store(true, SeqCst);
        }
    }
}

pub fn makes_key(head: &Parts) -> bool {
    let path = percent_decode_str(head.uri.path()).decode_utf8_lossy();
    let path = path.to_ascii_lowercase().replace([';', ':', '.', ' '], "/") + "/";
    head.method != Method::GET
        && NEW_KEYS
            .split(' ')
            .any(|end| path.contains(&format!("{end}/")))
}

pub fn is_model_call(head: &Parts) -> bool {
    plain_path(head).is_some_and(|path| MODEL_CALLS.split(' ').any(|end| path.ends_with(end)))
}

impl Admitted {
    pub(super) fn kind_for_model(&self, head: &Parts, size: Option<u64>) -> Kind {
        let (guard, setup) = (self.guard, &self.guard.setup);
        if guard.is_opened_by_owner(&self.target) {
            return Kind::Ordinary;
        }
        setup.loans.follow_keyring();
        let takes_own = setup.is_login_inside || setup.loans.has_key_command();
        let (keys, is_agent) = (setup.loans.lent_to(&self.target), self.is_first_agent());
        let (mut is_owners_key, mut has_credential) = (false, false);
        for credential in credentials(head) {
            let lent = keys.iter().find(|key| key.shown == credential);
            is_owners_key |= lent.is_some_and(|key| !key.is_login());
            let is_known = lent.is_some()
                || credential.is_empty()
                || setup.given_values.contains(&credential)
                || (is_agent && setup.loans.is_agents_own(&credential))
                || (is_agent && (takes_own || credential.len() <= LONGEST_WORD));
            has_credential |= !credential.is_empty();
            if !is_known {
                return Kind::Upload(match is_agent {
                    true => {
                        ", with a credential that zapbox did not lend (--login inside leaves the agent its own)"
                    }
                    false => ", with a credential that is not the session's",
                });
            }
        }
        // With the login, a fetch could read the account's conversations and files.
        let is_public = !has_credential || head.uri.path().ends_with("/models");
        // With none, a call may have an account in a place that we do not know.
        let is_owners_call = is_model_call(head) && (has_credential || keys.is_empty());
        if !is_agent
            && ["cookie", "sec-websocket-protocol"]
                .iter()
                .any(|it| head.headers.contains_key(*it))
        {
            Kind::Upload(", with a header that could choose another account")
        } else if is_agent
            || is_owners_key
            || is_owners_call
            || (is_public && plain_path(head).is_some() && only_fetches(head, size))
        {
            Kind::Ordinary
        } else {
            Kind::Upload(", which is neither the agent's own call nor one to the model")
        }
    }

    /// An agent reads its store again after one refusal, and renews its token after a second.
    pub(super) fn note_login_reply(&self, status: StatusCode, is_model_call: bool) {
        const TELL_AT: u32 = 3;
        let outcome = &self.guard.login_outcome;
        outcome.was_sent.store(true, SeqCst);
        outcome
            .was_refused
            .store(status == StatusCode::UNAUTHORIZED, SeqCst);
        if !is_model_call {
            return;
        }
        if status.is_success() || status.is_informational() {
            outcome.refusals.store(0, SeqCst);
        } else if status == StatusCode::UNAUTHORIZED
            && outcome.refusals.fetch_add(1, SeqCst) + 1 == TELL_AT
        {
            self.guard.gate.notify_soon(LOGIN_REFUSED.into(), false);
        }
    }
}

/// Each without its scheme.
fn credentials(head: &Parts) -> impl Iterator<Item = Vec<u8>> {
    let headers = CREDENTIALS
        .iter()
        .flat_map(|name| head.headers.get_all(*name));
    let headers = headers.map(|value| match value.as_bytes().split_at_checked(6) {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case(b"bearer") => {
            rest.trim_ascii().to_vec()
        }
        _ => value.as_bytes().to_vec(),
    });
    let decoded = |text| Vec::from_iter(percent_decode_str(text));
    let query = head
        .uri
        .query()
        .unwrap_or_default()
        .split('&')
        .filter_map(|it| it.split_once('='));
    let is_credential = move |name| CREDENTIALS.iter().any(|it| it.as_bytes() == decoded(name));
    headers.chain(
        query
            .filter(move |(name, _)| is_credential(name))
            .map(move |(_, value)| decoded(value)),
    )
}
