//! Takes a row's samples. The runners take turns, so a machine that slows down slows them all alike.

use std::time::{Duration, Instant};

use zapbox_test_support::Scratch;

use crate::SHRINK;
use crate::measure::Sample;
use crate::rows::Row;
use crate::runner::Runner;

/// A peer sits a round out while it has had more than one part in this many of the time so far.
const PEERS_SHARE: u32 = 7;

pub struct Series {
    pub runner: Runner,
    /// Never empty once the row is done.
    pub samples: Vec<Sample>,
    spent: Duration,
}

pub fn run(row: &Row, available: &[Runner], scratch: &Scratch) -> Vec<Series> {
    let mut all: Vec<Series> = (row.runners.iter())
        .filter(|runner| available.contains(runner))
        .map(|&runner| Series {
            runner,
            samples: Vec::new(),
            spent: Duration::ZERO,
        })
        .collect();
    let budget = Duration::from_secs(row.seconds.into()) / *SHRINK;
    let mut order = fastrand::Rng::with_seed(0);
    let start = Instant::now();
    loop {
        // So that nobody always inherits the same neighbour's clean-up.
        order.shuffle(&mut all);
        all.retain_mut(|series| {
            let sits_out =
                series.runner.is_rationed() && series.spent * PEERS_SHARE > start.elapsed();
            sits_out || series.take_turn(row, scratch)
        });
        if start.elapsed() >= budget {
            break;
        }
    }
    all.sort_by_key(|series| row.runners.iter().position(|&it| it == series.runner));
    all
}

impl Series {
    /// Returns whether the runner stays in the row.
    fn take_turn(&mut self, row: &Row, scratch: &Scratch) -> bool {
        let start = Instant::now();
        let sample = row.measure.take(self.runner, scratch, row.size());
        self.spent += start.elapsed();
        (sample.map(|sample| self.samples.push(sample)))
            .map_err(|why| self.runner.leave_out(&why))
            .is_ok()
    }
}
