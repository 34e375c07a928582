//! What the owner has chosen from the chat, such as the default agent.

use rusqlite::{OptionalExtension, params};
use zapbox_store::Error;
use zapbox_store::Store;

use super::execute;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChatSetting {
    Agent,
    Project,
    Model,
    /// In seconds.
    Idle,
    /// The conversation that a message outside any topic goes to.
    Current,
}

impl ChatSetting {
    fn name(self) -> &'static str {
        match self {
            ChatSetting::Agent => "agent",
            ChatSetting::Project => "project",
            ChatSetting::Model => "model",
            ChatSetting::Idle => "idle",
            ChatSetting::Current => "current",
        }
    }
}

pub fn get(store: &Store, setting: ChatSetting) -> Result<Option<String>, Error> {
    let sql = "SELECT value FROM chat_settings WHERE name = ?1";
    let found = store
        .db()
        .query_row(sql, [setting.name()], |row| row.get(0));
    Ok(found.optional()?.flatten())
}

pub fn set(store: &Store, setting: ChatSetting, value: Option<&str>) -> Result<(), Error> {
    let sql = "INSERT OR REPLACE INTO chat_settings (name, value) VALUES (?1, ?2)";
    execute(store, sql, params![setting.name(), value])
}
