//! Matches of the rules that only watch.

use crate::{Error, Store};

impl Store {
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
        let sql = "SELECT rule, count(*) FROM observations WHERE session = ?1 GROUP BY rule";
        self.rows(sql, [session], |row| row.try_into())
    }
}
