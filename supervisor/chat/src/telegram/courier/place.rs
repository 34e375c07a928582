//! Where a session's messages go: its topic, which is made again when it is lost.

use zapbox_store::{Conversation, Remark, Room, Session, Store};

use super::Courier;
use crate::outbox::Failure;
use crate::page::shorten;
use crate::question::{agent_words, session_words};
use crate::telegram::ApiError;
use crate::telegram::types::{Content, Message};

/// After losing this many topics with no message between them, a session uses the main chat.
const LOST_TOPICS: u8 = 3;
const LONGEST_NAME: usize = 64;

/// Who has a topic: a conversation, for all its sessions, or else one session.
pub struct Speaker {
    pub id: String,
    pub name: String,
}

impl Speaker {
    pub fn of_session(store: &Store, session: &Session) -> Result<Speaker, Failure> {
        Ok(match store.conversation_of(&session.id)? {
            Some(id) => Speaker::of(&store.conversation(&id)?),
            None => Speaker {
                id: session.id.clone(),
                name: session_words(session),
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

pub struct Place {
    pub room: Room,
    pub topic: Option<i64>,
    pub speaker: Speaker,
}

impl Courier<'_> {
    /// `None` if this turn went into asking for a topic.
    pub(super) async fn place(
        &mut self,
        room: Room,
        is_forum: bool,
        speaker: Speaker,
    ) -> Result<Option<Place>, Failure> {
        let has_topic = is_forum && self.lost_topics.get(&speaker.id) < Some(&LOST_TOPICS);
        let topic = self.store.topic(room, &speaker.id)?.filter(|_| has_topic);
        if topic.is_some() || !has_topic {
            return Ok(Some(Place {
                room,
                topic,
                speaker,
            }));
        }
        match self.api.create_forum_topic(room.chat, &speaker.name).await {
            Ok(topic) => self
                .store
                .set_topic(room, &speaker.id, Some(topic.message_thread_id))?,
            Err(ApiError::NotForum) => self.store.move_chat(room.chat, room.chat, false)?,
            Err(cause @ (ApiError::NoRight(_) | ApiError::Other(_))) => {
                self.lost_topics.insert(speaker.id, LOST_TOPICS);
                let text = format!(
                    "A session has no topic of its own: {cause}. The bot must be an admin with the right \"Manage Topics\" (can_manage_topics)."
                );
                self.store.add_remark(&Remark {
                    room,
                    topic: None,
                    reply_to: None,
                    text,
                })?;
            }
            Err(cause) => self.recover(room, cause).await?,
        }
        Ok(None)
    }

    /// Returns the message's id, or `None` if the place turned out to have moved.
    pub(super) async fn send(
        &mut self,
        place: &Place,
        content: &Content,
    ) -> Result<Option<i64>, Failure> {
        let result = self
            .api
            .send_message(place.room.chat, place.topic, content)
            .await;
        self.arrival(place, result).await
    }

    /// Learns from the answer to a new message whether its topic is still there.
    pub(super) async fn arrival(
        &mut self,
        place: &Place,
        result: Result<Message, ApiError>,
    ) -> Result<Option<i64>, Failure> {
        let is_lost = match &result {
            // A message for a deleted topic can also land in the main chat.
            Ok(message) => message.topic() != place.topic,
            Err(cause) => matches!(cause, ApiError::ThreadGone | ApiError::TopicClosed),
        };
        let (is_lost, id) = (is_lost && place.topic.is_some(), &place.speaker.id);
        // During an upload, a probe may have found the loss first and made the new topic.
        if is_lost && self.store.topic(place.room, id)? == place.topic {
            self.store.set_topic(place.room, id, None)?;
            *self.lost_topics.entry(id.clone()).or_default() += 1;
        } else if result.is_ok() && place.topic.is_some() {
            self.lost_topics.remove(id);
        }
        if let Ok(message) = &result
            && message.topic().is_none()
        {
            self.store.set_speaker(place.room, message.message_id, id)?;
        }
        match result {
            Ok(message) => Ok(Some(message.message_id)),
            Err(_) if is_lost => Ok(None),
            Err(cause) => self.recover(place.room, cause).await.map(|()| None),
        }
    }
}
