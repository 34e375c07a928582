//! What keys do to the question on the screen. Only a fresh, deliberate key is an answer.

use std::time::{Duration, Instant};

use zapbox_store::{Answer, Probe};

use super::keys::Key;
use super::layout::{Layout, Offer};

/// How long the keyboard must rest before a key counts.
const QUIET: Duration = Duration::from_millis(400);
/// How long an answer must stand alone. A key right behind it shows that it began a word.
const ALONE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// Keys are discarded, and each one starts the wait again.
    Settling,
    /// A page was just turned. More may be, but an answer has to wait for quiet.
    Paging,
    Armed,
    Chosen {
        approve: bool,
    },
}

pub struct Prompt {
    id: String,
    layout: Layout,
    page: usize,
    /// The page that was drawn last. A key moves one page from it, so none is passed unseen.
    drawn_page: usize,
    /// Every page has been drawn.
    all_shown: bool,
    phase: Phase,
    /// When the phase began.
    since: Instant,
}

impl Prompt {
    pub fn new(probe: &Probe, size: (u16, u16), now: Instant) -> Prompt {
        Prompt {
            id: probe.id.clone(),
            layout: Layout::new(probe, size),
            page: 0,
            drawn_page: 0,
            all_shown: false,
            phase: Phase::Settling,
            since: now,
        }
    }

    pub fn probe(&self) -> &str {
        &self.id
    }

    /// Whether the passing of time alone will change something.
    pub fn is_timing(&self) -> bool {
        self.phase != Phase::Armed
    }

    /// Starts again at the first page, since the pages now break elsewhere.
    pub fn resize(&mut self, size: (u16, u16), now: Instant) {
        self.layout.resize(size);
        (self.page, self.drawn_page) = (0, 0);
        if !self.all_shown {
            self.enter(Phase::Settling, now);
        }
    }

    /// The terminal has not taken all of the prompt yet, so the wait for quiet cannot have begun.
    pub fn still_drawing(&mut self, now: Instant) {
        if matches!(self.phase, Phase::Settling | Phase::Paging) {
            self.enter(Phase::Settling, now);
        }
    }

    /// Takes the keys of one read, or none to let time pass.
    pub fn advance(&mut self, keys: &[Key], between_keys: bool, now: Instant) -> Option<Answer> {
        for &key in keys {
            let phase = match (self.phase, key) {
                (_, Key::Interrupt) => return Some(self.settle(false, now)),
                (Phase::Chosen { approve }, Key::Enter) => return Some(self.settle(approve, now)),
                (Phase::Armed, Key::Char('y' | 'Y')) if self.all_shown => {
                    Phase::Chosen { approve: true }
                }
                (Phase::Armed, Key::Char('n' | 'N')) => Phase::Chosen { approve: false },
                (Phase::Armed | Phase::Paging, Key::Char(key @ (' ' | 'b')))
                    if self.layout.pages() > 1 =>
                {
                    self.page = match key {
                        ' ' => (self.drawn_page + 1).min(self.layout.pages() - 1),
                        _ => self.drawn_page.saturating_sub(1),
                    };
                    Phase::Paging
                }
                _ => Phase::Settling,
            };
            self.enter(phase, now);
        }
        let waited = now.duration_since(self.since);
        match self.phase {
            // A `y` would be read as the end of the unfinished sequence, so it is not offered.
            Phase::Armed | Phase::Settling | Phase::Paging if !between_keys => {
                self.enter(Phase::Settling, now)
            }
            Phase::Settling | Phase::Paging if waited >= QUIET => self.enter(Phase::Armed, now),
            Phase::Chosen { approve } if waited >= ALONE => return Some(self.settle(approve, now)),
            _ => {}
        }
        None
    }

    /// The rows to draw now. The caller must draw them: they count as shown.
    pub fn rows(&mut self, time_left: Duration, others: usize) -> Vec<String> {
        self.drawn_page = self.page;
        self.all_shown |= self.page + 1 == self.layout.pages();
        let offer = match self.phase {
            Phase::Settling => Offer::Wait,
            Phase::Chosen { .. } => Offer::Nothing,
            Phase::Paging => Offer::Pages,
            Phase::Armed if self.all_shown => Offer::Approval,
            Phase::Armed => Offer::Denial,
        };
        self.layout.rows(self.page, offer, time_left, others)
    }

    fn enter(&mut self, phase: Phase, now: Instant) {
        (self.phase, self.since) = (phase, now);
    }

    fn settle(&mut self, approve: bool, now: Instant) -> Answer {
        self.enter(Phase::Settling, now);
        if approve {
            Answer::Approve
        } else {
            Answer::Deny { reason: None }
        }
    }
}
