//! Waits for the chat's events, and decides who is listened to. Nothing here waits for a message to be sent.

mod answers;
mod link;

use std::cell::RefCell;
use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::{Notify, mpsc};
use tokio::time::sleep;
use zapbox_base::Context;
use zapbox_store::Store;

use self::link::LinkReply;
use crate::Error;
use crate::commands::{Commands, Line, menu, split};
use crate::hosts::Hosts;
use crate::message::{ChatMessage, STALE};
use crate::platform::{ChatEvent, ErrorKind, Platform};
use crate::rate_limit::Backoff;
use crate::tables::{ChatLink, Room, chat_link, inbox, remarks};

/// How long one call waits for an event.
const HOLD: Duration = Duration::from_secs(50);
/// After a failure, so that we soon know whether it is over.
const SHORT_HOLD: Duration = Duration::from_secs(5);
/// A connection that is this much overdue was lost while the machine slept.
const OVERDUE: Duration = Duration::from_secs(20);
/// Keeps a server that does not hold polls from spinning us.
const PAUSE_WHEN_EMPTY: Duration = Duration::from_millis(100);
/// How many replies to link codes may wait their turn. Further ones are dropped.
const MOST_LINK_REPLIES: usize = 100;

pub struct Receiver<'a, P> {
    pub context: &'a Context,
    pub platform: &'a P,
    pub bot: &'a str,
    pub store: &'a Store,
    /// Why nothing is received, while that lasts.
    pub failure: &'a RefCell<Option<String>>,
}

impl<P: Platform> Receiver<'_, P> {
    pub async fn run(&self, cursor: Option<String>) -> Result<Infallible, Error> {
        // All that takes time runs beside the poll, so that a tap is never stuck behind it.
        let (link_replies, mut queue) = mpsc::channel(MOST_LINK_REPLIES);
        let reply_to_codes = async {
            while let Some(reply) = queue.recv().await {
                LinkReply::send(reply, self.platform, self.bot).await;
            }
            std::future::pending().await
        };
        let offer_menu = async {
            let commands = menu().map(|(name, _, effect)| (name, effect));
            self.platform.publish_commands(&commands).await;
            std::future::pending().await
        };
        let (inbox_changed, hosts) = (Notify::new(), Hosts::new(self.context, self.store));
        let commands = Commands {
            platform: self.platform,
            store: self.store,
            hosts: &hosts,
            previews: Default::default(),
        };
        tokio::select! {
            // What a reboot left is cleared up first, or a new prompt would make it look fresh.
            biased;
            failed = hosts.run() => failed,
            failed = self.poll(cursor, &link_replies, &inbox_changed) => failed,
            failed = commands.run(&inbox_changed) => failed,
            never = reply_to_codes => never,
            never = offer_menu => never,
        }
    }

    async fn poll(
        &self,
        mut cursor: Option<String>,
        link_replies: &mpsc::Sender<LinkReply>,
        inbox_changed: &Notify,
    ) -> Result<Infallible, Error> {
        let mut backoff = Backoff::default();
        loop {
            let hold = match backoff.failures {
                0 => HOLD,
                _ => SHORT_HOLD,
            };
            let batch = tokio::select! {
                batch = self.platform.receive(cursor.as_deref(), hold) => batch,
                () = self.sleep_by_the_clock(hold + OVERDUE) => continue,
            };
            match batch {
                Ok(batch) => {
                    backoff = Backoff::default();
                    self.failure.replace(None);
                    let Some(next) = batch.cursor else {
                        sleep(PAUSE_WHEN_EMPTY).await;
                        continue;
                    };
                    for event in batch.events {
                        self.handle(event, link_replies)?;
                    }
                    inbox_changed.notify_one();
                    // Saved last. Receiving an event twice is harmless, and missing one is not.
                    chat_link::set_cursor(self.store, self.bot, &next)?;
                    cursor = Some(next);
                }
                Err(cause) => {
                    let pause = backoff.fail();
                    // One failure is no news: any idle connection can be dropped.
                    if backoff.failures > 1 {
                        self.failure.replace(Some(cause.text));
                        self.store.wake_serve();
                    }
                    match cause.kind {
                        ErrorKind::RetryAfter(time) => self.sleep_by_the_clock(time).await,
                        _ => sleep(pause).await,
                    }
                }
            }
        }
    }

    fn handle(
        &self,
        event: ChatEvent,
        link_replies: &mpsc::Sender<LinkReply>,
    ) -> Result<(), Error> {
        let store = self.store;
        // Read for each event, so that a link which has just ended lets nothing more through.
        let Some(link) = chat_link::get(store)?.filter(|link| link.bot_id == self.bot) else {
            return Ok(());
        };
        match event {
            ChatEvent::Tap(tap) => {
                let (result, platform) = (answers::tap(store, &link, &tap)?, self.platform.clone());
                tokio::task::spawn_local(async move {
                    let (Ok(text) | Err(text)) = &result;
                    platform.acknowledge(&tap.id, text, result.is_err()).await
                });
            }
            ChatEvent::Message(incoming) => {
                let room = (link.owners_room(&incoming.message.author, &incoming.chat))
                    .filter(|_| incoming.author_name.is_some());
                if let Some(code) = link::code_in(store, &link, &incoming.message, room.is_some())?
                {
                    if let Some(reply) = link::claim(store, &link, incoming, &code)? {
                        drop(link_replies.try_send(reply));
                    }
                } else if let Some(room) = room {
                    self.handle_owners_message(&link, &room, &incoming.message)?;
                }
            }
            ChatEvent::ChatState {
                from,
                to,
                has_topics,
            } => {
                if let Some(now) = link.binding.filter(|now| now.chat == from) {
                    let has_topics = has_topics.unwrap_or(now.has_topics);
                    if from != to || has_topics != now.has_topics {
                        chat_link::move_chat(store, &from, &to, has_topics)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Puts it in the inbox. A reply to a probe denies the probe, and is no prompt.
    fn handle_owners_message(
        &self,
        link: &ChatLink,
        room: &Room,
        message: &ChatMessage,
    ) -> Result<(), Error> {
        let store = self.store;
        let denial = answers::reply(self.context, store, link, room, message)?;
        // Such as a sticker.
        if message.text.is_empty() && message.files.is_empty() {
            return Ok(());
        }
        if let Some(Err(text)) = &denial
            && message.age(store.now()) < STALE
        {
            let topic = message.topic.as_deref();
            remarks::add(store, room, topic, Some(&message.id), text)?;
        }
        if denial.is_none() || matches!(split(&message.text, &link.bot_name), Line::Command(..)) {
            inbox::add(store, room, &message.id, Some(message))?;
        }
        Ok(())
    }

    /// Timers stand still while a laptop sleeps. The wall clock does not.
    async fn sleep_by_the_clock(&self, time: Duration) {
        let start = self.store.now();
        while let Ok(passed) = self.store.now().duration_since(start)
            && let Some(left) = time.checked_sub(passed)
        {
            sleep(left.min(SHORT_HOLD)).await;
        }
    }
}
