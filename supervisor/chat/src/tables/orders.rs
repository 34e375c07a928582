//! Orders: what the owner wants of a conversation, on its way from `serve` to the host.
//!
//! An order is queued, then taken, then finished, which removes it. One that is found taken with
//! no host may have run in part, so it is reported and never run again.

use std::fs::{File, TryLockError};

use serde::{Deserialize, Serialize};
use zapbox_store::{Error, Store, Wakeup, file_error, open_private_file, to_millis};

use super::{from_json, from_name, spool, to_json, to_name};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Order {
    pub id: i64,
    pub kind: OrderKind,
    pub text: String,
    /// The names of its attachments in the conversation's [spool](super::spool).
    pub files: Vec<String>,
    pub is_taken: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OrderKind {
    Prompt,
    /// End the turn.
    Cancel,
    /// End the session, and keep the conversation.
    Rest,
}

impl Order {
    /// Whether it is a prompt that the agent has not seen.
    pub fn is_queued_prompt(&self) -> bool {
        self.kind == OrderKind::Prompt && !self.is_taken
    }
}

/// The right to host a conversation, until it is dropped.
pub struct Hosting {
    /// Woken when an order is added.
    pub wakeup: Wakeup,
    _lock: File,
}

pub fn add(
    store: &Store,
    conversation: &str,
    kind: OrderKind,
    text: &str,
    files: &[String],
) -> Result<(), Error> {
    store.atomically(|| {
        let sql =
            "INSERT INTO orders (conversation, kind, text, files, is_taken) VALUES (?, ?, ?, ?, 0)";
        store.execute(sql, (conversation, to_name(kind), text, to_json(files)))?;
        store.wake(&host_wakeup(conversation));
        mark_active(store, conversation)
    })
}

/// Oldest first.
pub fn list(store: &Store, conversation: &str) -> Result<Vec<Order>, Error> {
    let sql =
        "SELECT id, kind, text, files, is_taken FROM orders WHERE conversation = ?1 ORDER BY id";
    store.rows(sql, [conversation], |row| {
        Ok(Order {
            id: row.get(0)?,
            kind: from_name(row.get(1)?).unwrap_or(OrderKind::Rest),
            text: row.get(2)?,
            files: from_json(row.get(3)?),
            is_taken: row.get(4)?,
        })
    })
}

/// Whether a turn runs or waits.
pub fn has_prompt(store: &Store, conversation: &str) -> Result<bool, Error> {
    let sql = "SELECT 1 FROM orders WHERE conversation = ?1 AND kind = 'prompt'";
    store.exists(sql, [conversation])
}

/// The ids of the conversations that have an order, taken or not.
pub fn waiting_conversations(store: &Store) -> Result<Vec<String>, Error> {
    store.column("SELECT DISTINCT conversation FROM orders", [])
}

/// On disk when it returns, so that no power cut runs a prompt twice. False if it is gone or taken.
pub fn take(store: &Store, id: i64) -> Result<bool, Error> {
    let sql = "UPDATE orders SET is_taken = 1 WHERE id = ?1 AND NOT is_taken";
    store.durably(|| store.changes(sql, [id]))
}

/// For an order that the agent has turned down unread.
pub fn requeue(store: &Store, id: i64) -> Result<(), Error> {
    store.execute("UPDATE orders SET is_taken = 0 WHERE id = ?1", [id])
}

/// Removes an order that has run or never will, with its attachments.
pub fn finish(store: &Store, conversation: &str, order: &Order) -> Result<(), Error> {
    for name in &order.files {
        let _ = std::fs::remove_file(spool::folder(store, conversation)?.join(name));
    }
    store.atomically(|| {
        store.execute("DELETE FROM orders WHERE id = ?1", [order.id])?;
        store.wake_serve();
        mark_active(store, conversation)
    })
}

/// `None` if the conversation has a host already.
pub fn begin_hosting(store: &Store, conversation: &str) -> Result<Option<Hosting>, Error> {
    let path = spool::folder(store, conversation)?.with_extension("lock");
    let lock = open_private_file(&path).map_err(file_error(&path))?;
    match lock.try_lock() {
        Ok(()) => Ok(Some(Hosting {
            wakeup: store.listen(&host_wakeup(conversation))?,
            _lock: lock,
        })),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(file_error(&path)(cause)),
    }
}

pub fn is_hosted(store: &Store, conversation: &str) -> bool {
    store.is_listening(&host_wakeup(conversation))
}

/// The name of the wakeup that a conversation's host holds. No session has such an id.
fn host_wakeup(conversation: &str) -> String {
    format!("host-{conversation}")
}

fn mark_active(store: &Store, conversation: &str) -> Result<(), Error> {
    let sql = "UPDATE conversations SET active = ?2 WHERE id = ?1";
    store.execute(sql, (conversation, to_millis(store.now())))
}
