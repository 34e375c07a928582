//! What happened without a probe: matches of the rules that only watch, and refused changes.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rusqlite::params;

use crate::{Error, Store};

impl Store {
    /// Each is a verb, a path and a count.
    pub fn record_refusals<'a>(
        &self,
        session: &str,
        refusals: impl Iterator<Item = (&'a str, &'a Path, u32)>,
    ) -> Result<(), Error> {
        for (what, path, count) in refusals {
            self.db.execute(
                "INSERT INTO refusals (session, what, path, count) VALUES (?1, ?2, ?3, ?4)",
                params![session, what, path.as_os_str().as_bytes(), count],
            )?;
        }
        Ok(())
    }

    /// The action does not wait for a locked database: its row is written with the next one.
    pub fn observe(&self, session: &str, rule: &str) -> Result<(), Error> {
        let seen = (session.to_owned(), rule.to_owned());
        self.unwritten_observations.borrow_mut().push(seen);
        crate::without_waiting(|| self.write_observations())
    }

    fn write_observations(&self) -> Result<(), Error> {
        let sql = "INSERT INTO observations (session, rule) VALUES (?1, ?2)";
        let mut unwritten = self.unwritten_observations.borrow_mut();
        while let Some(seen) = unwritten.last() {
            self.db.execute(sql, seen.clone())?;
            unwritten.pop();
        }
        Ok(())
    }

    /// Each rule that matched in the session, and how often.
    pub fn observations(&self, session: &str) -> Result<Vec<(String, u32)>, Error> {
        self.write_observations()?;
        let mut query = self
            .db
            .prepare("SELECT rule, count(*) FROM observations WHERE session = ?1 GROUP BY rule")?;
        let counts = query.query_map([session], |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(counts.collect::<Result<_, _>>()?)
    }
}
