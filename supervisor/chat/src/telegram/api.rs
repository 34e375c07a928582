//! The Bot API client. The token is in every URL, so no URL and no `reqwest` error leaves it.

use std::error::Error as _;
use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::error::Parameters;
use super::types::{Chat, Update};
use super::{ApiError, Token};
use crate::address::Address;
use crate::page::shown;

pub const DEFAULT_API_URL: &str = "https://api.telegram.org";

/// How long an answer may take, beyond the time that a poll asks to be held.
const LONGEST_ANSWER: Duration = Duration::from_secs(15);
/// A batch of the longest messages, each quoting another, stays below `LONGEST_BODY`.
const UPDATES_AT_ONCE: u8 = 20;
const LONGEST_BODY: usize = 4 << 20;
const LONGEST_DESCRIPTION: usize = 300;

pub type ApiResult<T> = Result<T, ApiError>;

#[derive(Clone)]
pub struct Api {
    client: Client,
    pub(super) base_url: String,
    token: Token,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    ok: bool,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    error_code: Option<u16>,
    description: Option<String>,
    parameters: Option<Parameters>,
}

impl Api {
    pub fn new(base_url: &str, token: Token) -> ApiResult<Api> {
        let address = parse_address(base_url)?;
        let client = address.client().map_err(|it| unreachable(it, &token))?;
        Ok(Api {
            client,
            base_url: address.as_str().to_owned(),
            token,
        })
    }

    /// Confirms the updates below `offset`, and waits up to `hold` for more.
    pub async fn get_updates(&self, offset: i64, hold: Duration) -> ApiResult<Vec<Update>> {
        let request = json!({
            "offset": offset,
            "limit": UPDATES_AT_ONCE,
            "timeout": hold.as_secs(),
            // Left out, this would be whatever another program last chose for the bot.
            "allowed_updates": ["message", "callback_query"],
        });
        let updates: Vec<Box<RawValue>> = self.call_held("getUpdates", request, hold).await?;
        Ok(updates.iter().filter_map(|raw| update(raw)).collect())
    }

    pub(super) async fn get_chat(&self, chat: Value) -> ApiResult<Chat> {
        self.call("getChat", json!({"chat_id": chat})).await
    }

    /// A call whose result says nothing more than that it succeeded.
    pub(super) async fn perform(&self, method: &str, request: Value) -> ApiResult<()> {
        self.call::<IgnoredAny>(method, request).await.map(drop)
    }

    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        request: Value,
    ) -> ApiResult<T> {
        self.call_held(method, request, Duration::ZERO).await
    }

    async fn call_held<T: DeserializeOwned>(
        &self,
        method: &str,
        request: Value,
        hold: Duration,
    ) -> ApiResult<T> {
        tracing::debug!("calling {method}");
        let request = (self.post(method))
            .header(CONTENT_TYPE, "application/json")
            .body(request.to_string())
            .timeout(hold + LONGEST_ANSWER);
        self.exchange(request).await
    }

    pub(super) fn post(&self, method: &str) -> RequestBuilder {
        let (base, token) = (&self.base_url, self.token.expose());
        self.client.post(format!("{base}/bot{token}/{method}"))
    }

    pub(super) fn get_file(&self, path: &str) -> RequestBuilder {
        let (base, token) = (&self.base_url, self.token.expose());
        self.client.get(format!("{base}/file/bot{token}/{path}"))
    }

    /// Every error of a request made above passes through here.
    pub(super) fn failed(&self, error: reqwest::Error) -> ApiError {
        unreachable(error, &self.token)
    }

    pub(super) async fn exchange<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
    ) -> ApiResult<T> {
        let failed = |error| self.failed(error);
        let mut response = request.send().await.map_err(failed)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            if body.len() + chunk.len() > LONGEST_BODY {
                let problem = format!("its answer is longer than {} MiB", LONGEST_BODY >> 20);
                return Err(ApiError::Server(problem));
            }
            body.extend_from_slice(&chunk);
        }
        self.decode(response.status(), &body)
    }

    fn decode<T: DeserializeOwned>(&self, status: StatusCode, body: &[u8]) -> ApiResult<T> {
        if status.is_redirection() {
            let problem = "the server answers with a redirect, which zapbox does not follow";
            return Err(ApiError::Unreachable(problem.to_owned()));
        }
        // A foreign body is never shown: error pages like to repeat the URL.
        let foreign = || ApiError::Server(format!("its answer ({status}) is not the Bot API's"));
        let envelope: Envelope = serde_json::from_slice(body).map_err(|_| foreign())?;
        if envelope.ok {
            let result = envelope.result.ok_or_else(foreign)?;
            return serde_json::from_str(result.get()).map_err(|_| foreign());
        }
        Err(ApiError::classify(
            envelope.error_code.unwrap_or(status.as_u16()),
            presentable(&envelope.description.unwrap_or_default(), &self.token),
            &envelope.parameters.unwrap_or_default(),
        ))
    }
}

fn parse_address(text: &str) -> ApiResult<Address> {
    let address = Address::confidential(text).map_err(ApiError::Address)?;
    let url = &address.url;
    let has_token = url.path().contains(':') || url.path().to_lowercase().contains("%3a");
    if has_token || url.query().is_some() || url.fragment().is_some() {
        return Err(ApiError::Address(
            "give only the part before /bot, with no token and no query",
        ));
    }
    Ok(address)
}

/// An update that cannot be read still gives its id, or it would be delivered for ever.
fn update(raw: &RawValue) -> Option<Update> {
    #[derive(Deserialize)]
    struct Unread {
        update_id: i64,
    }
    serde_json::from_str(raw.get()).ok().or_else(|| {
        let Unread { update_id } = serde_json::from_str(raw.get()).ok()?;
        Some(Update {
            update_id,
            ..Update::default()
        })
    })
}

/// Keeps only the innermost cause, such as "Connection refused".
fn unreachable(error: reqwest::Error, token: &Token) -> ApiError {
    if error.is_timeout() {
        return ApiError::Unreachable("no answer came in time".to_owned());
    }
    let error = error.without_url();
    let innermost = std::iter::successors(error.source(), |&cause| cause.source()).last();
    let cause = innermost.map_or_else(|| error.to_string(), ToString::to_string);
    ApiError::Unreachable(presentable(&cause, token))
}

fn presentable(text: &str, token: &Token) -> String {
    let redacted = token.redact(text);
    let short: String = redacted.chars().take(LONGEST_DESCRIPTION).collect();
    shown(short)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_only_for_loopback() {
        for (url, is_accepted) in [
            ("https://bots.example/prefix/", true),
            ("http://127.0.0.1:8081", true),
            ("http://[::1]:8081", true),
            (" HTTP://LocalHost:8081/ ", true),
            ("http://bots.example", false),
            ("http://192.0.2.1", false),
            ("http://127.0.0.1.example", false),
            ("http://localhost.example", false),
            ("http://127.0.0.1@bots.example", false),
            ("https://bots.example/bot1:secret", false),
            ("https://bots.example/?a=b", false),
            ("ftp://127.0.0.1", false),
            ("localhost:8081", false),
            ("", false),
        ] {
            assert_eq!(parse_address(url).is_ok(), is_accepted, "{url}");
        }
    }
}
