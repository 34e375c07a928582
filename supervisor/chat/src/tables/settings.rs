//! What the owner has chosen from the chat, such as the default agent.

use std::time::Duration;

use serde::Serialize;
use zapbox_base::Context;
use zapbox_config::{Chat, Config};
use zapbox_store::{Error, Store};

use super::to_name;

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
    store.value(sql, [to_name(setting)])
}

pub fn set(store: &Store, setting: ChatSetting, value: Option<&str>) -> Result<(), Error> {
    let sql = "INSERT OR REPLACE INTO chat_settings (name, value) VALUES (?1, ?2)";
    store.execute(sql, (to_name(setting), value))
}

/// How long a session may be idle before it rests: the owner's choice in the chat, else the
/// configuration's. `None` for ever.
pub fn idle_limit(context: &Context, store: &Store) -> Result<Option<Duration>, Error> {
    let limit = match get(store, ChatSetting::Idle)?.and_then(|seconds| seconds.parse().ok()) {
        Some(seconds) => Duration::from_secs(seconds),
        // A broken file is reported by `/start`, and must not keep idle agents alive.
        None => Config::load(context).map_or(Chat::default().idle, |it| it.chat.idle),
    };
    Ok(Some(limit).filter(|limit| !limit.is_zero()))
}
