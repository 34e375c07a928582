//! The long poll, and who is listened to. Nothing here waits for a message to be sent.

use std::cell::RefCell;
use std::convert::Infallible;
use std::time::{Duration, SystemTime};

use tokio::sync::{Notify, mpsc};
use tokio::time::sleep;
use zapbox_base::Context;
use zapbox_store::{ChatLink, Medium, Remark, Room, Store};

use super::types::{CallbackQuery, Message, Update};
use super::{Api, ApiError, link};
use crate::Error;
use crate::answers::{self, Heard};
use crate::commands::{Commands, Line, MENU, STALE, Said, split};
use crate::hosts::Hosts;
use crate::pace::Backoff;

/// The longest that Telegram holds a poll.
const HOLD: Duration = Duration::from_secs(50);
/// After a failure, so that we soon know whether it is over.
const SHORT_HOLD: Duration = Duration::from_secs(5);
/// A connection that is this much overdue was lost while the machine slept.
const OVERDUE: Duration = Duration::from_secs(20);
/// Keeps a server that does not hold polls from spinning us.
const BREATH: Duration = Duration::from_millis(100);
/// How many replies to link codes may wait their turn. Further ones are dropped.
const GREETINGS: usize = 100;

pub struct Poller<'a> {
    pub context: &'a Context,
    pub api: &'a Api,
    pub bot: i64,
    pub store: &'a Store,
    /// Why nothing is heard, while that lasts.
    pub trouble: &'a RefCell<Option<String>>,
}

