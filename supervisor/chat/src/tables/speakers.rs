//! Who said each message outside a topic, so that a reply to it reaches the same session.

use zapbox_store::{Error, Store};

use super::Room;

/// A reply to a message more than this many messages back goes to the current conversation.
const REMEMBERED: i64 = 10_000;

/// `speaker` is a conversation's id, or that of a terminal's session.
pub fn set(store: &Store, room: &Room, message: &str, speaker: &str) -> Result<(), Error> {
    let sql = "REPLACE INTO speakers (bot, chat, message, speaker) VALUES (?, ?, ?, ?)";
    let id = store.insert(sql, [&room.bot, &room.chat, message, speaker])?;
    store.execute("DELETE FROM speakers WHERE id < ?1", [id - REMEMBERED])
}

pub fn get(store: &Store, room: &Room, message: &str) -> Result<Option<String>, Error> {
    let sql = "SELECT speaker FROM speakers WHERE bot = ?1 AND chat = ?2 AND message = ?3";
    store.value(sql, [&room.bot, &room.chat, message])
}
