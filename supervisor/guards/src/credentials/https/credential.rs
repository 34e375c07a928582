//! The headers that carry one of the owner's logins.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};

/// Headers that the session must never see. It has no `Debug`, so that it cannot end up in a message.
#[derive(Clone, Default)]
pub struct Credential {
    pub(super) headers: HeaderMap,
    /// Each form in which a server could quote it.
    secrets: Vec<String>,
}

impl Credential {
    pub fn token(token: &str) -> Credential {
        let mut credential = Credential::default();
        credential.add(AUTHORIZATION, &format!("token {token}"));
        credential
    }

    pub fn is_empty(&self) -> bool {
        self.headers.is_empty()
    }

    pub(super) fn is_in(&self, text: &[u8]) -> bool {
        let text = String::from_utf8_lossy(text);
        self.secrets.iter().any(|secret| text.contains(secret))
    }

    pub(super) fn add(&mut self, name: HeaderName, value: &str) {
        if let Ok(mut header) = HeaderValue::from_str(value) {
            header.set_sensitive(true);
            self.headers.insert(name, header);
            self.secrets
                .extend(value.split_whitespace().last().map(str::to_owned));
        }
    }

    pub(super) fn add_login(&mut self, (user, password): (String, String)) {
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        self.add(AUTHORIZATION, &format!("Basic {encoded}"));
        // Some hosts take a token as the user's name.
        self.secrets
            .push(if password.is_empty() { user } else { password });
    }
}
