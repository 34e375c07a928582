//! Where a session's messages go: its topic, which is made again when it is lost.

use zapbox_store::{Session, Store};

use super::{SendResult, Sender};
use crate::page::shorten;
use crate::platform::{ErrorKind, OutgoingMessage, Platform, PlatformResult, SentMessage};
use crate::question::agent_words;
use crate::tables::{Conversation, Room, chat_link, conversations, remarks, speakers, topics};

/// After losing this many topics with no message between them, a session uses the main chat.
const LOST_TOPICS: u8 = 3;
const LONGEST_NAME: usize = 64;

/// Who has a topic: a conversation, for all its sessions, or else one session.
pub struct Speaker {
    pub id: String,
    pub name: String,
}

impl Speaker {
    pub fn of_session(store: &Store, session: &Session) -> SendResult<Speaker> {
        Ok(match conversations::of_session(store, &session.id)? {
            Some(id) => Speaker::of(&conversations::get(store, &id)?),
            None => Speaker {
                id: session.id.clone(),
                name: agent_words(&session.agent, &session.project, &session.id),
            },
        })
    }

    pub fn of(it: &Conversation) -> Speaker {
        Speaker {
            id: it.id.clone(),
            name: match it.name.as_deref().map(str::trim) {
                None | Some("") => agent_words(&it.agent, &it.project, &it.id),
                Some(name) => shorten(name, LONGEST_NAME),
            },
        }
    }
}

pub struct Destination {
    pub room: Room,
    pub topic: Option<String>,
    pub speaker: Speaker,
}

impl<P: Platform> Sender<'_, P> {
    /// `None` if this turn went into asking for a topic.
    pub(super) async fn destination(
        &mut self,
        room: &Room,
        has_topics: bool,
        speaker: Speaker,
    ) -> SendResult<Option<Destination>> {
        let (store, room) = (self.store, room.clone());
        let has_topic = has_topics && self.lost_topics.get(&speaker.id) < Some(&LOST_TOPICS);
        let topic = topics::get(store, &room, &speaker.id)?.filter(|_| has_topic);
        if topic.is_some() || !has_topic {
            return Ok(Some(Destination {
                room,
                topic,
                speaker,
            }));
        }
        match self.platform.create_topic(&room.chat, &speaker.name).await {
            Ok(topic) => topics::set(store, &room, &speaker.id, Some(&topic))?,
            Err(cause) if cause.kind == ErrorKind::NoTopics => {
                chat_link::move_chat(store, &room.chat, &room.chat, false)?
            }
            Err(cause) if cause.kind == ErrorKind::Refused => {
                self.lost_topics.insert(speaker.id, LOST_TOPICS);
                let text = format!("A session has no topic of its own: {}.", cause.text);
                remarks::add(store, &room, None, None, &text)?;
            }
            Err(cause) => self.recover(&room, cause)?,
        }
        Ok(None)
    }

    /// Returns the message's id, or `None` if the destination turned out to have moved.
    pub(super) async fn send(
        &mut self,
        to: &Destination,
        message: &OutgoingMessage,
    ) -> SendResult<Option<String>> {
        let (chat, topic) = (&to.room.chat, to.topic.as_deref());
        self.note_arrival(to, self.platform.send(chat, topic, message).await)
    }

    /// Learns from the answer to a new message whether its topic is still there.
    pub(super) fn note_arrival(
        &mut self,
        to: &Destination,
        result: PlatformResult<SentMessage>,
    ) -> SendResult<Option<String>> {
        let is_lost = match &result {
            // A message for a deleted topic can also land in the main chat.
            Ok(message) => message.topic != to.topic,
            Err(cause) => cause.kind == ErrorKind::TopicGone,
        };
        let (is_lost, id) = (is_lost && to.topic.is_some(), &to.speaker.id);
        // During an upload, a probe may have found the loss first and made the new topic.
        if is_lost && topics::get(self.store, &to.room, id)? == to.topic {
            topics::set(self.store, &to.room, id, None)?;
            *self.lost_topics.entry(id.clone()).or_default() += 1;
        } else if result.is_ok() && to.topic.is_some() {
            self.lost_topics.remove(id);
        }
        match result {
            Ok(message) => {
                if message.topic.is_none() {
                    speakers::set(self.store, &to.room, &message.id, id)?;
                }
                Ok(Some(message.id))
            }
            Err(_) if is_lost => Ok(None),
            Err(cause) => self.recover(&to.room, cause).map(|()| None),
        }
    }
}
