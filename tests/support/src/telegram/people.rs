//! What people do in a chat.

use serde_json::{Value, json};

use super::Telegram;
use super::chat::{Chat, ChatKind, Message, Standing};
use super::files::File;
use super::world::{BOT, World, merged, user};

/// A user's id is also the id of their private chat with the bot.
pub const OWNER: i64 = 5_000_000_001;
pub const STRANGER: i64 = 5_000_000_002;
/// The sender of every anonymous admin's messages.
const ANONYMOUS: i64 = 1_087_968_824;

/// A tap, as Telegram remembers it.
pub(super) struct Query {
    pub id: String,
    pub expired: bool,
    pub answer: Option<String>,
}

/// Someone about to act, in the first chat unless told otherwise.
#[derive(Clone, Copy)]
#[must_use]
pub struct Person<'a> {
    telegram: &'a Telegram,
    id: i64,
    chat: Option<i64>,
    thread: Option<i64>,
    seconds_ago: u64,
    forwarding: bool,
}

/// A tap that has been made.
pub struct Tap<'a> {
    telegram: &'a Telegram,
    index: usize,
    query: Value,
}

impl Telegram {
    pub fn owner(&self) -> Person<'_> {
        self.person(OWNER)
    }

    /// Another member of the group. If the first chat is private, they write in their own.
    pub fn stranger(&self) -> Person<'_> {
        self.person(STRANGER)
    }

    /// An admin who writes in the group's name.
    pub fn anonymous_admin(&self) -> Person<'_> {
        self.person(ANONYMOUS)
    }

    pub fn person(&self, id: i64) -> Person<'_> {
        let is_private = self.world().home().kind == ChatKind::Private;
        Person {
            telegram: self,
            id,
            chat: is_private.then_some(id),
            thread: None,
            seconds_ago: 0,
            forwarding: false,
        }
    }

    /// Queues any update, such as one of a shape that zapbox has never seen.
    pub fn push_update(&self, kind: &str, content: Value) {
        self.shared.change(|world| world.queue.push(kind, content));
    }

    fn push_tap(&self, mut query: Value, expired: bool) -> Tap<'_> {
        self.shared.change(|world| {
            let index = world.queries.len();
            let id = format!("4{index:018}");
            query["id"] = json!(id);
            world.queries.push(Query {
                id,
                expired,
                answer: None,
            });
            world.queue.push("callback_query", query.clone());
            Tap {
                telegram: self,
                index,
                query,
            }
        })
    }
}

impl<'a> Person<'a> {
    /// In a group from [`Telegram::add_group`], or in the private chat with this person's id.
    pub fn in_chat(mut self, chat: i64) -> Self {
        self.chat = Some(chat);
        self
    }

    pub fn in_topic(mut self, thread: i64) -> Self {
        self.thread = Some(thread);
        self
    }

    /// Acted this long ago. After 15 seconds a tap is too old to be answered.
    pub fn seconds_ago(mut self, seconds: u64) -> Self {
        self.seconds_ago = seconds;
        self
    }

    /// Forwards a stranger's words instead of writing them.
    pub fn forwarding(mut self) -> Self {
        self.forwarding = true;
        self
    }

    pub fn send(self, text: &str) -> Message {
        self.write(self.place(), None, text, None)
    }

    /// An empty caption is none.
    pub fn send_document(self, name: &str, bytes: &[u8], caption: &str) -> Message {
        self.send_file(Some(name), bytes, caption)
    }

    /// `bytes` are those of the photo's largest size.
    pub fn send_photo(self, bytes: &[u8], caption: &str) -> Message {
        self.send_file(None, bytes, caption)
    }

    /// Makes a topic in a forum, and returns its id.
    pub fn open_topic(self, name: &str) -> i64 {
        let (chat, _) = self.place();
        self.telegram.shared.change(|world| {
            assert_eq!(world.chats[&chat].kind, ChatKind::Forum);
            let first = world.open_topic(chat, self.id, name.to_owned());
            world.queue.push("message", first.json(&world.chats[&chat]));
            first.id
        })
    }

    pub fn reply(self, to: &Message, text: &str) -> Message {
        self.write((to.chat, to.thread), Some(to), text, None)
    }

    /// Taps a button that `message` had when it was read, even if it has gone since.
    #[track_caller]
    pub fn tap(self, message: &Message, label: &str) -> Tap<'a> {
        self.forge(message, &message.button(label).data)
    }

    /// Sends any `data` as a tap on `message`, as a changed client can.
    pub fn forge(self, message: &Message, data: &str) -> Tap<'a> {
        let world = self.telegram.world();
        let described = match world.message(message.chat, message.id) {
            Some(current) => world.describe(current),
            None => {
                let chat = world.chats[&message.chat].json();
                json!({"chat": chat, "message_id": message.id, "date": 0})
            }
        };
        drop(world);
        let query = json!({
            "from": user(self.id), "message": described, "data": data,
            "chat_instance": message.chat.to_string(),
        });
        self.telegram.push_tap(query, self.seconds_ago > 15)
    }

    fn place(self) -> (i64, Option<i64>) {
        (
            self.chat.unwrap_or_else(|| self.telegram.chat()),
            self.thread,
        )
    }

    fn send_file(self, name: Option<&str>, bytes: &[u8], caption: &str) -> Message {
        let file = File {
            name: name.map(str::to_owned),
            bytes: bytes.into(),
        };
        self.write(self.place(), None, caption, Some(file))
    }

    fn write(
        self,
        (chat, thread): (i64, Option<i64>),
        to: Option<&Message>,
        text: &str,
        file: Option<File>,
    ) -> Message {
        self.telegram.shared.change(|world| {
            (world.chats.entry(chat)).or_insert_with(|| Chat::new(chat, ChatKind::Private));
            let mut message = world.draft(chat, self.id, thread);
            message.text = text.to_owned();
            message.file = file;
            message.reply_to = to.map(|to| to.id);
            message.date -= self.seconds_ago;
            let place = &world.chats[&chat];
            let is_for_bot = text.starts_with('/') || to.is_some_and(|to| to.from == BOT);
            let is_seen = match place.standing {
                Standing::Removed => false,
                Standing::Member => is_for_bot || place.kind == ChatKind::Private,
                Standing::Admin | Standing::TopicManager => true,
            };
            if is_seen {
                world.queue.push("message", self.describe(world, &message));
            }
            world.messages.push(message.clone());
            message
        })
    }

    fn describe(self, world: &World, message: &Message) -> Value {
        let mut described = world.describe(message);
        if let Some(command) = (message.text.split(' ').next()).filter(|it| it.starts_with('/')) {
            let length = command.encode_utf16().count();
            let field = if message.file.is_some() {
                "caption_entities"
            } else {
                "entities"
            };
            described[field] = json!([{"type": "bot_command", "offset": 0, "length": length}]);
        }
        if self.id == ANONYMOUS {
            described["sender_chat"] = described["chat"].clone();
            described["from"] = merged(user(ANONYMOUS), json!({"is_bot": true}));
        }
        if self.forwarding {
            described["forward_origin"] =
                json!({"type": "user", "date": message.date, "sender_user": user(STRANGER)});
        }
        described
    }
}

impl Tap<'_> {
    /// Waits for the bot's answer, and returns the words that the person is shown.
    #[track_caller]
    pub fn answer(&self) -> String {
        self.telegram.wait("an answer to a tap", |telegram| {
            telegram.world().queries[self.index].answer.clone()
        })
    }

    /// The same tap once more.
    pub fn replay(&self) -> Self {
        self.telegram.push_tap(self.query.clone(), false)
    }
}
