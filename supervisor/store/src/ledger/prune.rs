//! Removing old entries from the front of the chain.

use super::Event;
use super::chain::BASE;
use crate::{Error, Store};

/// The most entries that one call removes, so that no session waits long for the database.
const MOST: u32 = 20_000;

impl Store {
    /// Only entries that verify are removed, so the evidence of tampering never ages out.
    pub(crate) fn prune_entries(&self, before: i64) -> Result<(), Error> {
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
            through_hash: hex::encode(last.hash),
        };
        // The entry comes first, while the rows can still show that the head was moved back.
        self.record(&[self.entry_now("", pruned)])?;
        self.execute("DELETE FROM ledger WHERE seq <= ?1", [last.seq])?;
        self.set_end(BASE, last)
    }
}
