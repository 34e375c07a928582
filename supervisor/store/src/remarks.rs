//! Remarks: lines for the owner that belong to no session, such as the reply to `/help`.

use rusqlite::{OptionalExtension, params};

use crate::{Error, Room, Store};

/// Beyond this many, the oldest are dropped.
const BACKLOG: i64 = 30;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub room: Room,
    pub topic: Option<i64>,
    pub reply_to: Option<i64>,
    pub text: String,
}

impl Store {
    pub fn add_remark(&self, it: &Remark) -> Result<(), Error> {
        self.db.execute(
            "INSERT INTO remarks (bot, chat, topic, reply_to, text) VALUES (?1, ?2, ?3, ?4, ?5)",
            params![it.room.bot, it.room.chat, it.topic, it.reply_to, it.text],
        )?;
        let sql = "DELETE FROM remarks WHERE id <= ?1";
        self.db
            .execute(sql, [self.db.last_insert_rowid() - BACKLOG])?;
        self.wake_serve();
        Ok(())
    }

    /// The oldest, with its id.
    pub fn next_remark(&self, room: Room) -> Result<Option<(i64, Remark)>, Error> {
        let sql = "SELECT id, topic, reply_to, text FROM remarks WHERE bot = ?1 AND chat = ?2 ORDER BY id";
        let found = self.db.query_row(sql, [room.bot, room.chat], |row| {
            let (id, topic, reply_to, text) = row.try_into()?;
            Ok((
                id,
                Remark {
                    room,
                    topic,
                    reply_to,
                    text,
                },
            ))
        });
        Ok(found.optional()?)
    }

    pub fn remove_remark(&self, id: i64) -> Result<(), Error> {
        self.db.execute("DELETE FROM remarks WHERE id = ?1", [id])?;
        Ok(())
    }
}
