//! All that the fake knows, behind one lock.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::chat::{Chat, ChatKind, Message};
use super::faults::Planned;
use super::observe::Request;
use super::people::{OWNER, Query};
use super::refusal::Refusal;
use super::updates::Queue;

pub const BOT: i64 = 7_000_000_001;
pub const BOT_NAME: &str = "zapbox_test_bot";

pub(super) struct Shared {
    world: Mutex<World>,
    changed: Condvar,
}

impl Shared {
    pub fn new(kind: ChatKind) -> Self {
        let mut world = World {
            token: new_token(),
            ..World::default()
        };
        world.home = world.add_chat(kind);
        Self {
            world: Mutex::new(world),
            changed: Condvar::new(),
        }
    }

    /// Ignores poison, so that a failing test can still print what happened.
    pub fn lock(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the world, and has every waiting request look at it again.
    pub fn change<T>(&self, change: impl FnOnce(&mut World) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }

    /// Waits until `ready` holds, `limit` has passed or the test has ended.
    pub fn wait(&self, limit: Duration, ready: impl Fn(&World) -> bool) -> MutexGuard<'_, World> {
        self.changed
            .wait_timeout_while(self.lock(), limit, |world| !world.ended && !ready(world))
            .unwrap_or_else(PoisonError::into_inner)
            .0
    }
}

#[derive(Default)]
pub(super) struct World {
    pub token: String,
    pub home: i64,
    pub chats: BTreeMap<i64, Chat>,
    /// Everyone's, in every chat, oldest first.
    pub messages: Vec<Message>,
    pub queries: Vec<Query>,
    pub queue: Queue,
    pub faults: Vec<Planned>,
    pub unlimited: bool,
    /// The names in the menu of commands.
    pub menu: Vec<String>,
    pub requests: Vec<Request>,
    /// How many of them belong to the test's set-up.
    pub forgotten_requests: usize,
    pub violations: Vec<String>,
    pub ended: bool,
}

impl World {
    /// Ids take more than 32 bits, as real ones may.
    pub fn add_chat(&mut self, kind: ChatKind) -> i64 {
        let count = i64::try_from(self.chats.len()).expect("few chats");
        let id = match kind {
            ChatKind::Private => OWNER,
            ChatKind::Group => -4_000_000_000 - count,
            ChatKind::Supergroup | ChatKind::Forum => -1_002_000_000_000 - count,
        };
        self.chats.insert(id, Chat::new(id, kind));
        id
    }

    pub fn chat(&mut self, id: i64) -> Result<&mut Chat, Refusal> {
        (self.chats.get_mut(&id)).ok_or_else(|| Refusal::bad("chat not found"))
    }

    pub fn home(&mut self) -> &mut Chat {
        self.chats.get_mut(&self.home).expect("the first chat")
    }

    pub fn message(&self, chat: i64, id: i64) -> Option<&Message> {
        (self.messages.iter()).find(|message| (message.chat, message.id) == (chat, id))
    }

    /// A message with the chat's next id. It is in no chat until it is pushed to `messages`.
    pub fn draft(&mut self, chat: i64, from: i64, thread: Option<i64>) -> Message {
        let chat = self.chats.get_mut(&chat).expect("a known chat");
        chat.last_message += 1;
        Message {
            id: chat.last_message,
            chat: chat.id,
            from,
            thread,
            date: now(),
            ..Message::default()
        }
    }

    /// A message as the API gives it, with the one that it replies to.
    pub fn describe(&self, message: &Message) -> Value {
        let chat = &self.chats[&message.chat];
        let mut described = message.json(chat);
        // In a topic, a message that replies to nothing replies to the topic's first message.
        let parent = (message.reply_to.or(message.thread)).and_then(|id| self.message(chat.id, id));
        if let Some(parent) = parent {
            described["reply_to_message"] = parent.json(chat);
            if chat.kind == ChatKind::Supergroup {
                described["message_thread_id"] = json!(parent.id);
            }
        }
        described
    }
}

pub(super) fn new_token() -> String {
    let secret: String = (0..32).map(|_| fastrand::alphanumeric()).collect();
    format!("{BOT}:AA-{secret}")
}

pub(super) fn now() -> u64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed();
    elapsed.expect("a clock past 1970").as_secs()
}

pub(super) fn user(id: i64) -> Value {
    match id {
        BOT => json!({"id": id, "is_bot": true, "first_name": "zapbox", "username": BOT_NAME}),
        // Every person has the same name, since only the id tells them apart.
        _ => json!({"id": id, "is_bot": false, "first_name": "Owner"}),
    }
}

/// Adds the fields of `more` to `object`.
pub(super) fn merged(mut object: Value, more: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), more) {
        fields.extend(more);
    }
    object
}
