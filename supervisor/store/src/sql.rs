//! Statements, queries and transactions, for the store's own tables and for the chat's.

use rusqlite::types::FromSql;
use rusqlite::{OptionalExtension, Params, Row, Transaction, TransactionBehavior};

use crate::{Error, Store};

impl Store {
    pub fn execute(&self, sql: &str, values: impl Params) -> Result<(), Error> {
        self.changes(sql, values).map(drop)
    }

    /// Runs a statement, and returns whether it changed any row.
    pub fn changes(&self, sql: &str, values: impl Params) -> Result<bool, Error> {
        Ok(self.db.execute(sql, values)? > 0)
    }

    /// Returns the new row's id.
    pub fn insert(&self, sql: &str, values: impl Params) -> Result<i64, Error> {
        Ok(self.db.prepare(sql)?.insert(values)?)
    }

    pub fn exists(&self, sql: &str, values: impl Params) -> Result<bool, Error> {
        Ok(self.db.prepare(sql)?.exists(values)?)
    }

    pub fn rows<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, Error> {
        let mut query = self.db.prepare(sql)?;
        Ok(query.query_map(values, read)?.collect::<Result<_, _>>()?)
    }

    /// The first row, as a tuple.
    pub fn row<T>(&self, sql: &str, values: impl Params) -> Result<Option<T>, Error>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>,
    {
        let found = self.db.query_row(sql, values, |row| T::try_from(row));
        Ok(found.optional()?)
    }

    /// The first value of each row.
    pub fn column<T: FromSql>(&self, sql: &str, values: impl Params) -> Result<Vec<T>, Error> {
        self.rows(sql, values, |row| row.get(0))
    }

    /// The first value of the first row. `None` if there is no row, or the value is null.
    pub fn value<T: FromSql>(&self, sql: &str, values: impl Params) -> Result<Option<T>, Error> {
        Ok(self.row(sql, values)?.and_then(|(value,)| value))
    }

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
