//! Reading the ledger: its entries, a report on them, and a second judgement of its commands.

pub mod json;
pub mod line;
pub mod moment;
mod reader;
pub mod report;
pub mod rescan;
#[cfg(test)]
mod tests;

pub use reader::{Reader, Row};
