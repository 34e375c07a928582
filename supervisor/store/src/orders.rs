//! Orders: what the owner wants of a conversation, on its way from `serve` to the host.
//!
//! An order is queued, then taken, then finished, which removes it. One that is found taken with
//! no host may have run in part, so it is reported and never run again.

use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::time::SystemTime;

use rusqlite::params;

use crate::{Error, Store, Wakeup, file_error, from_json, to_json, to_millis};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Order {
    pub id: i64,
    pub kind: OrderKind,
    pub text: String,
    /// The names of its attachments in the conversation's [spool](Store::spool).
    pub files: Vec<String>,
    pub is_taken: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OrderKind {
    Prompt,
    /// End the turn.
    Cancel,
    /// End the session, and keep the conversation.
    Rest,
}

impl OrderKind {
    fn name(self) -> &'static str {
        match self {
            OrderKind::Prompt => "prompt",
            OrderKind::Cancel => "cancel",
            OrderKind::Rest => "rest",
        }
    }

    fn named(name: &str) -> OrderKind {
        [OrderKind::Prompt, OrderKind::Cancel]
            .into_iter()
            .find(|kind| kind.name() == name)
            .unwrap_or(OrderKind::Rest)
    }
}

/// The right to host a conversation, until it is dropped.
pub struct Hosting {
    /// Rung when an order is added.
    pub wakeup: Wakeup,
    _lock: File,
}

impl Store {
    pub fn add_order(
        &self,
        conversation: &str,
        kind: OrderKind,
        text: &str,
        files: &[String],
    ) -> Result<(), Error> {
        self.atomically(|| {
            self.db.execute(
                "INSERT INTO orders (conversation, kind, text, files, is_taken) VALUES (?1, ?2, ?3, ?4, 0)",
                params![conversation, kind.name(), text, to_json(files)],
            )?;
            self.wake(&host_wakeup(conversation));
            self.mark_active(conversation)
        })
    }

    /// Oldest first.
    pub fn orders(&self, conversation: &str) -> Result<Vec<Order>, Error> {
        let mut query = self.db.prepare(
            "SELECT id, kind, text, files, is_taken FROM orders WHERE conversation = ?1 ORDER BY id",
        )?;
        let orders = query.query_map([conversation], |row| {
            Ok(Order {
                id: row.get(0)?,
                kind: OrderKind::named(&row.get::<_, String>(1)?),
                text: row.get(2)?,
                files: from_json(row.get(3)?),
                is_taken: row.get(4)?,
            })
        })?;
        Ok(orders.collect::<Result<_, _>>()?)
    }

    /// The ids of the conversations that have an order, taken or not.
    pub fn conversations_with_orders(&self) -> Result<Vec<String>, Error> {
        let mut query = self
            .db
            .prepare("SELECT DISTINCT conversation FROM orders")?;
        let ids = query.query_map([], |row| row.get(0))?;
        Ok(ids.collect::<Result<_, _>>()?)
    }

    /// On disk when it returns, so that no power cut runs a prompt twice. False if it is gone or taken.
    pub fn take_order(&self, id: i64) -> Result<bool, Error> {
        let sql = "UPDATE orders SET is_taken = 1 WHERE id = ?1 AND NOT is_taken";
        self.durably(|| Ok(self.db.execute(sql, [id])? == 1))
    }

    /// For an order that the agent has turned down unread.
    pub fn requeue_order(&self, id: i64) -> Result<(), Error> {
        let sql = "UPDATE orders SET is_taken = 0 WHERE id = ?1";
        self.db.execute(sql, [id])?;
        Ok(())
    }

    pub fn finish_order(&self, conversation: &str, id: i64) -> Result<(), Error> {
        self.atomically(|| {
            self.db.execute("DELETE FROM orders WHERE id = ?1", [id])?;
            self.wake_serve();
            self.mark_active(conversation)
        })
    }

    /// Removes an order that will never run, with its attachments.
    pub fn drop_order(&self, conversation: &str, order: &Order) -> Result<(), Error> {
        for name in &order.files {
            let _ = std::fs::remove_file(self.spool(conversation)?.join(name));
        }
        self.finish_order(conversation, order.id)
    }

    /// `None` if the conversation has a host already.
    pub fn begin_hosting(&self, conversation: &str) -> Result<Option<Hosting>, Error> {
        let path = self.spool(conversation)?.with_extension("lock");
        let lock = File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&path)
            .map_err(file_error(&path))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Hosting {
                wakeup: self.listen(&host_wakeup(conversation))?,
                _lock: lock,
            })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(file_error(&path)(cause)),
        }
    }

    pub fn is_hosted(&self, conversation: &str) -> bool {
        self.is_listening(&host_wakeup(conversation))
    }

    fn mark_active(&self, conversation: &str) -> Result<(), Error> {
        self.db.execute(
            "UPDATE conversations SET active = ?2 WHERE id = ?1",
            params![conversation, to_millis(SystemTime::now())],
        )?;
        Ok(())
    }
}

/// No session has such an id.
fn host_wakeup(conversation: &str) -> String {
    format!("host-{conversation}")
}
