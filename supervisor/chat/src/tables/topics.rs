//! The topic of each conversation, and of each terminal's session, in a chat that has topics.

use zapbox_store::{Error, Session, Store};

use super::Room;

pub fn get(store: &Store, room: &Room, speaker: &str) -> Result<Option<String>, Error> {
    let sql = "SELECT topic FROM topics WHERE bot = ?1 AND chat = ?2 AND session = ?3";
    store.value(sql, [&room.bot, &room.chat, speaker])
}

pub fn set(store: &Store, room: &Room, speaker: &str, topic: Option<&str>) -> Result<(), Error> {
    let sql = "REPLACE INTO topics (bot, chat, session, topic) VALUES (?1, ?2, ?3, ?4)";
    store.execute(sql, (&room.bot, &room.chat, speaker, topic))
}

/// The live session that a topic is bound to under its own id.
pub fn live_session(store: &Store, room: &Room, topic: &str) -> Result<Option<Session>, Error> {
    let sql = "SELECT session FROM topics WHERE bot = ?1 AND chat = ?2 AND topic = ?3";
    for id in store.column::<String>(sql, [&room.bot, &room.chat, topic])? {
        if let Some(session) = store.live_session(&id)? {
            return Ok(Some(session));
        }
    }
    Ok(None)
}
