//! Writes that belong together, and writes that must reach the disk.

use rusqlite::{Transaction, TransactionBehavior};

use crate::{Error, Store};

impl Store {
    /// All of `work`'s writes happen, or none. Wakeups are sent afterwards, when there is something to see.
    pub fn atomically<T, E: From<Error>>(
        &self,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        if !self.db.is_autocommit() {
            return work();
        }
        let all = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)
            .map_err(Error::from)?;
        self.held_wakeups.replace(Some(Vec::new()));
        let result = work();
        let wakeups = self.held_wakeups.take().unwrap_or_default();
        let value = result?;
        all.commit().map_err(Error::from)?;
        wakeups.iter().for_each(|wakeup| self.wake(wakeup));
        Ok(value)
    }

    /// Flushes `work`'s writes. Others are not flushed, to keep start-up short.
    pub fn durably<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        self.db.pragma_update(None, "synchronous", "FULL")?;
        let result = work();
        self.db.pragma_update(None, "synchronous", "NORMAL")?;
        result
    }
}
