//! Reading the ledger in pages, so that memory is constant and no reader holds up a checkpoint.

use std::time::SystemTime;

use rusqlite::{OptionalExtension, Row, params};
use serde_json::Map;

use super::chain::COLUMNS;
use super::{Event, LedgerEntry, Numbered, Verdict};
use crate::{Error, Store, from_millis, to_millis};

/// Entries whose numbers differ only in this many low bits are a block of `ledger_by_time`.
const BLOCK_BITS: u32 = 12;
const WITHIN_BLOCK: i64 = (1 << BLOCK_BITS) - 1;

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// A whole id.
    pub session: Option<String>,
    pub verdict: Option<Verdict>,
    /// Both ends are included.
    pub since: Option<SystemTime>,
    pub until: Option<SystemTime>,
    /// Leaves out the refusals whose reason is [`super::ROUTINE`].
    pub only_news: bool,
}

impl Filter {
    /// Each index gives its rows in the order of the chain, so a page needs no sorting.
    fn source(&self) -> &'static str {
        match (&self.session, self.verdict) {
            (None, None) => "NOT INDEXED WHERE true",
            (Some(_), None) => "INDEXED BY ledger_by_session WHERE session = ?1",
            (None, Some(_)) => "INDEXED BY ledger_by_verdict WHERE verdict = ?2",
            (Some(_), Some(_)) => "INDEXED BY ledger_by_both WHERE session = ?1 AND verdict = ?2",
        }
    }
}

#[derive(Clone, Copy)]
enum Direction {
    Forwards,
    Backwards,
}

impl Store {
    /// The last entries that pass the filter, oldest first.
    pub fn ledger_tail(&self, filter: &Filter, most: usize) -> Result<Vec<Numbered>, Error> {
        let mut page = self.page(1, filter, most, Direction::Backwards)?;
        page.reverse();
        Ok(page)
    }

    /// The first entries after number `seq` that pass the filter, oldest first.
    pub fn ledger_after(
        &self,
        seq: u64,
        filter: &Filter,
        most: usize,
    ) -> Result<Vec<Numbered>, Error> {
        match i64::try_from(seq.saturating_add(1)) {
            Ok(first) => self.page(first, filter, most, Direction::Forwards),
            Err(_) => Ok(Vec::new()),
        }
    }

    /// The ask that `answer` settles. It is almost always its session's latest, so this is quick.
    pub fn ask_before(&self, answer: &Numbered) -> Result<Option<Event>, Error> {
        let Event::Answer { probe, .. } = &answer.entry.event else {
            return Ok(None);
        };
        let sql = "SELECT CAST(event AS BLOB) FROM ledger
                   WHERE session = ?1 AND verdict = 'ask' AND seq < ?2 AND instr(event, ?3)
                   ORDER BY seq DESC LIMIT 1";
        let field = format!(r#""probe":"{probe}""#);
        let values = (&answer.entry.session, answer.seq.cast_signed(), field);
        let event: Option<Vec<u8>> = self.value(sql, values)?;
        Ok(event.and_then(|event| serde_json::from_slice(&event).ok()))
    }

    /// The number of the entry that carries this hash, given in hex. Only a ledger that verifies
    /// proves that the hash is the entry's own.
    pub fn entry_with_hash(&self, hash: &str) -> Result<Option<u64>, Error> {
        let sql = "SELECT seq FROM ledger WHERE hash = unhex(?1) ORDER BY seq DESC LIMIT 1";
        Ok(self.value(sql, [hash])?.map(i64::unsigned_abs))
    }

    /// Goes block by block, and skips each block that has nothing in the filter's times.
    fn page(
        &self,
        first: i64,
        filter: &Filter,
        most: usize,
        direction: Direction,
    ) -> Result<Vec<Numbered>, Error> {
        let order = match direction {
            Direction::Forwards => "ASC",
            Direction::Backwards => "DESC",
        };
        let next_entry = format!(
            "SELECT seq FROM ledger WHERE seq BETWEEN ?1 AND ?2 ORDER BY seq {order} LIMIT 1"
        );
        let mut next_entry = self.db.prepare(&next_entry)?;
        let mut in_time = self.db.prepare(&format!(
            "SELECT 1 FROM ledger INDEXED BY ledger_by_time
             WHERE seq >> {BLOCK_BITS} = ?1 AND time BETWEEN ?2 AND ?3"
        ))?;
        let mut select = self.db.prepare(&format!(
            "SELECT {COLUMNS} FROM ledger {} AND seq BETWEEN ?3 AND ?4 AND time BETWEEN ?5 AND ?6
             AND (?7 IS NULL OR NOT instr(event, ?7)) ORDER BY seq {order}",
            filter.source()
        ))?;
        let since = filter.since.map_or(i64::MIN, to_millis);
        let until = filter.until.map_or(i64::MAX, to_millis);
        let verdict = filter.verdict.map(Verdict::name);
        let routine = (filter.only_news).then(|| format!(r#""reason":"{}""#, super::ROUTINE));
        let mut page = Vec::new();
        let mut left = first..=self.last_seq()?;
        while page.len() < most
            && let Some(seq) = next_entry
                .query_row([left.start(), left.end()], |row| row.get::<_, i64>(0))
                .optional()?
        {
            let from = (seq & !WITHIN_BLOCK).max(*left.start());
            let to = (seq | WITHIN_BLOCK).min(*left.end());
            if in_time.exists([seq >> BLOCK_BITS, since, until])? {
                let values = params![filter.session, verdict, from, to, since, until, routine];
                for entry in select.query_map(values, numbered)?.take(most - page.len()) {
                    page.push(entry?);
                }
            }
            left = match direction {
                Direction::Forwards if to == i64::MAX => break,
                Direction::Forwards => to + 1..=*left.end(),
                Direction::Backwards => *left.start()..=from - 1,
            };
        }
        Ok(page)
    }
}

/// A damaged row still shows, as far as it can be read. Judging it is for `verify_ledger`.
fn numbered(row: &Row) -> rusqlite::Result<Numbered> {
    let bytes =
        |index: usize| Ok::<_, rusqlite::Error>(row.get_ref(index)?.as_bytes().unwrap_or_default());
    let unreadable = |_| Event::Unknown(Map::from_iter([("event".into(), "unreadable".into())]));
    Ok(Numbered {
        seq: row.get::<_, i64>(0)?.unsigned_abs(),
        hash: hex::encode(bytes(4)?),
        entry: LedgerEntry {
            time: from_millis(row.get(1).unwrap_or(0)),
            session: String::from_utf8_lossy(bytes(2)?).into_owned(),
            event: serde_json::from_slice(bytes(5)?).unwrap_or_else(unreadable),
        },
    })
}
