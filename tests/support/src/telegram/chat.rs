//! Chats and their messages, as a person sees them and as the API describes them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::files::File;
use super::rate::Allowance;
use super::refusal::Refusal;
use super::world::{BOT, merged, user};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChatKind {
    Private,
    /// A basic group, which can migrate.
    Group,
    Supergroup,
    /// A supergroup with topics. The bot starts as [`Standing::TopicManager`].
    Forum,
}

/// What the bot is in a chat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Kicked from a group, or blocked in a private chat.
    Removed,
    /// In a group it sees only commands and replies to itself.
    Member,
    /// An administrator without `can_manage_topics`.
    Admin,
    TopicManager,
}

impl Standing {
    pub(super) fn json(self) -> Value {
        match self {
            Self::Removed => json!({"status": "kicked", "user": user(BOT), "until_date": 0}),
            Self::Member => json!({"status": "member", "user": user(BOT)}),
            Self::Admin | Self::TopicManager => json!({
                "status": "administrator", "user": user(BOT), "can_be_edited": false,
                "is_anonymous": false, "can_manage_chat": true, "can_delete_messages": false,
                "can_manage_video_chats": false, "can_restrict_members": false,
                "can_promote_members": false, "can_change_info": false, "can_invite_users": false,
                "can_post_stories": false, "can_edit_stories": false, "can_delete_stories": false,
                "can_manage_topics": self == Self::TopicManager,
            }),
        }
    }
}

pub(super) struct Topic {
    pub name: String,
    pub closed: bool,
}

pub(super) struct Chat {
    pub id: i64,
    pub kind: ChatKind,
    pub standing: Standing,
    pub topics: BTreeMap<i64, Topic>,
    pub migrated_to: Option<i64>,
    pub last_message: i64,
    pub allowance: Allowance,
}

impl Chat {
    pub fn new(id: i64, kind: ChatKind) -> Self {
        Self {
            id,
            kind,
            standing: match kind {
                ChatKind::Forum => Standing::TopicManager,
                _ => Standing::Member,
            },
            topics: BTreeMap::new(),
            migrated_to: None,
            // So that no topic gets the id 1, which is General's.
            last_message: 1,
            allowance: Allowance::default(),
        }
    }

    pub fn json(&self) -> Value {
        let rest = match self.kind {
            ChatKind::Private => json!({"type": "private", "first_name": "Owner"}),
            ChatKind::Group => json!({"type": "group", "title": "Agents"}),
            ChatKind::Supergroup => json!({"type": "supergroup", "title": "Agents"}),
            ChatKind::Forum => json!({"type": "supergroup", "title": "Agents", "is_forum": true}),
        };
        merged(json!({"id": self.id}), rest)
    }

    /// Whether the bot can still use this chat.
    pub fn admit(&self) -> Result<(), Refusal> {
        if let Some(id) = self.migrated_to {
            return Err(Refusal::migrated(id));
        }
        let cause = match (self.standing, self.kind) {
            (Standing::Removed, ChatKind::Private) => "was blocked by the user",
            (Standing::Removed, ChatKind::Group) => "was kicked from the group chat",
            (Standing::Removed, _) => "was kicked from the supergroup chat",
            _ => return Ok(()),
        };
        Err(Refusal::new(403, format!("Forbidden: bot {cause}")))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Button {
    pub label: String,
    pub data: String,
}

/// A message at one moment. [`super::Telegram::current`] gives it as it is now.
#[derive(Clone, Debug, Default)]
pub struct Message {
    pub id: i64,
    pub chat: i64,
    pub from: i64,
    /// Its forum topic.
    pub thread: Option<i64>,
    /// What a person reads: no markup, and altered as Telegram alters it.
    pub text: String,
    /// The text inside each `pre` or `code`.
    pub code: Vec<String>,
    /// The text as it was sent.
    pub markup: String,
    pub keyboard: Vec<Vec<Button>>,
    pub reply_to: Option<i64>,
    /// Whether it raised no notification.
    pub silent: bool,
    /// Whether Telegram was free to fetch the links in it.
    pub previews: bool,
    pub edits: usize,
    /// The texts that edits have replaced, oldest first.
    pub earlier: Vec<String>,
    /// With a file, `text` is its caption.
    pub file: Option<File>,
    pub date: u64,
}

impl Message {
    pub fn buttons(&self) -> impl Iterator<Item = &Button> {
        self.keyboard.iter().flatten()
    }

    pub fn labels(&self) -> Vec<&str> {
        self.buttons().map(|button| &*button.label).collect()
    }

    pub fn has_buttons(&self) -> bool {
        self.buttons().next().is_some()
    }

    /// The button with this label, or else the first whose label contains it.
    #[track_caller]
    pub fn button(&self, label: &str) -> &Button {
        let exact = self.buttons().find(|button| button.label == label);
        match exact.or_else(|| self.buttons().find(|button| button.label.contains(label))) {
            Some(button) => button,
            None => panic!("no button {label:?} on {self:#?}"),
        }
    }

    pub(super) fn json(&self, chat: &Chat) -> Value {
        let mut message = json!({
            "message_id": self.id, "date": self.date, "chat": chat.json(), "from": user(self.from),
        });
        if !self.text.is_empty() {
            message[if self.file.is_some() {
                "caption"
            } else {
                "text"
            }] = json!(self.text);
        }
        if let Some(file) = &self.file {
            message = merged(message, file.json(self));
        }
        if let Some(thread) = self.thread {
            message["message_thread_id"] = json!(thread);
            message["is_topic_message"] = json!(true);
        }
        if let Some(topic) = chat.topics.get(&self.id) {
            message["forum_topic_created"] = topic.json();
        }
        if self.has_buttons() {
            let button = |it: &Button| json!({"text": it.label, "callback_data": it.data});
            let rows = (self.keyboard.iter()).map(|row| row.iter().map(button).collect::<Value>());
            message["reply_markup"] = json!({"inline_keyboard": rows.collect::<Value>()});
        }
        message
    }
}

impl Topic {
    pub fn json(&self) -> Value {
        json!({"name": self.name, "icon_color": 0x6F_B9F0})
    }
}
