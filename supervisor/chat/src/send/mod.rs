//! Carries out the queue's jobs, one message each. A job that is not finished comes up again.

mod destination;
mod post;
mod post_order;
mod queue;
mod upload;

use std::collections::HashMap;
use std::time::Duration;

use zapbox_store::Store;

use self::destination::{Destination, Speaker};
use self::upload::Transfer;
use crate::page::Page;
use crate::platform::{ErrorKind, OutgoingMessage, Platform, PlatformError};
use crate::question::{Question, notice_page};
use crate::tables::{Delivery, Room, chat_link, deliveries, remarks};
use crate::{buttons, step};

pub use self::post_order::Capacity;
pub use self::queue::{Job, SendQueue};

type SendResult<T = ()> = Result<T, SendError>;

/// Why a job was not done. Each text is escaped for display.
pub enum SendError {
    /// The chat asks for a pause.
    Hold(Duration, String),
    /// No message can be sent for now.
    Down(String),
    /// This message cannot be sent, though others may.
    Refused(String),
    Local(crate::Error),
}

impl From<zapbox_store::Error> for SendError {
    fn from(cause: zapbox_store::Error) -> SendError {
        SendError::Local(cause.into())
    }
}

pub struct Sender<'a, P> {
    platform: &'a P,
    store: &'a Store,
    /// For each speaker.
    lost_topics: HashMap<String, u8>,
    transfer: Option<Transfer>,
}

impl<'a, P: Platform> Sender<'a, P> {
    pub fn new(platform: &'a P, store: &'a Store) -> Self {
        Sender {
            platform,
            store,
            lost_topics: HashMap::new(),
            transfer: None,
        }
    }

    pub async fn perform(&mut self, room: &Room, has_topics: bool, job: &Job) -> SendResult {
        let store = self.store;
        match job {
            Job::Ask(session, question) => {
                let speaker = Speaker::of_session(store, session)?;
                if let Some(to) = self.destination(room, has_topics, speaker).await? {
                    self.ask(&to, question).await?;
                }
            }
            Job::Notify(session, notice) => {
                let speaker = Speaker::of_session(store, session)?;
                let message = OutgoingMessage::new(P::render(&notice_page(session, &notice.text)));
                if let Some(to) = self.destination(room, has_topics, speaker).await?
                    && self.send(&to, &message).await?.is_some()
                {
                    store.remove_notice(notice.id)?;
                }
            }
            Job::Remark(remark) => {
                let message = OutgoingMessage {
                    reply_to: remark.reply_to.clone(),
                    is_silent: true,
                    ..OutgoingMessage::new(P::render(&Page::default().plain(&remark.text)))
                };
                let topic = remark.topic.as_deref();
                match self.platform.send(&room.chat, topic, &message).await {
                    Ok(_) => remarks::remove(store, remark.id)?,
                    Err(cause) => self.recover(room, cause)?,
                }
            }
            Job::Post(post) => self.post(room, has_topics, post).await?,
            Job::Close(delivery, ending, page) => self.close(room, delivery, ending, page).await?,
        }
        Ok(())
    }

    async fn ask(&mut self, to: &Destination, question: &Question) -> SendResult {
        let (store, topic) = (self.store, to.topic.as_deref());
        // Counted in this topic, so that pages which went down with a deleted one are sent again.
        let sent = deliveries::pages_delivered(store, &to.room, topic, &question.id)?;
        let (page, offered) = question.page(sent as usize, store.now());
        let mut message = OutgoingMessage::new(P::render(&page));
        for button in offered {
            let data = buttons::random_hex().map_err(step("make a button"));
            let data = data.map_err(SendError::Local)?;
            message.buttons.push((button, data));
        }
        // The row comes first: a tap can overtake the confirmation, or outlive this process.
        let id = deliveries::begin(store, &to.room, topic, &question.id, sent, &message.buttons)?;
        let result = self.send(to, &message).await;
        match &result {
            Ok(Some(message)) => deliveries::confirm(store, id, message)?,
            // It may have arrived all the same, and then its buttons must work.
            Err(SendError::Down(_)) => {}
            _ => deliveries::cancel(store, id)?,
        }
        result.map(drop)
    }

    async fn close(
        &self,
        room: &Room,
        delivery: &Delivery,
        ending: &str,
        page: &Option<Page>,
    ) -> SendResult {
        let (chat, markup) = (&room.chat, page.as_ref().map(P::render));
        if let Some(message) = &delivery.message
            && let Err(cause) = self.platform.edit(chat, message, markup.as_deref()).await
        {
            return self.recover(room, cause);
        }
        deliveries::close(self.store, delivery.id)?;
        if page.is_none() {
            // New text would take the command's place, and we no longer have that.
            let text = format!("Probe {}: {ending}", delivery.probe);
            let (topic, message) = (delivery.topic.as_deref(), delivery.message.as_deref());
            remarks::add(self.store, room, topic, message, &text)?;
        }
        Ok(())
    }

    /// Follows a chat that has moved. Anything else is a failure of one kind or another.
    fn recover(&self, room: &Room, cause: PlatformError) -> SendResult {
        match cause.kind {
            ErrorKind::ChatMoved { to, has_topics } if to != room.chat => Ok(chat_link::move_chat(
                self.store, &room.chat, &to, has_topics,
            )?),
            ErrorKind::RetryAfter(time) => Err(SendError::Hold(time, cause.text)),
            ErrorKind::Failed | ErrorKind::Blocked => Err(SendError::Down(cause.text)),
            _ => Err(SendError::Refused(cause.text)),
        }
    }
}
