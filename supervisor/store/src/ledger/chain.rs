//! How entries are linked, and adding to the chain.

use rusqlite::types::ValueRef;
use rusqlite::{OptionalExtension, Row};
use sha2::{Digest, Sha256};

use super::{Event, LedgerEntry, Verdict};
use crate::{Error, Store, to_millis};

/// A place in the chain: an entry's number and its hash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Link {
    pub seq: i64,
    pub hash: [u8; 32],
}

/// The names in `ledger_ends`. Without them, a chain cut at either end would still look whole.
pub(super) const BASE: &str = "base";
pub(super) const HEAD: &str = "head";

/// In the order that [`Columns::of`] reads them.
pub(super) const COLUMNS: &str = "seq, time, session, verdict, hash, event";

/// All that a row holds besides its link.
pub(super) struct Columns<'a> {
    pub time: i64,
    pub session: &'a str,
    pub verdict: Option<&'a str>,
    pub event: &'a str,
}

impl<'a> Columns<'a> {
    /// `None` if a value has a type that we never write. A filter would miss such a row.
    pub fn of(row: &'a Row) -> Option<(Link, Columns<'a>)> {
        let text = |index: usize| row.get_ref(index).ok()?.as_str().ok();
        let link = Link {
            seq: row.get(0).ok()?,
            hash: row.get(4).ok()?,
        };
        let columns = Columns {
            time: row.get(1).ok()?,
            session: text(2)?,
            verdict: match row.get_ref(3).ok()? {
                ValueRef::Null => None,
                _ => Some(text(3)?),
            },
            event: text(5)?,
        };
        Some((link, columns))
    }
}

impl Link {
    /// The link of the entry that follows this one.
    pub fn then(&self, columns: &Columns) -> Link {
        let seq = self.seq.saturating_add(1);
        let mut hash = Sha256::new();
        hash.update(self.hash);
        hash.update(seq.to_be_bytes());
        hash.update(columns.time.to_be_bytes());
        for text in [Some(columns.session), columns.verdict, Some(columns.event)] {
            // With its length, so that no text can move from one column to the next.
            hash.update(text.map_or(u64::MAX, |it| it.len() as u64).to_be_bytes());
            hash.update(text.unwrap_or_default());
        }
        Link {
            seq,
            hash: hash.finalize().into(),
        }
    }

    pub fn number(&self) -> u64 {
        self.seq.try_into().unwrap_or(0)
    }
}

impl Store {
    pub(crate) fn entry_now(&self, session: &str, event: Event) -> LedgerEntry {
        LedgerEntry {
            time: self.now(),
            session: session.to_owned(),
            event,
        }
    }

    /// Adds all of the entries, or none. They survive a crash; only a verdict on a probe is flushed.
    pub fn record(&self, entries: &[LedgerEntry]) -> Result<(), Error> {
        if entries.is_empty() {
            return Ok(());
        }
        self.atomically(|| {
            let mut link = self.link_to_follow()?;
            let sql = "INSERT INTO ledger VALUES (?, ?, ?, ?, ?, ?)";
            let mut insert = self.db.prepare(sql)?;
            for entry in entries {
                let event = serde_json::to_string(&entry.event)
                    .map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))?;
                let new = Columns {
                    time: to_millis(entry.time),
                    session: &entry.session,
                    verdict: entry.event.verdict().map(Verdict::name),
                    event: &event,
                };
                link = link.then(&new);
                let row = (
                    link.seq,
                    new.time,
                    new.session,
                    new.verdict,
                    link.hash,
                    new.event,
                );
                insert.execute(row)?;
            }
            self.set_end(HEAD, link)
        })
    }

    /// The head, not the last row: following that would heal a cut.
    fn link_to_follow(&self) -> Result<Link, Error> {
        let last = self.last_seq()?;
        Ok(match self.end(HEAD)? {
            Some(head) if head.seq >= last => head,
            // The head was tampered with. Recording goes on, after a gap that keeps the evidence.
            _ => Link {
                seq: last.saturating_add(1),
                ..Link::default()
            },
        })
    }

    pub(super) fn last_seq(&self) -> Result<i64, Error> {
        Ok(self.value("SELECT max(seq) FROM ledger", [])?.unwrap_or(0))
    }

    /// `None` if it is missing or malformed.
    pub(super) fn end(&self, name: &str) -> Result<Option<Link>, Error> {
        let sql = "SELECT seq, hash FROM ledger_ends WHERE name = ?1";
        let found = self
            .db
            .query_row(sql, [name], |row| Ok(row.try_into().ok()));
        Ok((found.optional()?.flatten()).map(|(seq, hash)| Link { seq, hash }))
    }

    pub(super) fn set_end(&self, name: &str, link: Link) -> Result<(), Error> {
        let sql = "REPLACE INTO ledger_ends VALUES (?1, ?2, ?3)";
        self.execute(sql, (name, link.seq, link.hash))
    }
}
