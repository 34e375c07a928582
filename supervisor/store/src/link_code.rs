//! The single-use code that completes a link, and the tries at it.

use std::time::SystemTime;

use rusqlite::{OptionalExtension, params};

use crate::{Binding, Error, Store, digest, to_millis};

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

impl Store {
    /// Replaces the code, and says whether there is a bot to send it to. A present link stays
    /// until the code is used.
    pub fn set_link_code(&self, code: &str, expires: SystemTime) -> Result<bool, Error> {
        let turn = self.take_turn()?;
        turn.execute("DELETE FROM link_tries", [])?;
        let bots = turn.execute(
            "UPDATE chat_link SET code_hash = ?1, code_expires = ?2",
            params![digest(code), to_millis(expires)],
        )?;
        turn.commit()?;
        self.wake_serve();
        Ok(bots > 0)
    }

    /// Whether this is the unused code, fresh or not. It counts as no try, so ask only for the owner.
    pub fn is_link_code(&self, code: &str) -> Result<bool, Error> {
        let sql = "SELECT EXISTS (SELECT 1 FROM chat_link WHERE code_hash = ?1)";
        Ok(self.db.query_row(sql, [digest(code)], |row| row.get(0))?)
    }

    /// Makes `binding` the link if `code` is the awaited one, which uses it up.
    pub fn claim_link(&self, code: &str, binding: &Binding) -> Result<Claim, Error> {
        let turn = self.take_turn()?;
        let sql = "SELECT code_hash = ?1, code_expires > ?2 FROM chat_link WHERE code_hash NOTNULL";
        let facts = params![digest(code), to_millis(SystemTime::now())];
        let found = turn.query_row(sql, facts, |row| Ok((row.get(0)?, row.get(1)?)));
        let (is_right, is_fresh) = found.optional()?.unwrap_or((false, false));
        if !is_right && !is_fresh {
            return Ok(Claim::Ignored);
        }
        let claim = match self.add_try(binding.owner)? {
            tries if tries > MOST_TRIES => Claim::Ignored,
            _ if !is_fresh => Claim::Expired,
            _ if is_right => Claim::Linked,
            MOST_TRIES => Claim::LastTry,
            _ => Claim::Wrong,
        };
        if claim == Claim::Linked {
            turn.execute(
                "UPDATE chat_link SET chat = ?1, owner = ?2, owner_name = ?3, is_forum = ?4,
                 code_hash = NULL, code_expires = NULL",
                params![
                    binding.chat,
                    binding.owner,
                    binding.owner_name,
                    binding.is_forum
                ],
            )?;
            turn.execute("DELETE FROM link_tries", [])?;
        }
        turn.commit()?;
        self.wake_serve();
        Ok(claim)
    }

    /// Counts a try that could never link, and says whether its sender is still owed a reply.
    pub fn count_link_try(&self, sender: i64) -> Result<bool, Error> {
        let is_awaited = self.chat_link()?.is_some_and(|link| link.awaits_code());
        Ok(is_awaited && self.add_try(sender)? <= MOST_TRIES)
    }

    fn add_try(&self, sender: i64) -> rusqlite::Result<u32> {
        let sql = "INSERT INTO link_tries (sender, tries) VALUES (?1, 1)
            ON CONFLICT DO UPDATE SET tries = tries + 1 RETURNING tries";
        self.db.query_row(sql, [sender], |row| row.get(0))
    }
}
