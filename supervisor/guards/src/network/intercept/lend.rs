//! Puts the real key where a request's headers have its placeholder.

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::{HOST, HeaderValue};
use hyper::http::request::Parts;
use memchr::memmem;

use super::exchange::{Kind, only_fetches};
use super::model::CREDENTIALS;
use super::{Admitted, Connection};
use crate::loans::{Key, replaced};

#[derive(Default)]
pub struct Loan {
    /// What the reply must not show.
    pub echoes: Vec<Vec<u8>>,
    /// Whether the request has got the agent's login.
    pub is_login: bool,
}

impl Admitted {
    /// A host that is open only because a key is lent to it takes nothing under another account.
    pub(super) fn kind_for_borrower(&self, head: &Parts, size: Option<u64>) -> Kind {
        let (loans, target) = (&self.guard.setup.loans, &self.target);
        let keys = loans.lent_to(target);
        let is_lent = |value: &HeaderValue| keys.iter().any(|key| holds(value, key));
        let mut credentials = CREDENTIALS
            .iter()
            .flat_map(|name| head.headers.get_all(*name));
        let is_owners = head.headers.values().any(is_lent) && credentials.all(is_lent);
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
        // Anyone on the way could read it.
        if self.server.tls.is_none() && target.port == 443 {
            return Loan::default();
        }
        let mut loan = Loan::default();
        for key in loans.lent_to(target) {
            // A login that is sent as a title or the like might be kept and shown.
            let takes = |name: &str| {
                name != HOST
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
