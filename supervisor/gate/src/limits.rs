//! `--max-time` and `--max-tokens`, and the count of tokens on its way to the store.

use std::fmt;
use std::time::{Duration, SystemTime};

use zapbox_base::time::spoken;
use zapbox_store::{Error, Store, Used};

use crate::{Gate, GateHandle, Shared, lock};

/// If this many wait for the store, further counts join the last, under its model and its time.
const MOST_UNWRITTEN: usize = 4096;

/// A limit that ends a session. It is shown as its flag.
#[derive(Clone, Copy)]
pub enum Limit {
    Time(Duration),
    Tokens(u64),
}

impl fmt::Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Limit::Time(time) => write!(out, "--max-time {}", spoken(*time)),
            Limit::Tokens(count) => write!(out, "--max-tokens {count}"),
        }
    }
}

#[derive(Default)]
pub(crate) struct Count {
    tokens: u64,
    unwritten: Vec<(SystemTime, Used)>,
}

impl Count {
    fn queue(&mut self, time: SystemTime, used: Used) {
        match self.unwritten.get_mut(MOST_UNWRITTEN - 1) {
            Some((_, last)) => last.add(&used),
            None => self.unwritten.push((time, used)),
        }
    }
}

impl Gate {
    /// The limit that stopped the session, if one did.
    pub fn limit_reached(&self) -> Option<Limit> {
        self.0.limit_reached.get().copied()
    }
}

impl GateHandle {
    /// Adds to the session's usage. It never touches the store, so the limit holds without one.
    pub fn count(&self, used: Used) {
        let mut count = lock(&self.0.count);
        count.tokens = count.tokens.saturating_add(used.tokens.total());
        count.queue(self.0.settings.clock.now(), used);
        drop(count);
        self.0.recorder.wake_writer();
        if let Some(most) = self
            .0
            .settings
            .max_tokens
            .filter(|_| self.is_out_of_tokens())
        {
            self.0.stop_at(Limit::Tokens(most));
        }
    }

    pub fn is_out_of_tokens(&self) -> bool {
        (self.0.settings.max_tokens).is_some_and(|most| lock(&self.0.count).tokens > most)
    }
}

impl Shared {
    /// A session that is ending already keeps its own reason.
    pub(crate) fn stop_at(&self, limit: Limit) {
        if !self.is_stopping() {
            let _ = self.limit_reached.set(limit);
            self.stop();
        }
    }

    pub(crate) fn has_unwritten_usage(&self) -> bool {
        !lock(&self.count).unwritten.is_empty()
    }

    /// Writes all that waits, or keeps it for another try.
    pub(crate) fn write_usage(&self, store: &Store) -> Result<(), Error> {
        let batch = std::mem::take(&mut lock(&self.count).unwritten);
        if batch.is_empty() {
            return Ok(());
        }
        let add = |(time, used): &(SystemTime, Used)| store.add_usage(&self.session, *time, used);
        let written = store.atomically(|| batch.iter().try_for_each(add));
        if written.is_err() {
            let mut count = lock(&self.count);
            (batch.into_iter()).for_each(|(time, used)| count.queue(time, used));
        }
        written
    }
}
