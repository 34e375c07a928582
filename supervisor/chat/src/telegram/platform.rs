//! The [`Platform`] trait in the Bot API's calls.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use super::types::{ChatMember, ForumTopic, Message};
use super::{Api, ApiError, Token, events, html, markdown};
use crate::Error;
use crate::buttons::Button;
use crate::message::Attachment;
use crate::page::Page;
use crate::platform::{
    ErrorKind, EventBatch, OutgoingMessage, Platform, PlatformError, PlatformResult, SentMessage,
    TextFormat, Upload,
};
use crate::rate_limit::RateLimit;
use crate::tables::{Binding, ChatLink};

const NO_TOPICS: &str = "The bot lacks the right \"Manage Topics\" (can_manage_topics), so sessions \
    get no topics of their own. Make it an admin of the group, with that right.";

impl Platform for Api {
    const NAME: &'static str = "telegram";
    const PROBE_PAGE: usize = 3400;
    const LARGEST_UPLOAD: u64 = 50_000_000;

    fn open(link: &ChatLink, token: &str) -> Result<Api, Error> {
        Ok(Api::new(&link.api_url, Token::parse(token)?)?)
    }

    /// About one message a second in a private chat, and twenty a minute in a group.
    fn rate_limit(chat: &str) -> RateLimit {
        let per = Duration::from_secs(if is_group(chat) { 60 } else { 20 });
        RateLimit { messages: 20, per }
    }

    /// Telegram keeps other text from a bot that is only a member of a group.
    fn prompt_hint(binding: &Binding) -> Option<&'static str> {
        (is_group(&binding.chat) && !binding.has_topics)
            .then_some("Unless the bot is an admin of this group, write it as a reply to the bot.")
    }

    fn render(page: &Page) -> String {
        html::render(page)
    }

    fn render_text(text: &str, format: TextFormat) -> Vec<String> {
        markdown::render(text, format)
    }

    fn with_heading(heading: &Page, markup: String) -> String {
        html::with_heading(heading, markup)
    }

    async fn receive(&self, cursor: Option<&str>, hold: Duration) -> PlatformResult<EventBatch> {
        let offset = cursor.and_then(|it| it.parse().ok()).unwrap_or(0);
        let updates = self.translate(self.get_updates(offset, hold).await).await?;
        Ok(EventBatch {
            // Not the highest id ever seen: after a quiet week, ids start anywhere.
            cursor: updates
                .last()
                .map(|last| last.update_id.saturating_add(1).to_string()),
            events: updates.into_iter().flat_map(events::of).collect(),
        })
    }

    /// Telegram refuses this for an old tap. An alert stays on the screen until it is dismissed.
    async fn acknowledge(&self, tap: &str, text: &str, is_refusal: bool) {
        let request = json!({"callback_query_id": tap, "text": text, "show_alert": is_refusal});
        let _ = self.perform("answerCallbackQuery", request).await;
    }

    async fn send(
        &self,
        chat: &str,
        topic: Option<&str>,
        message: &OutgoingMessage,
    ) -> PlatformResult<SentMessage> {
        let mut request = text_request(chat, &message.markup);
        if let Some(topic) = topic {
            request["message_thread_id"] = number(topic);
        }
        if message.is_silent {
            request["disable_notification"] = true.into();
        }
        if let Some(quoted) = &message.reply_to {
            request["reply_parameters"] =
                json!({"message_id": number(quoted), "allow_sending_without_reply": true});
        }
        if !message.buttons.is_empty() {
            let keys = Vec::from_iter(message.buttons.iter().map(key));
            request["reply_markup"] = json!({"inline_keyboard": Vec::from_iter(keys.chunks(2))});
        }
        let mut result = self.call("sendMessage", request.clone()).await;
        if message.may_lose_markup && matches!(result, Err(ApiError::Markup(_))) {
            request["text"] = html::stripped(&message.markup).into();
            request.as_object_mut().map(|it| it.remove("parse_mode"));
            result = self.call("sendMessage", request).await;
        }
        self.translate(result).await.map(sent)
    }

    async fn edit(&self, chat: &str, message: &str, markup: Option<&str>) -> PlatformResult<()> {
        let (method, mut request) = match markup {
            Some(markup) => ("editMessageText", text_request(chat, markup)),
            None => ("editMessageReplyMarkup", json!({"chat_id": number(chat)})),
        };
        request["message_id"] = number(message);
        match self.perform(method, request).await {
            Err(ApiError::NotModified) => Ok(()),
            result => self.translate(result).await,
        }
    }

    async fn create_topic(&self, chat: &str, name: &str) -> PlatformResult<String> {
        let request = json!({"chat_id": number(chat), "name": name});
        match self.call::<ForumTopic>("createForumTopic", request).await {
            Err(cause @ (ApiError::NoRight(_) | ApiError::Other(_))) => {
                Err(PlatformError::refused(format!(
                    "{cause}. The bot must be an admin with the right \"Manage Topics\" (can_manage_topics)"
                )))
            }
            result => Ok(self.translate(result).await?.message_thread_id.to_string()),
        }
    }

    async fn upload(
        &self,
        chat: &str,
        topic: Option<&str>,
        file: Upload,
    ) -> PlatformResult<SentMessage> {
        let megabytes = Self::LARGEST_UPLOAD / 1_000_000;
        let refusal = match file.bytes.len() as u64 {
            0 => "it is empty, which Telegram refuses".to_owned(),
            1..=Self::LARGEST_UPLOAD => {
                let result = self.send_document(chat, topic, file).await;
                return self.translate(result).await.map(sent);
            }
            _ => format!("it is larger than Telegram's limit of {megabytes} MB"),
        };
        Err(PlatformError::refused(refusal))
    }

    async fn save_attachment(&self, file: &Attachment, into: &Path) -> Result<(), String> {
        self.download(file, into).await.map_err(|it| it.to_string())
    }

    async fn is_reachable(&self, chat: &str) -> bool {
        self.get_chat(number(chat)).await.is_ok()
    }

    async fn missing_right(
        &self,
        bot: &str,
        binding: &Binding,
    ) -> Result<Option<&'static str>, Error> {
        if !binding.has_topics {
            return Ok(None);
        }
        let request = json!({"chat_id": number(&binding.chat), "user_id": number(bot)});
        let bot: ChatMember = self.call("getChatMember", request).await?;
        let has_right = bot.status == "administrator" && bot.can_manage_topics;
        Ok((!has_right).then_some(NO_TOPICS))
    }

    /// The commands work without the menu, so a failure is no news.
    async fn publish_commands(&self, commands: &[(&str, &str)]) {
        let entry = |(name, effect): &(&str, &str)| json!({"command": name, "description": effect});
        let request = json!({"commands": Value::from_iter(commands.iter().map(entry))});
        let _ = self.perform("setMyCommands", request).await;
    }
}

