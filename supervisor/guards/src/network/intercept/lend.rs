//! Puts the real key where a request's headers have its placeholder.

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::HeaderValue;
use hyper::http::request::Parts;
use memchr::memmem;
use zapbox_base::secrets::holds_secret;

use super::exchange::{Kind, only_fetches};
use super::model::CREDENTIALS;
use super::{Admitted, Connection, Role};
use crate::loans::{Key, replaced};
use crate::network::{NetworkGuard, Target};

const LOGGED: [&str; 5] = ["host", "user-agent", "referer", "origin", "idempotency-key"];

#[derive(Default)]
pub struct Loan {
    /// What the reply must not show.
    pub echoes: Vec<Vec<u8>>,
    /// Whether the request has got the agent's login.
    pub is_login: bool,
}

impl NetworkGuard {
    /// Whether a key may go there without TLS: to this machine, or where the owner has asked for that.
    fn takes_clear_text(&self, target: &Target) -> bool {
        target.host.is_loopback()
            || target.port == 80
            || target.is_among(&self.setup.known.without_tls)
    }
}

impl Admitted {
    /// A host that is open only because a key is lent to it takes nothing under another account.
    pub(super) fn kind_for_borrower(&self, head: &Parts, size: Option<u64>) -> Kind {
        let (loans, target) = (&self.guard.setup.loans, &self.target);
        let keys = loans.lent_to(target);
        let is_owners =
            keys.iter().any(|key| carries(head, key)) && !has_other_credential(head, &keys);
        match is_owners
            || only_fetches(head, size)
            || !loans.is_borrower(target)
            || self.guard.is_opened_by_owner(target)
        {
            true => Kind::Ordinary,
            false => Kind::Upload(
                ", with another credential than the key that is lent to it, or with none",
            ),
        }
    }
}

impl Connection {
    pub(super) fn lend(&self, head: &mut Parts) -> Loan {
        let (loans, target) = (&self.admitted.guard.setup.loans, &self.admitted.target);
        let keys = loans.lent_to(target);
        // Anyone on the way could read it, or the owner of the other account in their log.
        let is_exposed = self.server.tls.is_none() && !self.admitted.guard.takes_clear_text(target);
        let is_withheld = is_exposed
            || (self.admitted.role == Role::Borrower && has_other_credential(head, &keys));
        let mut loan = Loan::default();
        for key in keys {
            // A key that is sent as a title or the like might be kept and shown.
            let takes = |name: &str| {
                !is_withheld
                    && !LOGGED.contains(&name)
                    && (!key.is_login()
                        || CREDENTIALS.contains(&name)
                        || key.name.contains("headers"))
            };
            for (_, value) in head
                .headers
                .iter_mut()
                .filter(|(name, _)| takes(name.as_str()))
            {
                let (scheme, text) = opened(value);
                if memmem::find(&text, &key.shown).is_none() {
                    continue;
                }
                let real = loans.current(&key);
                let mut text = replaced(&text, &key.shown, &real);
                if !scheme.is_empty() {
                    text = BASE64_STANDARD.encode(text).into();
                    loan.echoes.push(text.clone());
                }
                if let Ok(new) = HeaderValue::from_bytes(&[scheme, &text].concat()) {
                    *value = new;
                }
                loan.echoes.push(real);
                loan.is_login |= key.is_login();
            }
            // An earlier request may have left it there.
            loan.echoes.push(key.real);
        }
        loan.echoes.sort();
        loan.echoes.dedup();
        loan
    }
}

/// Whether a header that chooses an account holds no lent key, or another key beside one.
fn has_other_credential(head: &Parts, keys: &[Key]) -> bool {
    let is_lent = |value: &HeaderValue| {
        let rest = (keys.iter()).fold(opened(value).1, |text, key| {
            replaced(&text, &key.shown, b"")
        });
        keys.iter().any(|key| holds(value, key)) && !holds_secret(&String::from_utf8_lossy(&rest))
    };
    !CREDENTIALS
        .iter()
        .flat_map(|name| head.headers.get_all(*name))
        .all(is_lent)
}

pub fn carries(head: &Parts, key: &Key) -> bool {
    head.headers.values().any(|value| holds(value, key))
}

fn holds(value: &HeaderValue, key: &Key) -> bool {
    memmem::find(&opened(value).1, &key.shown).is_some()
}

/// The scheme of a value that is in base 64, and the value's plain text.
fn opened(value: &HeaderValue) -> (&'static [u8], Vec<u8>) {
    const BASIC: &[u8] = b"Basic ";
    let login = value
        .as_bytes()
        .strip_prefix(BASIC)
        .and_then(|it| BASE64_STANDARD.decode(it).ok());
    login.map_or_else(
        || (&[][..], value.as_bytes().to_vec()),
        |login| (BASIC, login),
    )
}
