//! What an OAuth server gives, and the fields in which agents keep it.

use std::time::SystemTime;

use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Tokens {
    access_token: Option<String>,
    refresh_token: Option<String>,
    id_token: Option<String>,
    /// In seconds. An odd one must not cost the tokens.
    expires_in: Value,
    refresh_token_expires_in: Value,
}

impl Tokens {
    /// Each with its kind.
    pub fn each(&self) -> impl Iterator<Item = (&'static str, &[u8])> {
        let all = [
            ("access", &self.access_token),
            ("refresh", &self.refresh_token),
            ("id", &self.id_token),
        ];
        let given = all
            .into_iter()
            .filter_map(|(name, token)| Some((name, token.as_ref()?.as_bytes())));
        given.filter(|(_, token)| !token.is_empty())
    }

    /// Renews the fields that `login` has, and adds none.
    pub fn put_in(&self, login: &mut Map<String, Value>) {
        let now = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_secs();
        let end = |lifetime: &Value, per_second: u64| {
            Some(
                now.checked_add(lifetime.as_u64()?)?
                    .checked_mul(per_second)?
                    .into(),
            )
        };
        let text =
            |token: &Option<String>| token.clone().filter(|it| !it.is_empty()).map(Value::from);
        for (name, value) in login {
            let new = match name.as_str() {
                "expires_at" => end(&self.expires_in, 1),
                "expires" | "expiresAt" | "expiry_date" => end(&self.expires_in, 1000),
                "refreshTokenExpiresAt" => end(&self.refresh_token_expires_in, 1000),
                "access" | "accessToken" | "access_token" => text(&self.access_token),
                "refresh" | "refreshToken" | "refresh_token" => text(&self.refresh_token),
                "id_token" => text(&self.id_token),
                _ => None,
            };
            if let Some(new) = new {
                *value = new;
            }
        }
    }
}
