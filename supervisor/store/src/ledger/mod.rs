//! The ledger: the hash-chained record of sessions, verdicts and answers.
//!
//! It is a table in the database, so a change and the entry that tells of it are one transaction.

mod answer;
mod chain;
mod entry;
mod prune;
mod read;
mod verify;

pub use entry::{Action, Event, Kind, LedgerEntry, Numbered, Verdict};
pub use read::Filter;
pub use verify::{Break, Verification};

pub(crate) use answer::answer_event;

/// The reason of a refusal by a rule that would have asked.
pub const UNANSWERABLE: &str = "nobody could answer";
/// The reason of an action that met a rule which never blocks.
pub const ONLY_OBSERVED: &str = "the rule only observes";
/// The reason of a refusal that programs expect, and do without. It is no news.
pub const ROUTINE: &str = "telemetry or housekeeping";
