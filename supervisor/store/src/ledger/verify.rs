//! Checking the chain from its base to its head.

use super::chain::{BASE, COLUMNS, Columns, HEAD, Link};
use super::{Event, Filter};
use crate::{Error, Store};

/// How many entries are checked in one look at the database.
const PAGE: u32 = 10_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verification {
    Whole {
        entries: u64,
        /// The last entry's hash. A copy kept elsewhere shows whether the chain is later rewritten.
        head: String,
    },
    /// `seq` is the first entry that cannot be trusted.
    Broken { seq: u64, how: Break },
}

/// Its text completes "entry 7 ...".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Break {
    /// A hash covers its entry's place too, so it cannot tell an edit from a move.
    #[error("was edited or reordered")]
    Changed,
    #[error("was removed")]
    Removed,
    #[error("was cut off, with any that followed it")]
    CutOff,
    #[error("was added outside the chain")]
    Added,
}

/// Why a walk along the chain ended.
pub(super) enum Stop {
    /// There may be more.
    Paused,
    NoMoreRows,
    /// At the entry after the last good one.
    Broken(Break),
}

impl Store {
    /// Others may record and prune meanwhile.
    pub fn verify_ledger(&self) -> Result<Verification, Error> {
        let mut reached = None;
        loop {
            let _snapshot = self.db.unchecked_transaction()?;
            let base = self.end(BASE)?.unwrap_or_default();
            // What was pruned since the last page was checked by whoever pruned it.
            let from = reached
                .filter(|link: &Link| link.seq > base.seq)
                .unwrap_or(base);
            if let Some(seq) = self.stray_before(base)? {
                return Ok(broken(seq, Break::Added));
            }
            match self.walk(from, PAGE, i64::MAX)? {
                (last, Stop::Paused) => reached = Some(last),
                (last, Stop::Broken(how)) => return Ok(broken(last.number() + 1, how)),
                (last, Stop::NoMoreRows) => return self.judge_ends(base, last),
            }
        }
    }

    /// Checks at most `most` entries after `from`, up to the first that is later than `until`.
    /// Returns the last good link.
    pub(super) fn walk(&self, from: Link, most: u32, until: i64) -> Result<(Link, Stop), Error> {
        let sql = format!("SELECT {COLUMNS} FROM ledger WHERE seq > ?1 ORDER BY seq");
        let mut query = self.db.prepare(&sql)?;
        let mut rows = query.query([from.seq])?;
        let mut last = from;
        for _ in 0..most {
            let Some(row) = rows.next()? else {
                return Ok((last, Stop::NoMoreRows));
            };
            if row.get::<_, i64>(0)? != last.seq + 1 {
                return Ok((last, Stop::Broken(Break::Removed)));
            }
            match Columns::of(row).filter(|(link, columns)| *link == last.then(columns)) {
                None => return Ok((last, Stop::Broken(Break::Changed))),
                Some((_, columns)) if columns.time > until => break,
                Some((link, _)) => last = link,
            }
        }
        Ok((last, Stop::Paused))
    }

    /// The rows from `base` to `last` are whole. Are they all that there should be?
    fn judge_ends(&self, base: Link, last: Link) -> Result<Verification, Error> {
        Ok(match self.end(HEAD)? {
            Some(head) if head.seq < last.seq => broken(head.number() + 1, Break::Added),
            Some(head) if head == last => match self.unrecorded_pruning(base)? {
                Some(seq) => broken(seq, Break::Removed),
                None => Verification::Whole {
                    entries: last.seq.abs_diff(base.seq),
                    head: hex::encode(last.hash),
                },
            },
            Some(head) if head.seq == last.seq => broken(last.number(), Break::Changed),
            _ => broken(last.number() + 1, Break::CutOff),
        })
    }

    /// The first entry that is gone though no `Pruned` entry says so. The base alone proves
    /// nothing: whoever cuts the front can move it too.
    pub(super) fn unrecorded_pruning(&self, base: Link) -> Result<Option<u64>, Error> {
        let own = Filter {
            session: Some(String::new()),
            ..Filter::default()
        };
        let last = self.ledger_tail(&own, 1)?.pop();
        let recorded = match last.map(|last| last.entry.event) {
            Some(Event::Pruned {
                through,
                through_hash,
                ..
            }) => (through, through_hash),
            _ => (0, hex::encode(Link::default().hash)),
        };
        Ok((recorded != (base.number(), hex::encode(base.hash)))
            .then_some(recorded.0.saturating_add(1)))
    }

    /// A row that the walk would never reach.
    pub(super) fn stray_before(&self, base: Link) -> Result<Option<u64>, Error> {
        let sql = "SELECT min(seq) FROM ledger WHERE seq <= ?1";
        let seq: Option<i64> = self.value(sql, [base.seq])?;
        Ok(seq.map(|seq| seq.try_into().unwrap_or(0)))
    }
}

fn broken(seq: u64, how: Break) -> Verification {
    Verification::Broken { seq, how }
}