impl Poller<'_> {
    pub async fn run(&self, offset: i64) -> Result<Infallible, Error> {
        // All that takes time runs beside the poll, so that a tap is never stuck behind it.
        let (greetings, mut queue) = mpsc::channel(GREETINGS);
        let greet = async {
            while let Some(reply) = queue.recv().await {
                link::Reply::send(reply, self.api).await;
            }
            std::future::pending().await
        };
        let offer_menu = async {
            // The commands work without it, so a failure is no news.
            let _ = self
                .api
                .set_my_commands(&MENU.map(|(name, _, does)| (name, does)))
                .await;
            std::future::pending().await
        };
        let (mail, hosts) = (Notify::new(), Hosts::new(self.context, self.store));
        let commands = Commands::new(self.api, self.store, &hosts);
        tokio::select! {
            // What a reboot left is cleared up first, or a new prompt would make it look fresh.
            biased;
            failed = hosts.run() => failed,
            failed = self.poll(offset, &greetings, &mail) => failed,
            failed = commands.run(&mail) => failed,
            never = greet => never,
            never = offer_menu => never,
        }
    }

    async fn poll(
        &self,
        mut offset: i64,
        greetings: &mpsc::Sender<link::Reply>,
        mail: &Notify,
    ) -> Result<Infallible, Error> {
        let mut backoff = Backoff::default();
        loop {
            let hold = if backoff.failures == 0 {
                HOLD
            } else {
                SHORT_HOLD
            };
            let updates = tokio::select! {
                updates = self.api.get_updates(offset, hold) => updates,
                () = on_the_wall_clock(hold + OVERDUE) => continue,
            };
            match updates {
                Ok(updates) => {
                    backoff = Backoff::default();
                    self.trouble.replace(None);
                    // Not the highest id ever seen: after a quiet week, ids start anywhere.
                    let Some(last) = updates.last().map(|update| update.update_id) else {
                        sleep(BREATH).await;
                        continue;
                    };
                    updates
                        .into_iter()
                        .try_for_each(|update| self.hear(update, greetings))?;
                    mail.notify_one();
                    // Saved last. Hearing an update twice is harmless, and missing one is not.
                    offset = last.saturating_add(1);
                    self.store.set_chat_offset(self.bot, offset)?;
                }
                Err(cause) => {
                    let pause = backoff.fail();
                    // One failure is no news: any idle connection can be dropped.
                    if backoff.failures > 1 {
                        self.trouble.replace(Some(cause.to_string()));
                        self.store.wake_serve();
                    }
                    match cause {
                        ApiError::RetryAfter(time) => on_the_wall_clock(time).await,
                        _ => sleep(pause).await,
                    }
                }
            }
        }
    }

    fn hear(&self, update: Update, greetings: &mpsc::Sender<link::Reply>) -> Result<(), Error> {
        // Read for each update, so that a link which has just ended lets nothing more through.
        let Some(link) = self
            .store
            .chat_link()?
            .filter(|link| link.bot_id == self.bot)
        else {
            return Ok(());
        };
        if let Some(tap) = update.callback_query {
            let heard = self.tap(&link, &tap)?;
            self.acknowledge(tap.id, heard);
        } else if let Some(message) = update.message {
            self.follow_chat(&link, &message)?;
            let room =
                (message.author()).and_then(|author| owners_room(&link, author.id, &message));
            if let Some(code) = link::code_in(self.store, &link, &message, room.is_some())? {
                if let Some(reply) = link::claim(self.store, &link, &message, &code)? {
                    drop(greetings.try_send(reply));
                }
            } else if let (Some(room), Some(said)) = (room, Said::of(&message)) {
                self.keep(&link, room, &message, &said)?;
            } else if let Some(room) = room {
                self.denies(room, &message, false)?;
            }
        }
        Ok(())
    }

    /// Puts the owner's message in the inbox. A reply to a probe is its answer and no prompt.
    fn keep(
        &self,
        link: &ChatLink,
        room: Room,
        message: &Message,
        said: &Said,
    ) -> Result<(), Error> {
        let is_command = matches!(split(&said.text, &link.bot_name), Line::Command(..));
        if !self.denies(room, message, said.age() < STALE)? || is_command {
            let body = serde_json::json!(said).to_string();
            self.store.receive(room, message.message_id, &body)?;
        }
        Ok(())
    }

    fn tap(&self, link: &ChatLink, tap: &CallbackQuery) -> Result<Heard, Error> {
        if let (Some(message), Some(data)) = (&tap.message, &tap.data)
            && let Some(room) = owners_room(link, tap.from.id, message)
        {
            return Ok(answers::tap(
                self.store,
                Medium::Telegram,
                room,
                message.message_id,
                data,
            )?);
        }
        Ok(Heard::Refused(
            "Only the linked owner can answer, in the linked chat. Nothing changed.".to_owned(),
        ))
    }

    /// Telegram refuses this for an old tap, which changes neither the answer nor the edit.
    fn acknowledge(&self, tap: String, heard: Heard) {
        let api = self.api.clone();
        tokio::spawn(async move {
            match heard {
                Heard::Recorded(text) => api.answer_callback_query(&tap, &text, false).await,
                Heard::Refused(text) => api.answer_callback_query(&tap, &text, true).await,
            }
        });
    }

    /// Whether it is a reply to a probe, which it then denies.
    fn denies(&self, room: Room, message: &Message, is_fresh: bool) -> Result<bool, Error> {
        // In a forum, a message that replies to nothing names its topic's first message.
        let asked = (message.reply_to_message.as_ref())
            .filter(|asked| Some(asked.message_id) != message.topic());
        let Some(asked) = asked else {
            return Ok(false);
        };
        let heard = answers::reply(
            self.store,
            Medium::Telegram,
            room,
            asked.message_id,
            (message.text.as_ref().or(message.caption.as_ref()))
                .map(|text| zapbox_config::scrubbed(self.context, text)),
        )?;
        let is_probe = heard.is_some();
        if let Some(Heard::Refused(text)) = heard
            && is_fresh
        {
            self.store.add_remark(&Remark {
                room,
                topic: message.topic(),
                reply_to: Some(message.message_id),
                text,
            })?;
        }
        Ok(is_probe)
    }

    /// Only Telegram can write these fields, so it does not matter who sent the message.
    fn follow_chat(&self, link: &ChatLink, message: &Message) -> Result<(), Error> {
        let Some(now) = &link.binding else {
            return Ok(());
        };
        // The old group's last message may have moved the link already, but only the new group's
        // first one says whether it is a forum.
        let from = (message.migrate_from_chat_id)
            .filter(|&old| old == now.chat)
            .unwrap_or(message.chat.id);
        // A private chat has no flag for its topics: only a message in one shows that it has them.
        let has_private_topics =
            message.chat.kind == "private" && (now.is_forum || message.topic().is_some());
        let to = (
            message.migrate_to_chat_id.unwrap_or(message.chat.id),
            message.chat.is_forum || has_private_topics,
        );
        if now.chat == from && (now.chat, now.is_forum) != to {
            self.store.move_chat(from, to.0, to.1)?;
        }
        Ok(())
    }
}

/// The linked room, if this is the linked owner acting in it.
fn owners_room(link: &ChatLink, user: i64, message: &Message) -> Option<Room> {
    let owner = link.binding.as_ref()?.owner;
    link.room()
        .filter(|room| user == owner && message.chat.id == room.chat)
}

/// Timers stand still while a laptop sleeps. The wall clock does not.
async fn on_the_wall_clock(time: Duration) {
    let start = SystemTime::now();
    while let Some(left) = start
        .elapsed()
        .ok()
        .and_then(|passed| time.checked_sub(passed))
    {
        sleep(left.min(SHORT_HOLD)).await;
    }
}
