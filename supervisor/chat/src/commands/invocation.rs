//! A message that is being obeyed: which session it means, and how it is answered.

use zapbox_base::Context;
use zapbox_base::secrets::scrub;
use zapbox_store::{Session, Store};

use super::parse::{Command, parse};
use crate::Error;
use crate::message::ChatMessage;
use crate::page::shorten;
use crate::tables::{
    ChatSetting, Conversation, PostKind, Room, conversations, inbox, posts, remarks, settings,
    speakers, topics,
};

/// In characters, each of which may be two of the 4096 units that a message holds.
const PAGE: usize = 2000;

pub type CommandResult<T = ()> = Result<T, CommandError>;

pub enum CommandError {
    /// Nothing was done, and this tells the owner why.
    Refused(String),
    /// The store failed, so the message stays in the inbox.
    Failed(Error),
}

pub fn refuse<T>(why: impl Into<String>) -> CommandResult<T> {
    Err(CommandError::Refused(why.into()))
}

impl From<zapbox_store::Error> for CommandError {
    fn from(cause: zapbox_store::Error) -> CommandError {
        use zapbox_store::Error::{Database, Open};
        match cause {
            Database(_) | Open { .. } => CommandError::Failed(cause.into()),
            _ => CommandError::Refused(cause.to_string()),
        }
    }
}

impl From<zapbox_session::Error> for CommandError {
    fn from(cause: zapbox_session::Error) -> CommandError {
        CommandError::Refused(cause.to_string())
    }
}

pub struct Invocation<'a> {
    pub context: &'a Context,
    pub store: &'a Store,
    pub room: Room,
    pub has_topics: bool,
    /// Its rows in the inbox, of which an album has several.
    pub inbox_rows: Vec<i64>,
    pub message: ChatMessage,
    pub bot_name: String,
    pub prompt_hint: Option<&'static str>,
}

impl Invocation<'_> {
    pub fn command(&self) -> Result<Command, String> {
        parse(&self.message.text, &self.bot_name)
    }

    /// Makes the message's effect and takes it out of the inbox, or does neither.
    pub fn commit<E: From<zapbox_store::Error>>(
        &self,
        effect: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        self.store.atomically(|| {
            effect()?;
            let mut inbox_rows = self.inbox_rows.iter();
            Ok(inbox_rows.try_for_each(|row| inbox::mark_handled(self.store, *row))?)
        })
    }

    /// Word of a prompt that did not run is a post, which notifies and is never dropped from a backlog.
    pub fn decline(&self, why: &str, is_prompt: bool) -> Result<(), Error> {
        self.commit(|| {
            let Some(it) = self.target()?.filter(|_| is_prompt) else {
                return Ok(self.remark(why)?);
            };
            posts::add(self.store, &it.id, PostKind::Failure, &scrub(why, &[]))?;
            Ok(())
        })
    }

    /// For a command whose whole effect is its reply.
    pub fn answer(&self, text: &str) -> CommandResult {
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
        let (topic, id) = (self.message.topic.as_deref(), &*self.message.id);
        (pages.iter())
            .try_for_each(|page| remarks::add(self.store, &self.room, topic, Some(id), page))
    }

    /// Speaks in a conversation, after what it has said so far.
    pub fn note(&self, it: &Conversation, text: &str) -> CommandResult {
        posts::add(self.store, &it.id, PostKind::Note, &scrub(text, &[]))?;
        Ok(())
    }

    /// The open conversation that the message is meant for.
    pub fn conversation(&self) -> CommandResult<Conversation> {
        match self.target()? {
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
    pub fn target(&self) -> Result<Option<Conversation>, zapbox_store::Error> {
        let store = self.store;
        if let Some(topic) = &self.message.topic {
            return conversations::in_topic(store, &self.room, topic);
        }
        let current = settings::get(store, ChatSetting::Current)?;
        let id = self.replied_speaker()?.or(current);
        match id.and_then(|id| conversations::get(store, &id).ok()) {
            Some(it) if it.room == self.room && !self.has_topic(&it)? => Ok(Some(it)),
            _ => Ok(None),
        }
    }

    /// Whether a conversation is reached through its topic, and not from the main chat.
    pub fn has_topic(&self, it: &Conversation) -> Result<bool, zapbox_store::Error> {
        Ok(self.has_topics && topics::get(self.store, &self.room, &it.id)?.is_some())
    }

    /// Who said the message that this one replies to, outside a topic.
    fn replied_speaker(&self) -> Result<Option<String>, zapbox_store::Error> {
        self.message.reply_to.as_ref().map_or(Ok(None), |message| {
            speakers::get(self.store, &self.room, message)
        })
    }

    /// The live session of `zapbox run` that the message is meant for.
    pub fn terminal_session(&self) -> CommandResult<Option<Session>> {
        let session = match (&self.message.topic, self.replied_speaker()?) {
            (Some(topic), _) => topics::live_session(self.store, &self.room, topic)?,
            (None, Some(id)) => self.store.live_session(&id)?,
            (None, None) => None,
        };
        match session {
            Some(it) if conversations::of_session(self.store, &it.id)?.is_none() => Ok(Some(it)),
            _ => Ok(None),
        }
    }
}
