//! What a test can see: the chat as a person reads it, and the requests behind it.

use std::time::Instant;

use serde_json::Value;

use super::Telegram;
use super::chat::Message;
use super::world::BOT;
use crate::LIMIT;
use crate::wait::poll;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub parameters: Value,
    /// When it arrived.
    pub at: Instant,
    /// The status and the body. `None` while it waits, and if the client never got one.
    pub reply: Option<(u16, Value)>,
}

impl Request {
    pub fn status(&self) -> Option<u16> {
        self.reply.as_ref().map(|(status, _)| *status)
    }
}

impl Telegram {
    /// What the bot has written, in every chat, oldest first.
    pub fn messages(&self) -> Vec<Message> {
        let mut messages = self.world().messages.clone();
        messages.retain(|message| {
            message.from == BOT && (!message.text.is_empty() || message.file.is_some())
        });
        messages
    }

    /// Those of them that are in a topic, or in the main chat for `None`.
    pub fn messages_in(&self, thread: Option<i64>) -> Vec<Message> {
        let mut messages = self.messages();
        messages.retain(|message| message.thread == thread);
        messages
    }

    /// Waits for a document of this name from the bot, and returns its message and its content.
    #[track_caller]
    pub fn wait_for_document(&self, name: &str) -> (Message, Vec<u8>) {
        self.wait(&format!("the document {name:?}"), |this| {
            this.messages().into_iter().find_map(|message| {
                let file = message.file.clone()?;
                (file.name? == name).then(|| (message, file.bytes.to_vec()))
            })
        })
    }

    /// The commands that the bot has put in the chat's menu.
    pub fn menu(&self) -> Vec<String> {
        self.world().menu.clone()
    }

    /// `message` as it is now.
    #[track_caller]
    pub fn current(&self, message: &Message) -> Message {
        let current = self.world().message(message.chat, message.id).cloned();
        current.expect("a message that has not been deleted")
    }

    /// The id and the name of each topic in the first chat.
    pub fn topics(&self) -> Vec<(i64, String)> {
        let mut world = self.world();
        let topics = world.home().topics.iter();
        topics.map(|(&id, it)| (id, it.name.clone())).collect()
    }

    /// The calls of `method` so far, or of every method for `"*"`.
    pub fn requests(&self, method: &str) -> Vec<Request> {
        let world = self.world();
        let wanted = |request: &&Request| method == "*" || request.method == method;
        let requests = &world.requests[world.forgotten_requests..];
        requests.iter().filter(wanted).cloned().collect()
    }

    /// How many replies had this status, such as 409 or 429.
    pub fn count_status(&self, status: u16) -> usize {
        let requests = self.requests("*").into_iter();
        requests.filter(|it| it.status() == Some(status)).count()
    }

    /// Waits until `attempt` gives a value.
    #[track_caller]
    pub fn wait<T>(&self, what: &str, mut attempt: impl FnMut(&Self) -> Option<T>) -> T {
        match poll(LIMIT, || attempt(self)) {
            Some(value) => value,
            None => panic!("waited in vain for {what} in Telegram"),
        }
    }

    /// Waits for a message from the bot that contains `text`, and returns the oldest.
    #[track_caller]
    pub fn wait_for_text(&self, text: &str) -> Message {
        self.wait(&format!("{text:?}"), |this| {
            (this.messages().into_iter()).find(|message| message.text.contains(text))
        })
    }

    /// Waits for a message with buttons, and returns the oldest.
    #[track_caller]
    pub fn probe(&self) -> Message {
        self.probes(1).remove(0)
    }

    /// Waits until at least `count` messages have buttons together.
    #[track_caller]
    pub fn probes(&self, count: usize) -> Vec<Message> {
        self.wait(&format!("{count} message(s) with buttons"), |this| {
            let mut messages = this.messages();
            messages.retain(Message::has_buttons);
            (messages.len() >= count).then_some(messages)
        })
    }

    /// Waits until `message` has lost its buttons, and returns it as it is then.
    #[track_caller]
    pub fn settled(&self, message: &Message) -> Message {
        self.wait("the buttons to go", |this| {
            Some(this.current(message)).filter(|now| !now.has_buttons())
        })
    }

    /// Waits for at least `count` calls of `method`, answered or not.
    #[track_caller]
    pub fn wait_for_requests(&self, method: &str, count: usize) -> Vec<Request> {
        self.wait(&format!("{count} call(s) of {method}"), |this| {
            Some(this.requests(method)).filter(|requests| requests.len() >= count)
        })
    }

    /// Waits until a poll is being held. That of a killed `serve` counts, as it does for Telegram.
    #[track_caller]
    pub fn wait_for_poll(&self) {
        self.wait("a long poll", |this| {
            this.world().queue.is_awaited.then_some(())
        });
    }

    /// Waits until the bot has confirmed every update, which is how to know that it ignored one.
    #[track_caller]
    pub fn wait_until_read(&self) {
        self.wait("every update to be confirmed", |this| {
            this.world().queue.pending.is_empty().then_some(())
        });
    }

    /// Every request and its reply, which a failing test prints.
    pub fn transcript(&self) -> String {
        let lines = self.requests("*").into_iter().map(|request| {
            let reply = (request.reply).map_or("nothing".to_owned(), |(_, body)| body.to_string());
            let parameters = request.parameters.to_string();
            format!("{} {parameters:.700}\n  -> {reply:.400}\n", request.method)
        });
        lines.collect()
    }
}
