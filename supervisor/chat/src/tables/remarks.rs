//! Remarks: lines for the owner that belong to no session, such as the reply to `/help`.

use zapbox_store::{Error, Store};

use super::Room;

/// Beyond this many, the oldest are dropped.
const BACKLOG: i64 = 30;

pub struct Remark {
    pub id: i64,
    pub topic: Option<String>,
    pub reply_to: Option<String>,
    pub text: String,
}

pub fn add(
    store: &Store,
    room: &Room,
    topic: Option<&str>,
    reply_to: Option<&str>,
    text: &str,
) -> Result<(), Error> {
    let sql = "INSERT INTO remarks (bot, chat, topic, reply_to, text) VALUES (?, ?, ?, ?, ?)";
    let id = store.insert(sql, (&room.bot, &room.chat, topic, reply_to, text))?;
    store.execute("DELETE FROM remarks WHERE id <= ?1", [id - BACKLOG])?;
    store.wake_serve();
    Ok(())
}

pub fn oldest(store: &Store, room: &Room) -> Result<Option<Remark>, Error> {
    let sql =
        "SELECT id, topic, reply_to, text FROM remarks WHERE bot = ? AND chat = ? ORDER BY id";
    let found = store.row(sql, [&room.bot, &room.chat])?;
    Ok(found.map(|(id, topic, reply_to, text)| Remark {
        id,
        topic,
        reply_to,
        text,
    }))
}

pub fn remove(store: &Store, id: i64) -> Result<(), Error> {
    store.execute("DELETE FROM remarks WHERE id = ?1", [id])
}
