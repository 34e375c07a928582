//! What the gate puts in the ledger.
//!
//! Whoever decides only copies the facts into a queue. A thread of its own scrubs and writes them a
//! moment later, and an ask or the session's end writes them first, so the ledger keeps their order.

mod pending;
mod recorder;
mod redactor;

pub(crate) use pending::PendingEntry;
pub use pending::RawAction;
pub(crate) use recorder::{Ask, Recorder};
pub use redactor::Redactor;
