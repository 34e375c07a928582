//! A progress bar over the ledger. It is drawn on standard error, and only if that is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use zapbox_store::Filter;

use super::Reader;
use crate::Error;

pub struct Progress {
    bar: ProgressBar,
    /// The number of the first entry that was read.
    first: Option<u64>,
    last: u64,
}

impl Progress {
    /// The bar is erased when this is dropped.
    pub fn over(reader: &Reader) -> Result<Progress, Error> {
        let newest = reader.store.ledger_tail(&Filter::default(), 1)?;
        let style = ProgressStyle::with_template("judging [{wide_bar}] {percent}%")?;
        let bar = ProgressBar::no_length().with_style(style.progress_chars("=> "));
        Ok(Progress {
            bar: bar.with_finish(ProgressFinish::AndClear),
            first: None,
            last: newest.last().map_or(0, |it| it.seq),
        })
    }

    pub fn reach(&mut self, seq: u64) {
        let first = *self.first.get_or_insert_with(|| {
            self.bar.set_length(self.last.saturating_sub(seq));
            seq
        });
        self.bar.set_position(seq.saturating_sub(first));
    }

    /// Takes the bar off the screen for work that may print.
    pub fn suspend<T>(&self, work: impl FnOnce() -> T) -> T {
        self.bar.suspend(work)
    }
}
