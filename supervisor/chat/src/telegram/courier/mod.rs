//! Carries out the outbox's jobs, one message each. A job that is not finished comes up again.

mod place;
mod post;
mod upload;

use std::collections::HashMap;
use std::time::Duration;

use zapbox_store::{Delivery, Remark, Room, Store};

use self::place::{Place, Speaker};
use self::upload::Transfer;
use super::types::{self, Content};
use super::{Api, ApiError, html};
use crate::buttons::{self, Button};
use crate::outbox::{Failure, Job};
use crate::pace::Limit;
use crate::page::Page;
use crate::question::{Question, notice_page};
use crate::step;

/// About one message a second in a private chat, and twenty a minute in a group, whose id is negative.
pub fn limit(room: Room) -> Limit {
    Limit {
        messages: 20,
        per: Duration::from_secs(if room.chat < 0 { 60 } else { 20 }),
    }
}

pub struct Courier<'a> {
    api: &'a Api,
    store: &'a Store,

    /// For each speaker.
    lost_topics: HashMap<String, u8>,
    transfer: Option<Transfer>,
}

impl<'a> Courier<'a> {
    pub fn new(api: &'a Api, store: &'a Store) -> Courier<'a> {
        Courier {
            api,
            store,
            lost_topics: HashMap::new(),
            transfer: None,
        }
    }

    pub async fn carry(&mut self, room: Room, is_forum: bool, job: &Job) -> Result<(), Failure> {
        match job {
            Job::Ask(session, question) => {
                let speaker = Speaker::of_session(self.store, session)?;
                if let Some(place) = self.place(room, is_forum, speaker).await? {
                    self.ask(&place, question).await?;
                }
            }
            Job::Notify(session, notice) => {
                let speaker = Speaker::of_session(self.store, session)?;
                if let Some(place) = self.place(room, is_forum, speaker).await? {
                    let content = html::content(&notice_page(session, &notice.text));
                    if self.send(&place, &content).await?.is_some() {
                        self.store.remove_notice(notice.id)?;
                    }
                }
            }
            Job::Say(id, remark) => {
                let content = Content {
                    reply_to: remark.reply_to,
                    is_silent: true,
                    ..Content::plain(&remark.text)
                };
                if let Err(cause) = self
                    .api
                    .send_message(room.chat, remark.topic, &content)
                    .await
                {
                    return self.recover(room, cause).await;
                }
                self.store.remove_remark(*id)?;
            }
            Job::Post(post) => self.post(room, is_forum, post.id).await?,
            Job::Close {
                delivery,
                ending,
                page,
            } => self.close(room, delivery, ending, page.as_ref()).await?,
        }
        Ok(())
    }

    async fn ask(&mut self, place: &Place, question: &Question) -> Result<(), Failure> {
        // Counted in this topic, so that pages which went down with a deleted one are sent again.
        let sent = self
            .store
            .pages_delivered(place.room, place.topic, &question.id)?;
        let (page, offered) = question.page(sent as usize);
        let keys = offered
            .iter()
            .copied()
            .map(key)
            .collect::<Result<Vec<_>, _>>()?;
        let names: Vec<_> = keys
            .iter()
            .zip(offered)
            .map(|(key, button)| (&*key.callback_data, button.name))
            .collect();
        // The row comes first: a tap can overtake the confirmation, or outlive this process.
        let id = self
            .store
            .begin_delivery(place.room, place.topic, &question.id, sent, &names)?;
        let content = Content {
            buttons: keys.chunks(2).map(<[_]>::to_vec).collect(),
            ..html::content(&page)
        };
        let result = self.send(place, &content).await;
        match result {
            Ok(Some(message)) => self.store.confirm_delivery(id, message)?,
            // It may have arrived all the same, and then its buttons must work.
            Err(Failure::Down(_)) => {}
            _ => self.store.cancel_delivery(id)?,
        }
        result.map(drop)
    }

    async fn close(
        &self,
        room: Room,
        delivery: &Delivery,
        ending: &str,
        page: Option<&Page>,
    ) -> Result<(), Failure> {
        let Some(message) = delivery.message else {
            return Ok(self.store.close_delivery(delivery.id)?);
        };
        let edit = match page {
            Some(page) => {
                self.api
                    .edit_message_text(room.chat, message, &html::content(page))
                    .await
            }
            None => self.api.remove_buttons(room.chat, message).await,
        };
        match edit {
            Ok(()) | Err(ApiError::NotModified) => self.store.close_delivery(delivery.id)?,
            Err(cause) => return self.recover(room, cause).await,
        }
        if page.is_none() {
            // New text would take the command's place, and we no longer have that.
            let text = format!("Probe {}: {ending}", delivery.probe);
            self.store.add_remark(&Remark {
                room,
                topic: delivery.topic,
                reply_to: Some(message),
                text,
            })?;
        }
        Ok(())
    }

    /// Follows a group that has moved. Anything else is a failure of one kind or another.
    async fn recover(&self, room: Room, cause: ApiError) -> Result<(), Failure> {
        use ApiError::{
            Forbidden, Migrated, NoRight, RetryAfter, Server, Unauthorized, Unreachable,
        };
        match cause {
            Migrated(chat) if chat != room.chat => {
                let is_forum = self
                    .api
                    .get_chat(chat)
                    .await
                    .is_ok_and(|chat| chat.is_forum);
                Ok(self.store.move_chat(room.chat, chat, is_forum)?)
            }
            RetryAfter(time) => Err(Failure::Hold(time, cause.to_string())),
            Unreachable(_) | Server(_) | Unauthorized | Forbidden(_) | NoRight(_) => {
                Err(Failure::Down(cause.to_string()))
            }
            _ => Err(Failure::Refused(cause.to_string())),
        }
    }
}

fn key(button: &Button) -> Result<types::Button, Failure> {
    Ok(types::Button {
        text: button.label.to_owned(),
        callback_data: buttons::new_data()
            .map_err(step("make a button"))
            .map_err(Failure::Local)?,
        style: button.denies().then_some("danger"),
    })
}
