//! Who said each message outside a topic, so that a reply to it reaches the same session.

use rusqlite::{OptionalExtension, params};

use crate::{Error, Room, Store};

/// A reply to a message further back than this goes to the current conversation.
const REMEMBERED: i64 = 10_000;

impl Store {
    /// `speaker` is a conversation's id, or that of a terminal's session.
    pub fn set_speaker(&self, room: Room, message: i64, speaker: &str) -> Result<(), Error> {
        self.db.execute(
            "REPLACE INTO speakers (bot, chat, message, speaker) VALUES (?1, ?2, ?3, ?4)",
            params![room.bot, room.chat, message, speaker],
        )?;
        self.db.execute(
            "DELETE FROM speakers WHERE bot = ?1 AND chat = ?2 AND message < ?3",
            [room.bot, room.chat, message.saturating_sub(REMEMBERED)],
        )?;
        Ok(())
    }

    pub fn speaker(&self, room: Room, message: i64) -> Result<Option<String>, Error> {
        let sql = "SELECT speaker FROM speakers WHERE bot = ?1 AND chat = ?2 AND message = ?3";
        let found = (self.db).query_row(sql, [room.bot, room.chat, message], |row| row.get(0));
        Ok(found.optional()?)
    }
}
