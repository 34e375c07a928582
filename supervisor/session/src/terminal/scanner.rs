//! Splits the agent's output into text and escape sequences, across reads.
//!
//! All output passes through here, so text is skipped with `memchr` and never looked at.

const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;
const CAN: u8 = 0x18;
const SUB: u8 = 0x1a;
pub const SHIFT_OUT: u8 = 0x0e;
pub const SHIFT_IN: u8 = 0x0f;

/// No more of one sequence is kept. Only strings, such as images, are ever longer.
pub const LONGEST_SEQUENCE: usize = 4096;

pub enum Piece<'a> {
    Text(&'a [u8]),
    /// A whole escape or control sequence, or a shift. Strings are not reported.
    Sequence(&'a [u8]),
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Ground,
    Escape,
    Intermediate,
    Control,
    String,
}

#[derive(Default)]
pub struct Scanner {
    state: State,
    /// The start of the sequence or character that the output ends in.
    unfinished: Vec<u8>,
}

impl Scanner {
    pub fn scan(&mut self, mut bytes: &[u8], mut found: impl FnMut(Piece)) {
        while let Some((&byte, rest)) = bytes.split_first() {
            if self.state == State::Ground
                && let Some((sequence, after)) = split_control_sequence(bytes)
            {
                found(Piece::Sequence(sequence));
                self.unfinished.clear();
                bytes = after;
                continue;
            }
            if self.state != State::Ground || matches!(byte, ESC | SHIFT_OUT | SHIFT_IN) {
                self.step(byte, &mut found);
                bytes = rest;
                continue;
            }
            let end = memchr::memchr3(ESC, SHIFT_OUT, SHIFT_IN, bytes).unwrap_or(bytes.len());
            found(Piece::Text(&bytes[..end]));
            if end == bytes.len() {
                self.keep_unfinished_character(bytes);
            } else {
                self.unfinished.clear();
            }
            bytes = &bytes[end..];
        }
    }

    /// What a terminal that was interrupted must be sent again for the next output to make sense.
    pub fn unfinished(&self) -> &[u8] {
        &self.unfinished
    }

    fn step(&mut self, byte: u8, found: &mut impl FnMut(Piece)) {
        use State::*;
        let next = match (self.state, byte) {
            (_, ESC) => {
                self.unfinished.clear();
                Escape
            }
            (_, CAN | SUB) => return self.finish(),
            (String, BEL) if self.unfinished.starts_with(b"\x1b]") => return self.finish(),
            (String, _) => String,
            (Ground, _) => {
                found(Piece::Sequence(&[byte]));
                return self.finish();
            }
            // A control character acts at once, even in the middle of a sequence.
            (_, ..b' ') => return found(Piece::Text(&[byte])),
            (Escape, b'[') => Control,
            (Escape, b']' | b'P' | b'_' | b'^' | b'X') => String,
            (Escape | Intermediate, b' '..=b'/') => Intermediate,
            (Control, b' '..=b'?') => Control,
            (Escape | Intermediate | Control, _) => Ground,
        };
        self.state = next;
        let whole = self.unfinished.len() < LONGEST_SEQUENCE;
        if whole {
            self.unfinished.push(byte);
        }
        if next == Ground {
            if whole {
                found(Piece::Sequence(&self.unfinished));
            }
            self.finish();
        }
    }

    fn finish(&mut self) {
        self.state = State::Ground;
        self.unfinished.clear();
    }

    fn keep_unfinished_character(&mut self, text: &[u8]) {
        let tail = &mut self.unfinished;
        tail.extend_from_slice(&text[text.len().saturating_sub(3)..]);
        let is_cut = |start: &usize| {
            str::from_utf8(&tail[*start..])
                .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
        };
        let start = (0..tail.len()).find(is_cut).unwrap_or(tail.len());
        tail.drain(..start);
    }
}

/// A whole control sequence at the start of `bytes`. Colours come this way, and need not be stepped through.
fn split_control_sequence(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut body = bytes.strip_prefix(&[ESC, b'['])?.iter();
    let length = 3 + body.position(|byte| !matches!(byte, b' '..=b'?'))?;
    (length <= LONGEST_SEQUENCE && bytes[length - 1] > b'?').then(|| bytes.split_at(length))
}
