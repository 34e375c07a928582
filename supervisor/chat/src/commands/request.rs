//! A message that is being obeyed: which session it means, and how it is answered.

use zapbox_base::Context;
use zapbox_base::secrets::scrub;
use zapbox_store::{ChatSetting, Conversation, PostKind, Remark, Room, Session, Store};

use super::Said;
use super::parse::{Command, parse};
use crate::Error;
use crate::page::shorten;

/// In characters, each of which may be two of the 4096 units that a message holds.
const PAGE: usize = 2000;

pub type Done<T = ()> = Result<T, Refusal>;

pub enum Refusal {
    /// Nothing was done, and this tells the owner why.
    Told(String),
    /// The store failed, so the message stays in the inbox.
    Failed(Error),
}

pub fn refuse<T>(why: impl Into<String>) -> Done<T> {
    Err(Refusal::Told(why.into()))
}

impl From<zapbox_store::Error> for Refusal {
    fn from(cause: zapbox_store::Error) -> Refusal {
        use zapbox_store::Error::{Database, Open};
        match cause {
            Database(_) | Open { .. } => Refusal::Failed(cause.into()),
            _ => Refusal::Told(cause.to_string()),
        }
    }
}

impl From<zapbox_session::Error> for Refusal {
    fn from(cause: zapbox_session::Error) -> Refusal {
        Refusal::Told(cause.to_string())
    }
}

pub struct Request<'a> {
    pub context: &'a Context,
    pub store: &'a Store,
    pub room: Room,
    pub is_forum: bool,
    /// Several for an album.
    pub letters: Vec<i64>,
    pub said: Said,
    pub bot_name: String,
}

impl Request<'_> {
    pub fn command(&self) -> Result<Command, String> {
        parse(&self.said.text, &self.bot_name)
    }

    /// Makes the message's effect and takes it out of the inbox, or does neither.
    pub fn commit<E: From<zapbox_store::Error>>(
        &self,
        effect: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        self.store.atomically(|| {
            effect()?;
            let mut letters = self.letters.iter();
            Ok(letters.try_for_each(|letter| self.store.mark_handled(*letter))?)
        })
    }

    /// Word of a prompt that did not run is a post, which notifies and is never dropped from a backlog.
    pub fn decline(&self, why: &str, is_prompt: bool) -> Result<(), Error> {
        self.commit(|| {
            match self.meant()?.filter(|_| is_prompt) {
                Some(it) => drop(self.store.add_post(
                    &it.id,
                    PostKind::Failure,
                    &scrub(why, &[]),
                )?),
                None => self.remark(why)?,
            }
            Ok(())
        })
    }

    /// For a command whose whole effect is its reply.
    pub fn answer(&self, text: &str) -> Done {
        Ok(self.commit(|| self.remark(text))?)
    }

    /// Replies where the message was written, in pages of whole lines.
    pub fn remark(&self, text: &str) -> Result<(), zapbox_store::Error> {
        let mut pages: Vec<String> = Vec::new();
        for line in scrub(text, &[]).lines().map(|line| shorten(line, PAGE)) {
            match pages.last_mut() {
                Some(page) if page.len() + line.len() < PAGE => *page += &format!("\n{line}"),
                _ => pages.push(line),
            }
        }
        for text in pages {
            self.store.add_remark(&Remark {
                room: self.room,
                topic: self.said.topic,
                reply_to: Some(self.said.message),
                text,
            })?;
        }
        Ok(())
    }

    /// Speaks in a conversation, after what it has said so far.
    pub fn note(&self, conversation: &Conversation, text: &str) -> Done {
        self.store
            .add_post(&conversation.id, PostKind::Note, &scrub(text, &[]))?;
        Ok(())
    }

    /// The open conversation that the message is meant for.
    pub fn conversation(&self) -> Done<Conversation> {
        match self.meant()? {
            Some(it) if it.is_open => Ok(it),
            _ if self.terminal_session()?.is_some() => refuse(
                "This session runs in a terminal. From here you can answer its probes, and use /probe and /stop.",
            ),
            Some(_) => refuse(
                "This session has been stopped, so nothing was run. /start begins a new one.",
            ),
            None => refuse(
                "There is no session here, so nothing was run. /start begins one, and /sessions lists the others.",
            ),
        }
    }

    /// The conversation, open or not: the topic's, else the one replied to, else the current one.
    pub fn meant(&self) -> Result<Option<Conversation>, zapbox_store::Error> {
        let store = self.store;
        if let Some(topic) = self.said.topic {
            return store.conversation_in(self.room, topic);
        }
        let known = |id: &str| {
            store
                .conversation(id)
                .ok()
                .filter(|it| it.room == self.room)
        };
        let id = self
            .answered()?
            .or(store.chat_setting(ChatSetting::Current)?);
        match id.as_deref().and_then(known) {
            Some(it) if !self.has_topic(&it)? => Ok(Some(it)),
            _ => Ok(None),
        }
    }

    /// Whether a conversation is reached through its topic, and not from the main chat.
    pub fn has_topic(&self, it: &Conversation) -> Result<bool, zapbox_store::Error> {
        Ok(self.is_forum && self.store.topic(self.room, &it.id)?.is_some())
    }

    /// Who said the message that this one replies to, outside a topic.
    fn answered(&self) -> Result<Option<String>, zapbox_store::Error> {
        self.said
            .answers
            .map_or(Ok(None), |message| self.store.speaker(self.room, message))
    }

    /// The live session of `zapbox run` that the message is meant for.
    pub fn terminal_session(&self) -> Done<Option<Session>> {
        let session = match (self.said.topic, self.answered()?) {
            (Some(topic), _) => self.store.session_in(self.room, topic)?,
            (None, Some(id)) => self.store.session(&id)?.filter(|it| it.status.is_live()),
            (None, None) => None,
        };
        match session {
            Some(it) if self.store.conversation_of(&it.id)?.is_none() => Ok(Some(it)),
            _ => Ok(None),
        }
    }
}
