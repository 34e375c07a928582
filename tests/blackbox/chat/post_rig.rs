//! A stand-in for a conversation's host: it writes to the store, so that a test can watch `serve`.

use std::time::SystemTime;

use zapbox_chat::tables::{Conversation, PostKind, Room, Verbosity, conversations, posts, spool};
use zapbox_store::Store;
use zapbox_test_support::telegram::{BOT, ChatKind, Message, Telegram};
use zapbox_test_support::{Running, Scratch, hand_over, wait_until};

use crate::chat::telegram::linked;

pub struct Rig {
    pub store: Store,
    pub telegram: Telegram,
    pub scratch: Scratch,
}

impl Rig {
    /// With the conversation `a`.
    pub fn new(kind: ChatKind) -> Rig {
        let (scratch, telegram) = linked(kind);
        let store = Store::open(&scratch.state()).unwrap();
        let rig = Rig {
            store,
            telegram,
            scratch,
        };
        rig.open("a");
        rig
    }

    pub fn room(&self) -> Room {
        Room {
            bot: BOT.to_string(),
            chat: self.telegram.chat().to_string(),
        }
    }

    pub fn open(&self, id: &str) {
        let conversation = Conversation {
            agent_cost: 0.0,
            id: id.to_owned(),
            room: self.room(),
            name: Some(format!("topic {id}")),
            agent: "codex".to_owned(),
            project: self.scratch.project(),
            model: None,
            mode: None,
            asks_all: false,
            verbosity: Verbosity::Trace,
            approve: Vec::new(),
            agent_session: None,
            forked_from: None,
            session: None,
            last_turn: None,
            is_open: true,
            active: SystemTime::now(),
        };
        conversations::put(&self.store, &conversation).unwrap();
    }

    pub fn post(&self, kind: PostKind, text: &str) -> i64 {
        posts::add(&self.store, "a", kind, text).unwrap()
    }

    pub fn repeat(&self, count: usize, kind: PostKind, text: &str) {
        for _ in 0..count {
            self.post(kind, text);
        }
    }

    pub fn document(&self, name: &str, bytes: &[u8]) {
        let file = format!("{}{}", spool::OUTGOING, fastrand::u64(..));
        std::fs::write(spool::folder(&self.store, "a").unwrap().join(&file), bytes).unwrap();
        hand_over(self.scratch.state().join("spool"));
        posts::add_document(&self.store, "a", name, &file).unwrap();
    }

    pub fn serve(&self) -> Running<'_> {
        self.scratch.zapbox(["serve"]).spawn()
    }

    /// Waits until nothing is left to send, and returns the chat.
    pub fn delivered(&self) -> Vec<Message> {
        wait_until("every post is delivered", || {
            posts::due(&self.store, &self.room()).unwrap().is_empty()
        });
        self.telegram.messages()
    }

    pub fn texts(&self) -> Vec<String> {
        self.delivered().into_iter().map(|it| it.text).collect()
    }
}
