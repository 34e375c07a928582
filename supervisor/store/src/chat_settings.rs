//! What the owner has chosen from the chat, such as the default agent.

use rusqlite::{OptionalExtension, params};

use crate::{Error, Store};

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

impl Store {
    pub fn chat_setting(&self, setting: ChatSetting) -> Result<Option<String>, Error> {
        let sql = "SELECT value FROM chat_settings WHERE name = ?1";
        let found = self.db.query_row(sql, [setting.name()], |row| row.get(0));
        Ok(found.optional()?.flatten())
    }

    pub fn set_chat_setting(&self, setting: ChatSetting, value: Option<&str>) -> Result<(), Error> {
        let sql = "INSERT OR REPLACE INTO chat_settings (name, value) VALUES (?1, ?2)";
        self.db.execute(sql, params![setting.name(), value])?;
        Ok(())
    }
}
