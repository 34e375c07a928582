//! Forgetting old sessions, and the rows and files that only they kept alive.

use std::fs;
use std::time::Duration;

use rusqlite::params;

use crate::{Error, Store, host_wakeup, to_millis, without_waiting};

/// The folder of the journals, in the state folder.
pub const JOURNALS: &str = "journal";
/// The folder of the conversations' files in transit, likewise.
pub const SPOOL: &str = "spool";
/// The most sessions that one call removes, so that no session waits long for the database.
const MOST: usize = 500;

/// Each takes a JSON list of sessions. A row goes before the row through which it is found.
const FORGET: &[&str] = &[
    "buttons WHERE delivery IN (SELECT deliveries.id FROM probes
        JOIN deliveries ON probe = probes.id WHERE session IN old)",
    "deliveries WHERE probe IN (SELECT id FROM probes WHERE session IN old)",
    "probes WHERE session IN old",
    "refusals WHERE session IN old",
    "observations WHERE session IN old",
    "notices WHERE session IN old",
    // A conversation shares the id of its first session, and keeps its topic.
    "topics WHERE session IN old AND session NOT IN (SELECT id FROM conversations)",
    "conversation_sessions WHERE session IN old",
    "sessions WHERE id IN old",
];

impl Store {
    /// Removes the oldest of what is older than `keep`: the ledger's entries, and sessions with all
    /// their rows. With nothing to do it writes nothing, and a backlog takes several calls.
    pub fn prune_ledger(&self, keep: Duration) -> Result<(), Error> {
        // Otherwise a killed session's probe would keep its text until someone lists the probes.
        let _ = without_waiting(|| self.close_crashed());
        let ago = |age| self.now().checked_sub(age).map_or(0, to_millis);
        // Waiting for a tenth more lets one pruning, and its entry, cover many sessions.
        let (before, overdue) = (ago(keep), ago(keep.saturating_add(keep / 10)));
        let sql = "SELECT 1 FROM (SELECT time FROM ledger ORDER BY seq LIMIT 1) WHERE time < ?1";
        if self.db.prepare(sql)?.exists([overdue])? {
            self.atomically(|| self.prune_entries(before))?;
        }
        if !self.old_sessions(overdue, 1)?.is_empty() {
            self.atomically(|| {
                self.forget_sessions(&self.old_sessions(before, MOST)?)?;
                self.empty_closed_conversations(before)
            })?;
        }
        Ok(())
    }

    /// One that still has a journal stays, because `zapbox undo` finds it by its row.
    fn old_sessions(&self, before: i64, most: usize) -> Result<Vec<String>, Error> {
        let journals = self.folder.join(JOURNALS);
        let mut query = self
            .db
            .prepare("SELECT id FROM sessions WHERE ended < ?1 ORDER BY ended")?;
        let ids = query.query_map([before], |row| row.get::<_, String>(0))?;
        let old = ids.filter(|id| !id.as_ref().is_ok_and(|id| journals.join(id).exists()));
        Ok(old.take(most).collect::<Result<_, _>>()?)
    }

    fn forget_sessions(&self, ids: &[String]) -> Result<(), Error> {
        let old = serde_json::Value::from(ids).to_string();
        for rows in FORGET {
            let sql = format!("WITH old AS (SELECT value FROM json_each(?1)) DELETE FROM {rows}");
            self.db.execute(&sql, [&old])?;
        }
        Ok(())
    }

    /// Removes what they never delivered. The row stays, so that its topic still knows its agent.
    fn empty_closed_conversations(&self, before: i64) -> Result<(), Error> {
        let closed = "SELECT 1 FROM conversations WHERE NOT is_open AND active < ?1 AND id =";
        let sql = format!("DELETE FROM posts WHERE EXISTS ({closed} conversation)");
        self.db.execute(&sql, [before])?;
        let mut is_closed = self.db.prepare(&format!("{closed} ?2"))?;
        let spools = fs::read_dir(self.folder.join(SPOOL));
        for spool in spools.into_iter().flatten().flatten() {
            // Beside each folder lies its host's lock.
            let folder = spool.path().with_extension("");
            let id = folder.file_name().unwrap_or_default().to_string_lossy();
            if is_closed.exists(params![before, id])? && !self.is_listening(&host_wakeup(&id)) {
                let _ = fs::remove_dir_all(&folder);
                let _ = fs::remove_file(folder.with_extension("lock"));
            }
        }
        Ok(())
    }
}
