//! Forgetting old sessions, and the rows and files that only they kept alive.

use std::time::Duration;

use crate::{Error, Store, to_millis, without_waiting};

/// The folder of the journals, in the state folder.
pub const JOURNALS: &str = "journal";
/// The most sessions that one call removes, so that no session waits long for the database.
const MOST: usize = 500;

/// Removes what another crate keeps of sessions that are about to be forgotten. It is given
/// their ids as a JSON list, and the time in milliseconds before which all is old.
pub type ForgetAlso = fn(&Store, sessions: &str, before: i64) -> Result<(), Error>;

impl Store {
    /// Removes the oldest entries that are older than `keep`. With nothing to do it writes nothing,
    /// and a backlog takes several calls.
    pub fn prune_ledger(&self, keep: Duration) -> Result<(), Error> {
        // Otherwise a killed session's probe would keep its text until someone lists the probes.
        let _ = without_waiting(|| self.close_crashed());
        let (before, overdue) = self.age_limits(keep);
        let sql = "SELECT 1 FROM (SELECT time FROM ledger ORDER BY seq LIMIT 1) WHERE time < ?1";
        if self.exists(sql, [overdue])? {
            self.atomically(|| self.prune_entries(before))?;
        }
        Ok(())
    }

    /// The same for sessions, with all their rows.
    pub fn prune_sessions(&self, keep: Duration, forget_also: ForgetAlso) -> Result<(), Error> {
        let (before, overdue) = self.age_limits(keep);
        if self.old_sessions(overdue, 1)?.is_empty() {
            return Ok(());
        }
        self.atomically(|| {
            let old = serde_json::Value::from(self.old_sessions(before, MOST)?).to_string();
            forget_also(self, &old, before)?;
            let is_old = "IN (SELECT value FROM json_each(?1))";
            for table in ["probes", "observations", "notices", "openings", "usage"] {
                let sql = format!("DELETE FROM {table} WHERE session {is_old}");
                self.execute(&sql, [&old])?;
            }
            self.execute(&format!("DELETE FROM sessions WHERE id {is_old}"), [&old])
        })
    }

    /// Before when a thing is old, and before when it sets off a pruning. Waiting for a tenth more
    /// lets one pruning, and its entry, cover many sessions.
    fn age_limits(&self, keep: Duration) -> (i64, i64) {
        let ago = |age| self.now().checked_sub(age).map_or(0, to_millis);
        (ago(keep), ago(keep.saturating_add(keep / 10)))
    }

    /// One that still has a journal stays, because `zapbox undo` finds it by its row.
    fn old_sessions(&self, before: i64, most: usize) -> Result<Vec<String>, Error> {
        let journals = self.folder.join(JOURNALS);
        let sql = "SELECT id FROM sessions WHERE ended < ?1 ORDER BY ended";
        let mut query = self.db.prepare(sql)?;
        let ids = query.query_map([before], |row| row.get::<_, String>(0))?;
        let old = ids.filter(|id| !id.as_ref().is_ok_and(|id| journals.join(id).exists()));
        Ok(old.take(most).collect::<Result<_, _>>()?)
    }
}
