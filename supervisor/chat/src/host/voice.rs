//! A conversation's side of the store. Every post passes here, and is scrubbed on its way.

use std::borrow::Cow;

use zapbox_store::{Conversation, Error, Order, PostKind, Store};

/// Of the agent's own words within one of ours.
const LONGEST_QUOTE: usize = 1000;

pub struct Voice<'a> {
    pub store: &'a Store,
    pub id: &'a str,
    secrets: Vec<String>,
}

impl<'a> Voice<'a> {
    pub fn new(store: &'a Store, id: &'a str) -> Voice<'a> {
        Voice {
            store,
            id,
            secrets: Vec::new(),
        }
    }

    /// Learns the keys that the agent is given, which may look like no known kind.
    pub fn keep_secret(&mut self, secrets: Vec<String>) {
        self.secrets = secrets;
    }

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
        self.store.add_post(self.id, kind, &self.scrub(text))
    }

    pub fn note(&self, text: &str) -> Result<(), Error> {
        self.post(PostKind::Note, text).map(drop)
    }

    pub fn conversation(&self) -> Result<Conversation, Error> {
        self.store.conversation(self.id)
    }

    pub fn change(&self, change: impl FnOnce(&mut Conversation)) -> Result<(), Error> {
        self.store.change_conversation(self.id, change).map(drop)
    }

    pub fn orders(&self) -> Result<Vec<Order>, Error> {
        self.store.orders(self.id)
    }

    /// Removes an order, and its attachments from the spool.
    pub fn finish(&self, order: &Order) -> Result<(), Error> {
        self.store.drop_order(self.id, order)
    }
}
