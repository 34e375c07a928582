//! Switches for what goes wrong: on the wire, with the bot, and in the chat.

use serde_json::{Value, json};

use super::Telegram;
use super::chat::{ChatKind, Message, Standing};
use super::methods::Call;
use super::people::OWNER;
use super::world::{World, merged, new_token, now, user};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// 429. The chat refuses every write for that many seconds.
    RetryAfter(u64),
    /// 409, as if another program had polled.
    Conflict,
    /// 502, with a page of HTML in place of the envelope.
    BadGateway,
    /// Any status and description, in the envelope.
    Error(u16, &'static str),
    /// No effect and no reply. [`Telegram::heal`] closes the connection.
    Hang,
    /// The request has its effect, and then the connection closes.
    LostReply,
}

pub(super) struct Planned {
    method: &'static str,
    fault: Fault,
    left: usize,
}

impl Planned {
    fn covers(&self, call: &Call) -> bool {
        self.method == "*" || self.method == call.method
    }
}

impl World {
    pub fn take_fault(&mut self, call: &Call) -> Option<Fault> {
        let planned = (self.faults.iter_mut()).find(|it| it.left > 0 && it.covers(call))?;
        planned.left -= 1;
        let fault = planned.fault;
        let chat = (call.parameters["chat_id"].as_i64()).and_then(|id| self.chats.get_mut(&id));
        if let (Fault::RetryAfter(seconds), Some(chat)) = (fault, chat) {
            chat.allowance.bar(seconds);
        }
        Some(fault)
    }

    pub fn hangs(&self, call: &Call) -> bool {
        (self.faults.iter()).any(|planned| planned.fault == Fault::Hang && planned.covers(call))
    }

    /// Tells the bot of something that the owner did to a chat.
    fn announce(&mut self, chat: i64, thread: Option<i64>, event: Value) {
        let message = self.draft(chat, OWNER, thread);
        (self.queue).push("message", merged(message.json(&self.chats[&chat]), event));
    }
}

impl Telegram {
    /// Fails the next `times` calls of `method`, or of any method for `"*"`. A poll that already
    /// waits is not a next call. Fetching a file is the method `"download"`.
    pub fn fail(&self, method: &'static str, times: usize, fault: Fault) {
        self.world().faults.push(Planned {
            method,
            fault,
            left: times,
        });
    }

    /// Fails every call of `method` until [`Self::heal`].
    pub fn keep_failing(&self, method: &'static str, fault: Fault) {
        self.fail(method, usize::MAX, fault);
    }

    /// Ends every planned fault.
    pub fn heal(&self) {
        self.shared.change(|world| world.faults.clear());
    }

    /// Cuts every connection and refuses new ones, until [`Self::go_online`].
    pub fn go_offline(&self) {
        self.server.refuse();
    }

    pub fn go_online(&self) {
        self.server.accept();
    }

    pub fn lift_rate_limits(&self) {
        self.world().unlimited = true;
    }

    /// Revokes the token, as BotFather does, and returns the new one.
    pub fn change_token(&self) -> String {
        self.shared.change(|world| world.token = new_token());
        self.token()
    }

    /// As if another program had set one.
    pub fn set_webhook(&self) {
        self.shared.change(|world| world.queue.webhook = true);
    }

    pub fn has_webhook(&self) -> bool {
        self.world().queue.webhook
    }

    /// As if another program had once polled with this `allowed_updates`.
    pub fn restrict_updates(&self, kinds: &[&str]) {
        self.world().queue.allowed = kinds.iter().map(|kind| json!(kind)).collect();
    }

    /// Numbers updates from `id` on, as Telegram may after a quiet week.
    pub fn renumber_updates(&self, id: i64) {
        self.world().queue.next_id = id;
    }

    /// Drops the taps that the bot has not fetched, as Telegram does after 150 seconds.
    pub fn lose_taps(&self) {
        (self.world().queue.pending).retain(|update| update.get("callback_query").is_none());
    }

    /// Promotes, demotes, kicks or blocks the bot in the first chat.
    pub fn set_standing(&self, standing: Standing) {
        self.shared.change(|world| {
            let chat = world.home();
            let old = std::mem::replace(&mut chat.standing, standing);
            let change = json!({
                "chat": chat.json(), "from": user(OWNER), "date": now(),
                "old_chat_member": old.json(), "new_chat_member": standing.json(),
            });
            world.queue.push("my_chat_member", change);
        });
    }

    /// Upgrades the first chat, a basic group, to `kind`, and returns its new id.
    pub fn migrate(&self, kind: ChatKind) -> i64 {
        self.shared.change(|world| {
            assert_eq!(world.home().kind, ChatKind::Group, "only a group migrates");
            let (old, new) = (world.home, world.add_chat(kind));
            world.home().migrated_to = Some(new);
            world.home = new;
            world.announce(old, None, json!({"migrate_to_chat_id": new}));
            world.announce(new, None, json!({"migrate_from_chat_id": old}));
            new
        })
    }

    /// Deletes a topic and its messages. The bot is not told.
    pub fn delete_topic(&self, thread: i64) {
        let mut world = self.world();
        world.home().topics.remove(&thread).expect("a topic");
        let place = (world.home, Some(thread));
        (world.messages).retain(|message| (message.chat, message.thread) != place);
    }

    /// Closes a topic, even to a bot that manages topics.
    pub fn close_topic(&self, thread: i64) {
        self.shared.change(|world| {
            world
                .home()
                .topics
                .get_mut(&thread)
                .expect("a topic")
                .closed = true;
            world.announce(world.home, Some(thread), json!({"forum_topic_closed": {}}));
        });
    }

    /// Deletes a message. The bot is not told.
    pub fn delete(&self, message: &Message) {
        (self.world().messages).retain(|it| (it.chat, it.id) != (message.chat, message.id));
    }
}
