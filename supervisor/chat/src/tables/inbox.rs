//! The owner's messages, from when `serve` hears them until it has acted on them.
//!
//! A handled message leaves its id behind, so that one which the chat sends again is not obeyed twice.

use std::time::Duration;

use zapbox_store::{Error, Store, to_millis};

use super::Room;
use crate::message::ChatMessage;

/// Longer than a chat keeps an update that nobody has confirmed.
const REMEMBERED: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub struct InboxRow {
    pub id: i64,
    pub room: Room,
    /// `None` if it is nothing to obey, or cannot be read.
    pub message: Option<ChatMessage>,
}

/// On disk when it returns, since the chat is then told to forget the message. With no
/// `message` it only remembers the id.
pub fn add(
    store: &Store,
    room: &Room,
    id: &str,
    message: Option<&ChatMessage>,
) -> Result<(), Error> {
    let (now, body) = (store.now(), serde_json::json!(message).to_string());
    let sql = "DELETE FROM inbox WHERE (body IS NULL) = 1 AND heard < ?1";
    store.execute(sql, [to_millis(now - REMEMBERED)])?;
    let sql =
        "INSERT OR IGNORE INTO inbox (bot, chat, message, heard, body) VALUES (?, ?, ?, ?, ?)";
    store.durably(|| store.execute(sql, (&room.bot, &room.chat, id, to_millis(now), body)))
}

/// Those that have not been handled, oldest first.
pub fn unhandled(store: &Store) -> Result<Vec<InboxRow>, Error> {
    let sql = "SELECT id, bot, chat, body FROM inbox WHERE (body IS NULL) = 0 ORDER BY +id";
    store.rows(sql, [], |row| {
        Ok(InboxRow {
            id: row.get(0)?,
            room: Room::of(row)?,
            message: serde_json::from_str(&row.get::<_, String>(3)?).ok(),
        })
    })
}

pub fn mark_handled(store: &Store, id: i64) -> Result<(), Error> {
    store.execute("UPDATE inbox SET body = NULL WHERE id = ?1", [id])
}
