//! Removing old entries from the front of the chain.

use std::time::{Duration, SystemTime};

use super::chain::BASE;
use super::{Entry, Event};
use crate::{Error, Store, hex, to_millis};

/// The most entries that one call removes, so that no session waits long for the database.
const MOST: u32 = 20_000;

impl Store {
    /// Removes the oldest of what is older than `keep`. A backlog takes several calls.
    pub fn prune_ledger(&self, keep: Duration) -> Result<(), Error> {
        let Some(before) = SystemTime::now().checked_sub(keep).map(to_millis) else {
            return Ok(());
        };
        // Waiting for a tenth more lets one pruning, and its entry, cover many sessions.
        let overdue = before.saturating_sub((keep.as_millis() / 10).try_into().unwrap_or(i64::MAX));
        let sql = "SELECT 1 FROM (SELECT time FROM ledger ORDER BY seq LIMIT 1) WHERE time < ?1";
        if self.db.prepare(sql)?.exists([overdue])? {
            self.atomically(|| self.prune_entries(before))?;
        }
        Ok(())
    }

    /// Only entries that verify are removed, so the evidence of tampering never ages out.
    fn prune_entries(&self, before: i64) -> Result<(), Error> {
        let base = self.end(BASE)?.unwrap_or_default();
        if self.unrecorded_pruning(base)?.is_some() || self.stray_before(base)?.is_some() {
            return Ok(());
        }
        let (last, _) = self.walk(base, MOST, before - 1)?;
        if last == base {
            return Ok(());
        }
        let pruned = Event::Pruned {
            entries: last.seq.abs_diff(base.seq),
            before: before.unsigned_abs(),
            through: last.number(),
            through_hash: hex(&last.hash),
        };
        // The entry comes first, while the rows can still show that the head was moved back.
        self.record(&[Entry::now("", pruned)])?;
        self.db
            .execute("DELETE FROM ledger WHERE seq <= ?1", [last.seq])?;
        self.set_end(BASE, last)
    }
}
