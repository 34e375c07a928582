//! Who said each message outside a topic, so that a reply to it reaches the same session.

use rusqlite::{OptionalExtension, params};
use zapbox_store::Error;
use zapbox_store::Store;

use super::{Room, execute};

/// A reply to a message more than this many messages back goes to the current conversation.
const REMEMBERED: i64 = 10_000;

/// `speaker` is a conversation's id, or that of a terminal's session.
pub fn set(store: &Store, room: &Room, message: &str, speaker: &str) -> Result<(), Error> {
    store.db().execute(
        "REPLACE INTO speakers (bot, chat, message, speaker) VALUES (?1, ?2, ?3, ?4)",
        params![room.bot, room.chat, message, speaker],
    )?;
    execute(
        store,
        "DELETE FROM speakers WHERE id < ?1",
        [store.db().last_insert_rowid() - REMEMBERED],
    )
}

pub fn get(store: &Store, room: &Room, message: &str) -> Result<Option<String>, Error> {
    let sql = "SELECT speaker FROM speakers WHERE bot = ?1 AND chat = ?2 AND message = ?3";
    let found = store
        .db()
        .query_row(sql, params![room.bot, room.chat, message], |row| row.get(0));
    Ok(found.optional()?)
}
