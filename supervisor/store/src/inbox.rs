//! The owner's messages, from when `serve` hears them until it has acted on them.
//!
//! A handled message leaves its id behind, so that one which the chat sends again is not obeyed twice.

use std::time::{Duration, SystemTime};

use rusqlite::params;

use crate::{Error, Room, Store, to_millis};

/// Longer than a chat keeps an update that nobody has confirmed.
const REMEMBERED: Duration = Duration::from_secs(7 * 24 * 60 * 60);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Letter {
    pub id: i64,
    pub room: Room,
    /// Whatever `serve` put in.
    pub body: String,
}

impl Store {
    /// On disk when it returns, since the chat is then told to forget the message.
    pub fn receive(&self, room: Room, message: i64, body: &str) -> Result<(), Error> {
        let now = SystemTime::now();
        self.db.execute(
            "DELETE FROM inbox WHERE (body IS NULL) = 1 AND heard < ?1",
            [to_millis(now - REMEMBERED)],
        )?;
        self.durably(|| {
            self.db.execute(
                "INSERT OR IGNORE INTO inbox (bot, chat, message, heard, body) VALUES (?1, ?2, ?3, ?4, ?5)",
                params![room.bot, room.chat, message, to_millis(now), body],
            )?;
            Ok(())
        })
    }

    /// Those that have not been handled, oldest first.
    pub fn letters(&self) -> Result<Vec<Letter>, Error> {
        let sql = "SELECT id, bot, chat, body FROM inbox WHERE (body IS NULL) = 0 ORDER BY +id";
        let mut query = self.db.prepare(sql)?;
        let letters = query.query_map([], |row| {
            Ok(Letter {
                id: row.get(0)?,
                room: Room {
                    bot: row.get(1)?,
                    chat: row.get(2)?,
                },
                body: row.get(3)?,
            })
        })?;
        Ok(letters.collect::<Result<_, _>>()?)
    }

    pub fn mark_handled(&self, letter: i64) -> Result<(), Error> {
        let sql = "UPDATE inbox SET body = NULL WHERE id = ?1";
        self.db.execute(sql, [letter])?;
        Ok(())
    }
}
