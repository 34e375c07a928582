//! The single-use code that completes a link, and the tries at it.

use std::time::SystemTime;

use zapbox_store::{Error, Store, sha256, to_millis};

use super::{Binding, chat_link};

/// For each sender at each code, so that a stranger uses up only their own.
const MOST_TRIES: u32 = 5;

/// What came of sending a code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    Linked,
    Wrong,
    /// Wrong, and this sender has no more tries at this code.
    LastTry,
    /// Right, but too late.
    Expired,
    /// No code is awaited, or not from this sender.
    Ignored,
}

/// Replaces the code, and says whether there is a bot to send it to. A present link stays
/// until the code is used.
pub fn set(store: &Store, code: &str, expires: SystemTime) -> Result<bool, Error> {
    store.atomically(|| {
        store.execute("DELETE FROM link_tries", [])?;
        store.wake_serve();
        let sql = "UPDATE chat_link SET code_hash = ?1, code_expires = ?2";
        store.changes(sql, (sha256(code), to_millis(expires)))
    })
}

/// Whether this is the unused code, fresh or not. It counts as no try, so ask only for the owner.
pub fn matches(store: &Store, code: &str) -> Result<bool, Error> {
    let sql = "SELECT 1 FROM chat_link WHERE code_hash = ?1";
    store.exists(sql, [sha256(code)])
}

/// Makes `new` the link if `code` is the awaited one, which uses it up.
pub fn claim(store: &Store, code: &str, new: &Binding) -> Result<Claim, Error> {
    store.atomically(|| {
        let sql = "SELECT code_hash = ?1, code_expires > ?2 FROM chat_link WHERE code_hash NOTNULL";
        let found = store.row(sql, (sha256(code), to_millis(store.now())))?;
        let (is_right, is_fresh) = found.unwrap_or((false, false));
        if !is_right && !is_fresh {
            return Ok(Claim::Ignored);
        }
        let claim = match add_try(store, &new.owner)? {
            tries if tries > MOST_TRIES => Claim::Ignored,
            _ if !is_fresh => Claim::Expired,
            _ if is_right => Claim::Linked,
            MOST_TRIES => Claim::LastTry,
            _ => Claim::Wrong,
        };
        if claim == Claim::Linked {
            let sql = "UPDATE chat_link SET chat = ?, owner = ?, owner_name = ?, has_topics = ?,
                code_hash = NULL, code_expires = NULL";
            store.execute(
                sql,
                (&new.chat, &new.owner, &new.owner_name, new.has_topics),
            )?;
            store.execute("DELETE FROM link_tries", [])?;
        }
        store.wake_serve();
        Ok(claim)
    })
}

/// Counts a try that could never link, and says whether its sender is still owed a reply.
pub fn count_try(store: &Store, sender: &str) -> Result<bool, Error> {
    let is_awaited = chat_link::get(store)?.is_some_and(|link| link.awaits_code);
    Ok(is_awaited && add_try(store, sender)? <= MOST_TRIES)
}

fn add_try(store: &Store, sender: &str) -> Result<u32, Error> {
    let sql = "INSERT INTO link_tries (sender, tries) VALUES (?1, 1)
        ON CONFLICT DO UPDATE SET tries = tries + 1 RETURNING tries";
    Ok(store.value(sql, [sender])?.unwrap_or(u32::MAX))
}
