//! Remarks: lines for the owner that belong to no session, such as the reply to `/help`.

use rusqlite::{OptionalExtension, params};
use zapbox_store::Error;
use zapbox_store::Store;

use super::{Room, execute};
use crate::message::ChatMessage;

/// Beyond this many, the oldest are dropped.
const BACKLOG: i64 = 30;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub room: Room,
    pub topic: Option<String>,
    pub reply_to: Option<String>,
    pub text: String,
}

impl Remark {
    /// A reply to a message, in that message's topic.
    pub fn reply(room: &Room, to: &ChatMessage, text: String) -> Remark {
        Remark {
            room: room.clone(),
            topic: to.topic.clone(),
            reply_to: Some(to.id.clone()),
            text,
        }
    }
}

pub fn add(store: &Store, it: &Remark) -> Result<(), Error> {
    store.db().execute(
        "INSERT INTO remarks (bot, chat, topic, reply_to, text) VALUES (?1, ?2, ?3, ?4, ?5)",
        params![it.room.bot, it.room.chat, it.topic, it.reply_to, it.text],
    )?;
    let sql = "DELETE FROM remarks WHERE id <= ?1";
    store
        .db()
        .execute(sql, [store.db().last_insert_rowid() - BACKLOG])?;
    store.wake_serve();
    Ok(())
}

/// The oldest, with its id.
pub fn oldest(store: &Store, room: &Room) -> Result<Option<(i64, Remark)>, Error> {
    let sql =
        "SELECT id, topic, reply_to, text FROM remarks WHERE bot = ?1 AND chat = ?2 ORDER BY id";
    let found = store
        .db()
        .query_row(sql, params![room.bot, room.chat], |row| {
            let (id, topic, reply_to, text) = row.try_into()?;
            Ok((
                id,
                Remark {
                    room: room.clone(),
                    topic,
                    reply_to,
                    text,
                },
            ))
        });
    Ok(found.optional()?)
}

pub fn remove(store: &Store, id: i64) -> Result<(), Error> {
    execute(store, "DELETE FROM remarks WHERE id = ?1", [id])
}
