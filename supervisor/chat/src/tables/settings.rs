//! What the owner has chosen from the chat, such as the default agent.

use rusqlite::{OptionalExtension, params};
use serde::Serialize;
use zapbox_store::Error;
use zapbox_store::Store;

use super::{execute, to_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ChatSetting {
    Agent,
    Project,
    Model,
    /// In seconds.
    Idle,
    /// The conversation that a message outside any topic goes to.
    Current,
}

pub fn get(store: &Store, setting: ChatSetting) -> Result<Option<String>, Error> {
    let sql = "SELECT value FROM chat_settings WHERE name = ?1";
    let found = store
        .db()
        .query_row(sql, [to_name(setting)], |row| row.get(0));
    Ok(found.optional()?.flatten())
}

pub fn set(store: &Store, setting: ChatSetting, value: Option<&str>) -> Result<(), Error> {
    let sql = "INSERT OR REPLACE INTO chat_settings (name, value) VALUES (?1, ?2)";
    execute(store, sql, params![to_name(setting), value])
}
