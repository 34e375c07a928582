//! Tells keys from everything else that arrives on a terminal's input.
//!
//! A terminal answers queries there, and the agent chooses the queries: the report of a mode ends
//! in `y`, and a title or the clipboard can hold anything. None of that is a key, nor is a paste.

use std::time::{Duration, Instant};

pub const PASTE_END: &[u8] = b"\x1b[201~";
const ESC: u8 = 0x1b;
const CTRL_C: u8 = 0x03;

/// An ESC with nothing after it for this long was the Escape key.
const ESCAPE_TIMEOUT: Duration = Duration::from_millis(400);
/// Any other sequence that stays unfinished for this long was typed, such as Alt-].
const SEQUENCE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    /// A printable ASCII character.
    Char(char),
    /// A byte of a character beyond ASCII.
    Byte(u8),
    Enter,
    Erase,
    Interrupt,
    /// Any other key, or a piece of a paste.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Ground,
    Escape,
    /// Just after `ESC [`.
    ControlStart,
    /// Further into a control sequence, with its number if it is nothing but one.
    Control(Option<u16>),
    /// Inside an OSC, DCS, APC, PM or SOS string, with its opening byte. Only an OSC may end with BEL.
    Text(u8),
    /// After an ESC inside such a string.
    TextEscape(u8),
    /// This many raw bytes still belong to a function key or an old-style mouse report.
    Skip(u8),
    /// Inside a bracketed paste, this far into its end mark.
    Paste(usize),
}

/// Parses input across reads.
pub struct Keyboard {
    state: State,
    last_input: Instant,
}

impl Keyboard {
    pub fn new(now: Instant) -> Keyboard {
        Keyboard {
            state: State::Ground,
            last_input: now,
        }
    }

    /// The keys in `bytes`. Call it with none to let time pass.
    pub fn read(&mut self, bytes: &[u8], now: Instant) -> Vec<Key> {
        let timeout = match self.state {
            State::Escape => ESCAPE_TIMEOUT,
            _ => SEQUENCE_TIMEOUT,
        };
        if now.duration_since(self.last_input) >= timeout {
            self.state = State::Ground;
        }
        if !bytes.is_empty() {
            self.last_input = now;
        }
        bytes.iter().filter_map(|&byte| self.step(byte)).collect()
    }

    /// Whether the next byte would be read as a key of its own.
    pub fn is_between_keys(&self) -> bool {
        self.state == State::Ground
    }

    pub fn is_pasting(&self) -> bool {
        matches!(self.state, State::Paste(_))
    }

    fn step(&mut self, byte: u8) -> Option<Key> {
        use State::*;
        let in_paste = |matched| match byte == PASTE_END[matched] {
            true if matched + 1 == PASTE_END.len() => Ground,
            true => Paste(matched + 1),
            false => Paste(usize::from(byte == ESC)),
        };
        let digit = byte.is_ascii_digit().then(|| u16::from(byte - b'0'));
        let with_digit = |number: Option<u16>| number?.checked_mul(10)?.checked_add(digit?);
        let (state, key) = match (self.state, byte) {
            (Paste(matched), _) => (in_paste(matched), Some(Key::Other)),
            (_, CTRL_C) => (Ground, Some(Key::Interrupt)),

            (TextEscape(_), b'\\') | (Text(b']') | TextEscape(b']'), 0x07) => (Ground, None),
            (Text(kind) | TextEscape(kind), ESC) => (TextEscape(kind), None),
            (Text(kind) | TextEscape(kind), _) => (Text(kind), None),
            (_, ESC) => (Escape, None),

            (Ground, b'\r' | b'\n') => (Ground, Some(Key::Enter)),
            (Ground, b' '..=b'~') => (Ground, Some(Key::Char(byte.into()))),
            (Ground, 0x08 | 0x7f) => (Ground, Some(Key::Erase)),
            (Ground, 0x80..) => (Ground, Some(Key::Byte(byte))),

            (Escape, b'[') => (ControlStart, None),
            (Escape, b']' | b'P' | b'_' | b'^' | b'X') => (Text(byte), None),
            (Escape, b'O') => (Skip(1), Some(Key::Other)),
            (Ground | Escape, _) => (Ground, Some(Key::Other)),

            (ControlStart, b'M') => (Skip(3), None),
            (Control(Some(200)), b'~') => (Paste(0), Some(Key::Other)),
            // Arrows, Home, End, Shift-Tab and the numbered keys. Other endings are reports.
            (ControlStart | Control(_), b'A'..=b'H' | b'Z' | b'~') => (Ground, Some(Key::Other)),
            (ControlStart | Control(_), b'@'..=b'~') => (Ground, None),
            (ControlStart, _) => (Control(digit), None),
            (Control(number), _) => (Control(with_digit(number)), None),

            (Skip(1), _) => (Ground, None),
            (Skip(left), _) => (Skip(left - 1), None),
        };
        self.state = state;
        key
    }
}
