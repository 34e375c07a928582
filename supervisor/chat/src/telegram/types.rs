//! The parts of the Bot API's types that zapbox uses, under the API's own names.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::message::Attachment;

/// An update of an unknown kind or shape has only its id.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Update {
    pub update_id: i64,
    pub message: Option<Message>,
    pub callback_query: Option<CallbackQuery>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct User {
    pub id: i64,
    pub is_bot: bool,
    pub first_name: String,
    pub username: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Chat {
    pub id: i64,
    /// `private`, `group`, `supergroup` or `channel`.
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub is_forum: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Message {
    pub message_id: i64,
    /// Seconds since 1970, or 0 for a message that the bot can no longer see.
    pub date: u64,
    pub chat: Chat,
    pub text: Option<String>,
    /// The words that came with a file.
    pub caption: Option<String>,
    /// Shared by the files that were sent together. Only one of them has the caption.
    pub media_group_id: Option<String>,
    #[serde(
        alias = "audio",
        alias = "video",
        alias = "voice",
        alias = "video_note"
    )]
    document: Option<Attachment>,
    /// One picture in several sizes.
    #[serde(default)]
    photo: Vec<Attachment>,
    pub reply_to_message: Option<Box<Message>>,
    pub migrate_to_chat_id: Option<i64>,
    pub migrate_from_chat_id: Option<i64>,
    /// Not proof of who wrote the text: see [`Message::author`].
    pub from: Option<User>,
    sender_chat: Option<IgnoredAny>,
    forward_origin: Option<IgnoredAny>,
    via_bot: Option<IgnoredAny>,
    message_thread_id: Option<i64>,
    #[serde(default)]
    is_topic_message: bool,
}

impl Message {
    /// Its file, or its photo in the largest size. Telegram makes every photo a JPEG.
    pub fn attachment(&self) -> Option<Attachment> {
        let photo = self.photo.iter().max_by_key(|photo| photo.size);
        self.document.clone().or(photo.map(|photo| Attachment {
            name: Some("photo.jpg".to_owned()),
            ..photo.clone()
        }))
    }

    /// The person whose own words these are. Anonymous admins all share one id, and the text of a
    /// forward or of an inline bot was chosen by somebody else, so those have no author.
    pub fn author(&self) -> Option<&User> {
        let is_own =
            self.sender_chat.is_none() && self.forward_origin.is_none() && self.via_bot.is_none();
        self.from.as_ref().filter(|user| is_own && !user.is_bot)
    }

    /// The forum topic. An ordinary thread of replies has an id too, but is not one.
    pub fn topic(&self) -> Option<i64> {
        self.message_thread_id.filter(|_| self.is_topic_message)
    }
}

/// A tap on a button. Its `data` is whatever the sender's app chose to send.
#[derive(Clone, Debug, Deserialize)]
pub struct CallbackQuery {
    pub id: String,
    pub from: User,
    pub message: Option<Message>,
    pub data: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ChatMember {
    /// `creator`, `administrator`, `member`, `restricted`, `left` or `kicked`.
    pub status: String,
    #[serde(default)]
    pub can_manage_topics: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ForumTopic {
    pub message_thread_id: i64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct WebhookInfo {
    /// Empty when there is no webhook.
    pub url: String,
}