impl Api {
    async fn translate<T>(&self, result: Result<T, ApiError>) -> PlatformResult<T> {
        use ApiError::*;
        let cause = match result {
            Ok(value) => return Ok(value),
            Err(cause) => cause,
        };
        let kind = match cause {
            RetryAfter(time) => ErrorKind::RetryAfter(time),
            Unreachable(_) | Server(_) | NoRight(_) => ErrorKind::Failed,
            Unauthorized | Forbidden(_) => ErrorKind::Blocked,
            Migrated(chat) => ErrorKind::ChatMoved {
                to: chat.to_string(),
                has_topics: self.get_chat(chat.into()).await.is_ok_and(|it| it.is_forum),
            },
            NotForum => ErrorKind::NoTopics,
            ThreadGone | TopicClosed => ErrorKind::TopicGone,
            MessageGone => ErrorKind::MessageGone,
            _ => ErrorKind::Refused,
        };
        let text = cause.to_string();
        Err(PlatformError { kind, text })
    }
}

fn is_group(chat: &str) -> bool {
    chat.starts_with('-')
}

/// An id that is no number is none of Telegram's, so Telegram refuses the request.
fn number(id: &str) -> Value {
    id.parse::<i64>().ok().into()
}

fn text_request(chat: &str, html: &str) -> Value {
    json!({
        "chat_id": number(chat),
        "text": html,
        "parse_mode": "HTML",
        // For a preview, Telegram would fetch any URL that an agent wrote.
        "link_preview_options": {"is_disabled": true},
    })
}

fn key((button, data): &(&Button, String)) -> Value {
    let mut key = json!({"text": button.label, "callback_data": data});
    if button.denies() {
        key["style"] = "danger".into();
    }
    key
}

fn sent(message: Message) -> SentMessage {
    SentMessage {
        id: message.message_id.to_string(),
        topic: message.topic().map(|id| id.to_string()),
    }
}
