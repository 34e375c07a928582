//! Keeps an agent from wearing the owner down with questions.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use zapbox_store::Probe;

pub const MOST_WAITING: usize = 20;
pub const MOST_DENIALS: usize = 5;
const WINDOW: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flood {
    TooMany,
    Repeated,
}

#[derive(Default)]
pub(crate) struct Tide {
    denials: VecDeque<(Instant, Probe)>,
    reported: Vec<Flood>,
}

impl Tide {
    /// Whether putting `probe` to the owner would be a flood.
    pub fn check(&mut self, probe: &Probe, waiting: usize) -> Option<Flood> {
        self.denials.retain(|(when, _)| when.elapsed() < WINDOW);
        let denials = self
            .denials
            .iter()
            .filter(|(_, denied)| denied.asks_the_same_as(probe))
            .count();
        if denials >= MOST_DENIALS {
            Some(Flood::Repeated)
        } else {
            (waiting >= MOST_WAITING).then_some(Flood::TooMany)
        }
    }

    pub fn note_denial(&mut self, probe: Probe) {
        self.denials.push_back((Instant::now(), probe));
    }

    /// True only the first time that a session floods in this way.
    pub fn is_news(&mut self, flood: Flood) -> bool {
        let is_news = !self.reported.contains(&flood);
        self.reported.extend(is_news.then_some(flood));
        is_news
    }
}
