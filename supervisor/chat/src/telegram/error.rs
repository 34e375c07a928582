//! The Bot API's failures, told apart once so that nothing else reads their wording.

use std::time::Duration;

use serde::Deserialize;

/// No variant holds a request's URL, which has the token in it. Every text is escaped for display.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    #[error("cannot use that API address: {0}")]
    Address(&'static str),
    #[error("Telegram asks to wait {} s before the next request", .0.as_secs())]
    RetryAfter(Duration),
    #[error(
        "another program is polling with this bot's token; stop it, or give zapbox its own bot"
    )]
    Conflict,
    #[error(
        "this bot has a webhook, so it cannot be polled; remove that with `zapbox medium connect telegram --delete-webhook`, or give zapbox its own bot"
    )]
    Webhook,
    #[error(
        "Telegram does not accept the bot's token; get the current one from @BotFather and give it to `zapbox medium connect telegram`"
    )]
    Unauthorized,
    #[error("the group has become a supergroup, with the id {0}")]
    Migrated(i64),
    #[error("the topic has been deleted")]
    ThreadGone,
    #[error("the topic is closed")]
    TopicClosed,
    #[error("the group has no topics")]
    NotForum,
    #[error("the message says that already")]
    NotModified,
    #[error("the message has been deleted, or can no longer be edited")]
    MessageGone,
    #[error("Telegram cannot read the message's markup: {0}")]
    Markup(String),
    #[error("the file is too big for Telegram")]
    FileTooBig,
    #[error("the bot cannot write to the chat ({0}); unblock it, or add it to the group again")]
    Forbidden(String),
    #[error("the bot lacks a right in the group ({0})")]
    NoRight(String),
    /// The request may have been carried out all the same.
    #[error("Telegram cannot be reached: {0}")]
    Unreachable(String),
    #[error("Telegram's server failed: {0}")]
    Server(String),
    #[error("Telegram refused the request: {0}")]
    Other(String),
}

/// What a failure says besides its description.
#[derive(Default, Deserialize)]
pub(super) struct Parameters {
    retry_after: Option<u32>,
    migrate_to_chat_id: Option<i64>,
}

impl ApiError {
    pub(super) fn classify(status: u16, description: String, parameters: &Parameters) -> ApiError {
        if let Some(chat) = parameters.migrate_to_chat_id {
            return ApiError::Migrated(chat);
        }
        let lower = description.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        match status {
            429 => {
                let seconds = parameters.retry_after.unwrap_or(1).max(1);
                ApiError::RetryAfter(Duration::from_secs(seconds.into()))
            }
            401 => ApiError::Unauthorized,
            403 => ApiError::Forbidden(description),
            409 if says(&["webhook"]) => ApiError::Webhook,
            409 => ApiError::Conflict,
            413 => ApiError::FileTooBig,
            500.. => ApiError::Server(description),
            _ if says(&["can't parse entities", "entities_too_long", "entity url"]) => {
                ApiError::Markup(description)
            }
            _ if says(&["file is too big"]) => ApiError::FileTooBig,
            _ if says(&["thread not found", "topic_deleted", "topic_id_invalid"]) => {
                ApiError::ThreadGone
            }
            _ if says(&["topic_closed"]) => ApiError::TopicClosed,
            _ if says(&["not a forum"]) => ApiError::NotForum,
            _ if says(&["is not modified", "topic_not_modified"]) => ApiError::NotModified,
            _ if says(&["message to edit not found", "message can't be edited"]) => {
                ApiError::MessageGone
            }
            _ if says(&["not enough rights", "have no rights", "chat_admin_required"]) => {
                ApiError::NoRight(description)
            }
            _ if says(&["chat not found"]) => ApiError::Forbidden(description),
            _ => ApiError::Other(description),
        }
    }
}
