//! Looking up one entry.

use rusqlite::{OptionalExtension, params};

use super::{Event, Numbered};
use crate::{Error, Store};

impl Store {
    /// The ask that `answer` settles. It is almost always its session's latest, so this is quick.
    pub fn ask_before(&self, answer: &Numbered) -> Result<Option<Event>, Error> {
        let Event::Answer { probe, .. } = &answer.entry.event else {
            return Ok(None);
        };
        let sql = "SELECT CAST(event AS BLOB) FROM ledger
                   WHERE session = ?1 AND verdict = 'ask' AND seq < ?2 AND instr(event, ?3)
                   ORDER BY seq DESC LIMIT 1";
        let field = format!(r#""probe":"{probe}""#);
        let values = params![answer.entry.session, answer.seq.cast_signed(), field];
        let event: Option<Vec<u8>> = self
            .db
            .query_row(sql, values, |row| row.get(0))
            .optional()?;
        Ok(event.and_then(|event| serde_json::from_slice(&event).ok()))
    }

    /// The number of the entry that carries this hash, given in hex. Only a ledger that verifies
    /// proves that the hash is the entry's own.
    pub fn entry_with_hash(&self, hash: &str) -> Result<Option<u64>, Error> {
        let sql = "SELECT seq FROM ledger WHERE hash = unhex(?1) ORDER BY seq DESC LIMIT 1";
        let seq = self.db.query_row(sql, [hash], |row| row.get(0));
        Ok(seq.optional()?.map(i64::unsigned_abs))
    }
}
