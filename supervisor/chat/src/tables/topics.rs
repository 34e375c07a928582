//! The topic of each conversation, and of each terminal's session, in a chat that has topics.

use rusqlite::params;
use zapbox_store::Error;
use zapbox_store::{Session, Store};

use super::{Room, execute, select_all};

pub fn get(store: &Store, room: &Room, speaker: &str) -> Result<Option<String>, Error> {
    let sql = "SELECT (SELECT topic FROM topics WHERE bot = ?1 AND chat = ?2 AND session = ?3)";
    Ok(store
        .db()
        .query_row(sql, params![room.bot, room.chat, speaker], |row| row.get(0))?)
}

pub fn set(store: &Store, room: &Room, speaker: &str, topic: Option<&str>) -> Result<(), Error> {
    let sql = "REPLACE INTO topics (bot, chat, session, topic) VALUES (?1, ?2, ?3, ?4)";
    execute(store, sql, params![room.bot, room.chat, speaker, topic])
}

/// The live session that a topic is bound to under its own id.
pub fn live_session(store: &Store, room: &Room, topic: &str) -> Result<Option<Session>, Error> {
    let sql = "SELECT session FROM topics WHERE bot = ?1 AND chat = ?2 AND topic = ?3";
    for id in select_all(store, sql, params![room.bot, room.chat, topic], |row| {
        row.get::<_, String>(0)
    })? {
        if let Some(session) = store.session(&id)?.filter(|it| it.status.is_live()) {
            return Ok(Some(session));
        }
    }
    Ok(None)
}
