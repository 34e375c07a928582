//! What keys do to the question on the screen. Only a fresh, deliberate key is an answer.

use std::time::{Duration, Instant};

use zapbox_store::{Answer, Probe, Span};

use super::keys::Key;
use super::layout::{KeyHint, Layout};

/// How long the keyboard must rest before a key counts.
const QUIET: Duration = Duration::from_millis(400);
/// How long an answer must stand alone. A key right behind it shows that it began a word.
const ALONE: Duration = Duration::from_millis(250);

const DENY: Answer = Answer::DENY;
const LONGEST_REASON: usize = 500;

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// Keys are discarded, and each one starts the wait again.
    Settling,
    /// A page was just turned. More may be, but an answer has to wait for quiet.
    Paging,
    Armed,
    Chosen(Choice),
    /// An allowance reaches far, so it waits for Enter.
    Confirming(Span),
    /// Keys are the reason for a denial.
    Typing,
}

#[derive(Clone, Copy, PartialEq)]
enum Choice {
    Approve,
    Deny,
    Explain,
}

pub struct Prompt {
    /// The probe's.
    pub id: String,
    layout: Layout,
    page: usize,
    /// The page that was drawn last. A key moves one page from it, so none is passed unseen.
    drawn_page: usize,
    /// Every page has been drawn.
    all_shown: bool,
    phase: Phase,
    /// When the phase began.
    since: Instant,
    reason: Vec<u8>,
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
            reason: Vec::new(),
        }
    }

    /// Whether the passing of time alone will change something.
    pub fn is_timing(&self) -> bool {
        !matches!(
            self.phase,
            Phase::Armed | Phase::Confirming(_) | Phase::Typing
        )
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
    pub fn handle_keys(
        &mut self,
        keys: &[Key],
        between_keys: bool,
        now: Instant,
    ) -> Option<Answer> {
        for &key in keys {
            let phase = match (self.phase, key) {
                (_, Key::Interrupt) => return self.settle(DENY, now),
                (Phase::Chosen(choice), Key::Enter) => return self.follow(choice, now),
                (Phase::Confirming(span), Key::Enter) => {
                    return self.settle(Answer::Allow(span), now);
                }
                (Phase::Typing, Key::Enter) => {
                    let reason = Some(self.reason_text().trim().to_owned())
                        .filter(|reason| !reason.is_empty());
                    return self.settle(Answer::deny(reason), now);
                }
                (Phase::Typing, _) => {
                    self.edit_reason(key);
                    Phase::Typing
                }
                (Phase::Armed | Phase::Paging, Key::Char(key @ (' ' | 'b')))
                    if self.layout.pages() > 1 =>
                {
                    self.page = match key {
                        ' ' => (self.drawn_page + 1).min(self.layout.pages() - 1),
                        _ => self.drawn_page.saturating_sub(1),
                    };
                    Phase::Paging
                }
                (Phase::Armed, Key::Char(letter)) => self.phase_chosen_by(letter),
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
            Phase::Chosen(choice) if waited >= ALONE => return self.follow(choice, now),
            _ => {}
        }
        None
    }

    /// The rows to draw now. The caller must draw them: they count as shown.
    pub fn rows(&mut self, time_left: Duration, others: usize) -> Vec<String> {
        self.drawn_page = self.page;
        self.all_shown |= self.page + 1 == self.layout.pages();
        let reason = self.reason_text();
        let offer = match self.phase {
            Phase::Settling => KeyHint::Wait,
            Phase::Chosen(_) => KeyHint::Nothing,
            Phase::Confirming(span) => KeyHint::Confirmation(span),
            Phase::Typing => KeyHint::Reason(&reason),
            Phase::Paging => KeyHint::Pages,
            Phase::Armed if self.all_shown => KeyHint::Approval,
            Phase::Armed => KeyHint::Denial,
        };
        self.layout.rows(self.page, offer, time_left, others)
    }

    fn phase_chosen_by(&self, letter: char) -> Phase {
        match letter.to_ascii_lowercase() {
            'n' => Phase::Chosen(Choice::Deny),
            'r' => Phase::Chosen(Choice::Explain),
            _ if !self.all_shown => Phase::Settling,
            'y' => Phase::Chosen(Choice::Approve),
            't' => Phase::Confirming(Span::TEN_MINUTES),
            's' => Phase::Confirming(Span::Session),
            'a' if self.layout.offers_always => Phase::Confirming(Span::Always),
            _ => Phase::Settling,
        }
    }

    fn enter(&mut self, phase: Phase, now: Instant) {
        (self.phase, self.since) = (phase, now);
    }

    fn follow(&mut self, choice: Choice, now: Instant) -> Option<Answer> {
        match choice {
            Choice::Approve => self.settle(Answer::Approve, now),
            Choice::Deny => self.settle(DENY, now),
            Choice::Explain => {
                self.enter(Phase::Typing, now);
                None
            }
        }
    }

    fn settle(&mut self, answer: Answer, now: Instant) -> Option<Answer> {
        self.enter(Phase::Settling, now);
        Some(answer)
    }

    fn edit_reason(&mut self, key: Key) {
        let is_continuation = |byte: u8| byte & 0xc0 == 0x80;
        match key {
            Key::Erase => while self.reason.pop().is_some_and(is_continuation) {},
            _ if self.reason.len() >= LONGEST_REASON => {}
            Key::Char(character) => self.reason.push(character as u8),
            Key::Byte(byte) => self.reason.push(byte),
            _ => {}
        }
    }

    fn reason_text(&self) -> String {
        String::from_utf8_lossy(&self.reason).into_owned()
    }
}
