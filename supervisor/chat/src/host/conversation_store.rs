//! A conversation's side of the store. Every post passes here, and is scrubbed on its way.

use std::borrow::Cow;

use zapbox_store::{Error, Store};

use crate::tables::{Conversation, Order, PostKind, conversations, orders, posts};

/// Of the agent's own words within one of ours.
const LONGEST_QUOTE: usize = 1000;

pub struct ConversationStore<'a> {
    pub store: &'a Store,
    pub id: &'a str,
    /// The keys that the agent is given, which may look like no known kind.
    pub secrets: Vec<String>,
}

impl ConversationStore<'_> {
    pub fn scrub<'t>(&self, text: &'t str) -> Cow<'t, str> {
        zapbox_base::secrets::scrub(text, &self.secrets)
    }

    /// At most `longest` characters. Scrubbed before it is cut, since half a key is not recognised.
    pub fn shorten(&self, text: &str, longest: usize) -> String {
        let text = self.scrub(text.trim());
        match text.char_indices().nth(longest) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text.into_owned(),
        }
    }

    pub fn quote(&self, text: impl ToString) -> String {
        self.shorten(&text.to_string(), LONGEST_QUOTE)
    }

    pub fn post(&self, kind: PostKind, text: &str) -> Result<i64, Error> {
        posts::add(self.store, self.id, kind, &self.scrub(text))
    }

    pub fn note(&self, text: &str) -> Result<(), Error> {
        self.post(PostKind::Note, text).map(drop)
    }

    pub fn conversation(&self) -> Result<Conversation, Error> {
        conversations::get(self.store, self.id)
    }

    pub fn change(&self, change: impl FnOnce(&mut Conversation)) -> Result<(), Error> {
        conversations::change(self.store, self.id, change).map(drop)
    }

    pub fn orders(&self) -> Result<Vec<Order>, Error> {
        orders::list(self.store, self.id)
    }

    /// Removes an order, and its attachments from the spool.
    pub fn finish(&self, order: &Order) -> Result<(), Error> {
        orders::finish(self.store, self.id, order)
    }
}
