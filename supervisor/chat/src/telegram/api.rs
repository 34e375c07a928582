//! The Bot API client. The token is in every URL, so no URL and no `reqwest` error leaves it.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use zapbox_base::Shown;
use zapbox_store::{ChatLink, Store};

use super::address::Address;
use super::error::Parameters;
use super::types::{Chat, ChatMember, Content, ForumTopic, Message, Update, User, WebhookInfo};
use super::{ApiError, Token};
use crate::Error;

/// How long an answer may take, beyond the time that a poll asks to be held.
const LONGEST_ANSWER: Duration = Duration::from_secs(15);
/// A batch of the longest messages, each quoting another, stays below `LONGEST_BODY`.
const UPDATES_AT_ONCE: u8 = 20;
const LONGEST_BODY: usize = 4 << 20;
const LONGEST_DESCRIPTION: usize = 300;

#[derive(Clone)]
pub struct Api {
    client: Client,
    address: Arc<Address>,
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
    pub fn new(base_url: &str, token: Token) -> Result<Api, ApiError> {
        let address = Address::parse(base_url)?;
        Ok(Api {
            client: address
                .client()
                .map_err(|error| unreachable(error, &token))?,
            address: Arc::new(address),
            token,
        })
    }

    /// The client for the connected bot, with the token that is saved now.
    pub fn open(store: &Store, link: &ChatLink) -> Result<Api, Error> {
        let token = store.chat_token()?.ok_or(Error::NotConnected)?;
        Ok(Api::new(&link.api_url, Token::parse(&token)?)?)
    }

    pub fn base_url(&self) -> &str {
        self.address.as_str()
    }

    pub async fn get_me(&self) -> Result<User, ApiError> {
        self.call("getMe", json!({})).await
    }

    pub async fn get_webhook_info(&self) -> Result<WebhookInfo, ApiError> {
        self.call("getWebhookInfo", json!({})).await
    }

    pub async fn delete_webhook(&self) -> Result<(), ApiError> {
        self.order("deleteWebhook", json!({})).await
    }

    /// Confirms the updates below `offset`, and waits up to `hold` for more.
    pub async fn get_updates(&self, offset: i64, hold: Duration) -> Result<Vec<Update>, ApiError> {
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

    pub async fn send_message(
        &self,
        chat: i64,
        topic: Option<i64>,
        content: &Content,
    ) -> Result<Message, ApiError> {
        let mut request = message(chat, content);
        if let Some(topic) = topic {
            request["message_thread_id"] = topic.into();
        }
        if content.is_silent {
            request["disable_notification"] = true.into();
        }
        if let Some(quoted) = content.reply_to {
            request["reply_parameters"] =
                json!({"message_id": quoted, "allow_sending_without_reply": true});
        }
        self.call("sendMessage", request).await
    }

    pub async fn edit_message_text(
        &self,
        chat: i64,
        message_id: i64,
        content: &Content,
    ) -> Result<(), ApiError> {
        let mut request = message(chat, content);
        request["message_id"] = message_id.into();
        self.order("editMessageText", request).await
    }

    pub async fn remove_buttons(&self, chat: i64, message_id: i64) -> Result<(), ApiError> {
        let request = json!({"chat_id": chat, "message_id": message_id});
        self.order("editMessageReplyMarkup", request).await
    }

    /// `text` is at most 200 characters. An alert stays on the screen until it is dismissed.
    pub async fn answer_callback_query(
        &self,
        id: &str,
        text: &str,
        is_alert: bool,
    ) -> Result<(), ApiError> {
        let request = json!({"callback_query_id": id, "text": text, "show_alert": is_alert});
        self.order("answerCallbackQuery", request).await
    }

    pub async fn get_chat(&self, chat: i64) -> Result<Chat, ApiError> {
        self.call("getChat", json!({"chat_id": chat})).await
    }

    pub async fn get_chat_member(&self, chat: i64, user: i64) -> Result<ChatMember, ApiError> {
        let request = json!({"chat_id": chat, "user_id": user});
        self.call("getChatMember", request).await
    }

    /// `name` is 1 to 128 characters.
    pub async fn create_forum_topic(&self, chat: i64, name: &str) -> Result<ForumTopic, ApiError> {
        let request = json!({"chat_id": chat, "name": name});
        self.call("createForumTopic", request).await
    }

    /// Fills the chat's menu. Each command is its name, without the slash, and what it does.
    pub async fn set_my_commands(&self, commands: &[(&str, &str)]) -> Result<(), ApiError> {
        let commands: Value = (commands.iter())
            .map(|(name, effect)| json!({"command": name, "description": effect}))
            .collect();
        self.order("setMyCommands", json!({"commands": commands}))
            .await
    }

    /// A call whose result says nothing more than that it succeeded.
    async fn order(&self, method: &str, request: Value) -> Result<(), ApiError> {
        self.call::<IgnoredAny>(method, request).await.map(drop)
    }

    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        request: Value,
    ) -> Result<T, ApiError> {
        self.call_held(method, request, Duration::ZERO).await
    }

    async fn call_held<T: DeserializeOwned>(
        &self,
        method: &str,
        request: Value,
        hold: Duration,
    ) -> Result<T, ApiError> {
        tracing::debug!("calling {method}");
        let request = (self.post(method))
            .header(CONTENT_TYPE, "application/json")
            .body(request.to_string())
            .timeout(hold + LONGEST_ANSWER);
        self.exchange(request).await
    }

    pub(super) fn post(&self, method: &str) -> RequestBuilder {
        let (base, token) = (self.base_url(), self.token.expose());
        self.client.post(format!("{base}/bot{token}/{method}"))
    }

    pub(super) fn get_file(&self, path: &str) -> RequestBuilder {
        let (base, token) = (self.base_url(), self.token.expose());
        self.client.get(format!("{base}/file/bot{token}/{path}"))
    }

    /// Every error of a request made above passes through here.
    pub(super) fn failed(&self, error: reqwest::Error) -> ApiError {
        unreachable(error, &self.token)
    }

    pub(super) async fn exchange<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
    ) -> Result<T, ApiError> {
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

    fn decode<T: DeserializeOwned>(&self, status: StatusCode, body: &[u8]) -> Result<T, ApiError> {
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

fn message(chat: i64, content: &Content) -> Value {
    let mut request = json!({
        "chat_id": chat,
        "text": content.text,
        // For a preview, Telegram would fetch any URL that an agent wrote.
        "link_preview_options": {"is_disabled": true},
    });
    if content.is_html {
        request["parse_mode"] = "HTML".into();
    }
    if !content.buttons.is_empty() {
        request["reply_markup"] = json!({"inline_keyboard": content.buttons});
    }
    request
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
    Shown::text(short.as_ref()).to_string()
}
