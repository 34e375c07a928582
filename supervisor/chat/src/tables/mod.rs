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
pub mod settings;
pub mod speakers;
pub mod spool;
pub mod topics;

use rusqlite::{Params, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;
use zapbox_store::Error;
use zapbox_store::Store;

pub use chat_link::{Binding, ChatLink};
pub use conversations::{Conversation, TurnMark, Verbosity};
pub use deliveries::Delivery;
pub use link_code::Claim;
pub use orders::{Order, OrderKind};
pub use posts::{DuePost, Post, PostKind};
pub use remarks::Remark;
pub use settings::ChatSetting;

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

fn execute(store: &Store, sql: &str, values: impl Params) -> Result<(), Error> {
    Ok(store.db().execute(sql, values).map(drop)?)
}

fn select_all<T>(
    store: &Store,
    sql: &str,
    values: impl Params,
    read: impl FnMut(&Row) -> rusqlite::Result<T>,
) -> Result<Vec<T>, Error> {
    let mut query = store.db().prepare(sql)?;
    Ok(query.query_map(values, read)?.collect::<Result<_, _>>()?)
}

/// A variant's stored name.
fn to_name(variant: impl Serialize) -> Option<String> {
    serde_json::from_value(serde_json::json!(variant)).ok()
}

fn from_name<T: DeserializeOwned>(name: String) -> Option<T> {
    serde_json::from_value(name.into()).ok()
}

/// Lists are stored as JSON.
fn to_json(list: &[String]) -> String {
    serde_json::Value::from(list).to_string()
}

fn from_json(list: String) -> Vec<String> {
    serde_json::from_str(&list).unwrap_or_default()
}
