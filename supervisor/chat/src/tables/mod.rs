//! The chat's tables in the store, each in a module of its own. The store has their migrations.
//!
//! Every id that a platform gives (of a bot, a chat, a person, a topic or a message) is text.

pub mod activity;
pub mod chat_link;
pub mod conversations;
pub mod deliveries;
pub mod inbox;
pub mod link_code;
pub mod orders;
pub mod posts;
pub mod remarks;
mod retention;
pub mod settings;
pub mod speakers;
pub mod spool;
pub mod topics;

use rusqlite::Row;
use serde::Serialize;
use serde::de::DeserializeOwned;
use zapbox_session::ChatTables;

pub use chat_link::{Binding, ChatLink};
pub use conversations::{Conversation, TurnMark, Verbosity};
pub use deliveries::Delivery;
pub use link_code::Claim;
pub use orders::{Order, OrderKind};
pub use posts::{Post, PostKind};
pub use remarks::Remark;
pub use settings::ChatSetting;

pub const FOR_SESSIONS: ChatTables = ChatTables {
    is_linked: chat_link::is_linked,
    forget: retention::forget,
};

/// One bot in one chat. A message's id means nothing outside it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Room {
    pub bot: String,
    pub chat: String,
}

impl Room {
    fn of(row: &Row) -> rusqlite::Result<Room> {
        let (bot, chat) = (row.get("bot")?, row.get("chat")?);
        Ok(Room { bot, chat })
    }
}

/// A variant's name, as it is stored.
pub(crate) fn to_name(variant: impl Serialize) -> String {
    serde_json::from_value(serde_json::json!(variant)).unwrap_or_default()
}

pub(crate) fn from_name<T: DeserializeOwned>(name: String) -> Option<T> {
    serde_json::from_value(name.into()).ok()
}

/// Lists are stored as JSON.
fn to_json(list: &[String]) -> String {
    serde_json::Value::from(list).to_string()
}

fn from_json(list: String) -> Vec<String> {
    serde_json::from_str(&list).unwrap_or_default()
}
