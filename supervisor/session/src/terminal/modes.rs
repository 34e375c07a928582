//! The terminal modes that the agent has set and that the prompt has to change.

use super::scanner::{SHIFT_IN, SHIFT_OUT};

/// A mode that is on or off: its name in `CSI name h`, its usual value, and the prompt's.
const SWITCHES: [(&str, bool, bool); 7] = [
    ("4", false, false),     // insert
    ("?6", false, false),    // rows count from the scroll region
    ("?7", true, true),      // wrap
    ("?25", true, false),    // cursor
    ("?69", false, false),   // side margins
    ("?1004", false, false), // focus reports
    ("?2004", false, true),  // bracketed paste, by which the prompt knows a paste from a key
];
/// Each of these replaces the others.
const MOUSE: [u16; 4] = [9, 1000, 1002, 1003];
const ALTERNATE_SCREEN: [u16; 3] = [47, 1047, 1049];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Modes {
    /// The mode by which the agent entered the alternate screen, while it is there.
    pub alternate: Option<u16>,
    /// Which of `SWITCHES` differ from their usual value.
    flipped: [bool; SWITCHES.len()],
    mouse: Option<u16>,
    /// The sequences that set the scroll region, the character set and xterm's modifyOtherKeys.
    region: Option<String>,
    charset: Option<String>,
    other_keys: Option<String>,
    shifted: bool,
    /// How many entries the agent has on the kitty keyboard protocol's stack.
    kitty_depth: u16,
}

impl Modes {
    pub fn apply(&mut self, sequence: &[u8]) {
        let text = || Some(String::from_utf8_lossy(sequence).into_owned());
        let is_number = |byte: &u8| byte.is_ascii_digit() || *byte == b';';
        match sequence {
            // Colours, which are most of what comes.
            [_, b'[', b'0'..=b'9', .., b'm'] => {}
            [shift @ (SHIFT_OUT | SHIFT_IN)] => self.shifted = *shift == SHIFT_OUT,
            b"\x1bc" => *self = Modes::default(),
            b"\x1b(B" => self.charset = None,
            [_, b'(', _] => self.charset = text(),
            [_, b'[', b'?', list @ .., last @ (b'h' | b'l')] => {
                numbers(list).for_each(|mode| self.switch_private(mode, *last == b'h'));
            }
            [_, b'[', list @ .., last @ (b'h' | b'l')] => {
                numbers(list).for_each(|mode| self.switch(&mode.to_string(), *last == b'h'));
            }
            b"\x1b[r" => self.region = None,
            [_, b'[', list @ .., b'r'] if list.iter().all(is_number) => self.region = text(),
            b"\x1b[>m" | b"\x1b[>4m" | b"\x1b[>4;m" | b"\x1b[>4;0m" => self.other_keys = None,
            [_, b'[', b'>', b'4', b';', _, b'm'] => self.other_keys = text(),
            [_, b'[', b'>', .., b'u'] => self.kitty_depth = self.kitty_depth.saturating_add(1),
            [_, b'[', b'=', .., b'u'] => self.kitty_depth = self.kitty_depth.max(1),
            [_, b'[', b'<', count @ .., b'u'] => {
                let count = numbers(count).next().unwrap_or(1);
                self.kitty_depth = self.kitty_depth.saturating_sub(count);
            }
            _ => {}
        }
    }

    /// A terminal forgets its scroll region when it is resized.
    pub fn resized(&mut self) {
        self.region = None;
    }

    /// Sets the prompt's modes. Whatever could hide or garble text is set whether or not the agent
    /// was seen to change it. This moves the cursor.
    pub fn for_prompt(&self) -> String {
        let mut output = String::from("\x1b[?2026l\x1b[r\x1b[m\x1b(B\x0f");
        output.extend(SWITCHES.map(|(name, _, prompt)| set(name, prompt)));
        output += &self.plain_input();
        if self.kitty_depth > 0 {
            output += "\x1b[>0u";
        }
        output
    }

    /// Undoes [`Modes::for_prompt`]. This moves the cursor.
    pub fn for_agent(&self) -> String {
        let mut output = String::from(if self.kitty_depth > 0 { "\x1b[<u" } else { "" });
        for ((name, usual, _), flipped) in SWITCHES.into_iter().zip(self.flipped) {
            output += &set(name, usual != flipped);
        }
        output.extend(self.mouse.map(|mode| set(&format!("?{mode}"), true)));
        let sequences = [&self.region, &self.charset, &self.other_keys];
        output.extend(sequences.into_iter().flatten().cloned());
        output.extend(self.shifted.then_some(char::from(SHIFT_OUT)));
        output
    }

    /// Returns a terminal to its usual modes. Empty if the agent changed none.
    pub fn for_shell(&self) -> String {
        let mut output = self.plain_input();
        if self.kitty_depth > 0 {
            output += &format!("\x1b[<{}u", self.kitty_depth);
        }
        if self.region.is_some() {
            output += "\x1b7\x1b[r\x1b8";
        }
        output.extend(self.alternate.map(|mode| set(&format!("?{mode}"), false)));
        for ((name, usual, _), flipped) in SWITCHES.into_iter().zip(self.flipped) {
            output.extend(flipped.then(|| set(name, usual)));
        }
        if self.charset.is_some() || self.shifted {
            output += "\x1b(B\x0f";
        }
        output
    }

    fn plain_input(&self) -> String {
        let mouse = self.mouse.map(|mode| set(&format!("?{mode}"), false));
        let keys = self.other_keys.as_ref().map_or("", |_| "\x1b[>4;0m");
        mouse.unwrap_or_default() + keys
    }

    fn switch_private(&mut self, mode: u16, on: bool) {
        if ALTERNATE_SCREEN.contains(&mode) {
            self.alternate = on.then_some(mode);
        } else if MOUSE.contains(&mode) {
            self.mouse = on.then_some(mode);
        } else {
            self.switch(&format!("?{mode}"), on);
        }
    }

    fn switch(&mut self, name: &str, on: bool) {
        if let Some(index) = SWITCHES.iter().position(|switch| switch.0 == name) {
            self.flipped[index] = on != SWITCHES[index].1;
        }
    }
}

fn set(name: &str, on: bool) -> String {
    format!("\x1b[{name}{}", if on { 'h' } else { 'l' })
}

/// The parameters of a control sequence.
pub fn numbers(list: &[u8]) -> impl Iterator<Item = u16> {
    list.split(|&byte| byte == b';')
        .filter_map(|digits| str::from_utf8(digits).ok()?.parse().ok())
}
