//! Knows enough of the agent's screen to cover it with the prompt and to bring it back.
//!
//! The terminal itself keeps the main screen, with its cursor and colours, while the prompt is on
//! the alternate one. Only an agent that is on the alternate screen already needs a model.

use std::num::NonZeroU16;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::modes::{Modes, numbers};
use super::scanner::{Piece, Scanner};

/// Ends whatever sequence or string the terminal is in the middle of.
const ABORT: &str = "\x18\x1b\\";

/// Leaves xterm's printer and VT52 modes, in which the prompt would not be drawn over the agent's picture.
const BACK_TO_ANSI: &str = "\x1b[4i\x1b<";

pub struct Screen {
    scanner: Scanner,
    modes: Modes,
    model: Model,
    size: (u16, u16),
}

impl Screen {
    pub fn new(size: (u16, u16)) -> Screen {
        Screen {
            scanner: Scanner::default(),
            modes: Modes::default(),
            model: Model(None),
            size,
        }
    }

    /// Follows output that is on its way to the terminal.
    pub fn watch(&mut self, output: &[u8]) {
        self.scanner.scan(output, |piece| {
            let bytes = match piece {
                Piece::Text(text) => text,
                Piece::Sequence(sequence) => {
                    let before = self.modes.alternate;
                    self.modes.apply(sequence);
                    if self.modes.alternate.is_some() != before.is_some() {
                        self.model = Model(before.is_none().then(|| {
                            let (rows, columns) = nonzero(self.size);
                            vt100::Parser::new(rows, columns, 0)
                        }));
                        // Modes set before the switch hold after it.
                        self.model
                            .with(|model| model.process(self.modes.for_agent().as_bytes()));
                    }
                    sequence
                }
            };
            self.model.with(|model| model.process(bytes));
        });
    }

    pub fn resize(&mut self, size: (u16, u16)) {
        if self.size != size {
            self.size = size;
            self.modes.resized();
            let (rows, columns) = nonzero(size);
            self.model.with(|model| model.set_size(rows, columns));
        }
    }

    pub fn is_mid_sequence(&self) -> bool {
        !self.scanner.unfinished().is_empty()
    }

    /// What readies the terminal for the prompt.
    pub fn cover(&self) -> Vec<u8> {
        let switch = if self.modes.alternate.is_none() {
            "\x1b[?1049h"
        } else {
            ""
        };
        [ABORT, BACK_TO_ANSI, switch, &self.modes.for_prompt()]
            .concat()
            .into()
    }

    /// What puts the terminal back as the agent left it.
    pub fn uncover(&mut self) -> Vec<u8> {
        let modes = self.modes.for_agent();
        // Setting modes moves the cursor, so the cursor comes back last.
        let output = if self.modes.alternate.is_none() {
            format!("\x1b[H\x1b[2J{modes}\x1b[?1049l")
        } else if let Some((contents, cursor)) = self.model.with(|model| {
            let screen = model.screen();
            (
                screen.contents_formatted(),
                screen.cursor_state_formatted() + &screen.attributes_formatted(),
            )
        }) {
            one_intensity(&[contents, modes, cursor].concat())
        } else {
            format!("\x1b[H\x1b[2J{modes}")
        };
        [output.as_bytes(), self.scanner.unfinished()].concat()
    }

    /// Whether the model failed, so that only the agent can draw its screen again.
    pub fn is_lost(&self) -> bool {
        self.modes.alternate.is_some() && self.model.0.is_none()
    }

    /// What leaves the terminal fit for a shell. Empty if it is already.
    pub fn tidy(&self) -> Vec<u8> {
        let abort = if self.is_mid_sequence() { ABORT } else { "" };
        [abort, &self.modes.for_shell()].concat().into()
    }
}

/// The alternate screen's contents, while the agent is on it.
struct Model(Option<vt100::Parser>);

impl Model {
    /// The model is fed whatever the agent writes. A fault in it costs the model, not the session.
    fn with<T>(&mut self, work: impl FnOnce(&mut vt100::Parser) -> T) -> Option<T> {
        let parser = self.0.as_mut()?;
        let result = catch_unwind(AssertUnwindSafe(|| work(parser))).ok();
        if result.is_none() {
            self.0 = None;
        }
        result
    }
}

/// The model goes from bold to dim, and back, as if one replaced the other. Terminals add them up.
fn one_intensity(drawing: &str) -> String {
    let mut output = Vec::new();
    Scanner::default().scan(drawing.as_bytes(), |piece| {
        if matches!(piece, Piece::Sequence([_, b'[', list @ .., b'm']) if sets_intensity(list)) {
            output.extend_from_slice(b"\x1b[22m");
        }
        let (Piece::Text(bytes) | Piece::Sequence(bytes)) = piece;
        output.extend_from_slice(bytes);
    });
    String::from_utf8_lossy(&output).into_owned()
}

fn sets_intensity(attributes: &[u8]) -> bool {
    let mut numbers = numbers(attributes);
    while let Some(number) = numbers.next() {
        match number {
            1 | 2 => return true,
            // A colour follows: 5 and an index, or 2 and three components.
            38 | 48 => {
                let last = if numbers.next() == Some(5) { 0 } else { 2 };
                numbers.nth(last);
            }
            _ => {}
        }
    }
    false
}

fn nonzero((rows, columns): (u16, u16)) -> (NonZeroU16, NonZeroU16) {
    let nonzero = |count| NonZeroU16::new(count).unwrap_or(NonZeroU16::MIN);
    (nonzero(rows), nonzero(columns))
}
