//! Untrusted text, made safe to show.

use std::ffi::{OsStr, OsString};
use std::fmt;

/// One line in which nothing is hidden and nothing can steer a terminal.
///
/// Different inputs never give the same line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shown(String);

impl Shown {
    pub fn followed_by(self, joint: &'static str, next: &Shown) -> Shown {
        Shown(self.0 + joint + &next.0)
    }

    /// Text with its backslashes, invalid bytes and invisible characters escaped.
    pub fn text(text: &OsStr) -> Shown {
        Shown(escape(text))
    }

    /// An argument list, quoted as one would type it into bash.
    pub fn command(argv: &[OsString]) -> Shown {
        let words: Vec<String> = argv.iter().map(|word| quote(word)).collect();
        Shown(words.join(" "))
    }

    /// Whether a character leaves a mark of its own, or is the plain space.
    pub fn is_visible(c: char) -> bool {
        /// Letters and symbols that Unicode counts as printable and fonts draw as nothing.
        const BLANK: &str = "\u{115f}\u{1160}\u{2800}\u{3164}\u{ffa0}\u{fffc}\u{1d159}";
        // Rust's debug form escapes controls, format characters (bidi, zero-width, tags), other
        // spaces, combining marks, variation selectors, and private or unassigned code points.
        matches!(c, ' '..='~') || (c.escape_debug().len() == 1 && !BLANK.contains(c))
    }
}

impl fmt::Display for Shown {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

/// Uses the plainest quoting that leaves no doubt where the word ends.
fn quote(word: &OsStr) -> String {
    let is_bare = |c: char| c.is_alphanumeric() || "_-+=:,./@%^~".contains(c);
    match word
        .to_str()
        .filter(|text| text.chars().all(Shown::is_visible))
    {
        // A bare `~` in front would read as the home folder.
        Some(text) if text.chars().all(is_bare) && !text.is_empty() && !text.starts_with('~') => {
            text.to_owned()
        }
        Some(text) if !text.contains('\'') => format!("'{text}'"),
        Some(text) if !text.contains(['"', '$', '`', '\\', '!']) => format!("\"{text}\""),
        _ => format!("$'{}'", escape(word).replace('\'', "\\'")),
    }
}

fn escape(text: &OsStr) -> String {
    let mut line = String::with_capacity(text.len());
    for chunk in text.as_encoded_bytes().utf8_chunks() {
        for c in chunk.valid().chars() {
            match (c, u32::from(c)) {
                ('\\' | '\n' | '\r' | '\t', _) => line.extend(c.escape_default()),
                _ if Shown::is_visible(c) => line.push(c),
                (_, code @ ..0x80) => line += &format!("\\x{code:02x}"),
                (_, code @ ..0x1_0000) => line += &format!("\\u{code:04x}"),
                (_, code) => line += &format!("\\U{code:08x}"),
            }
        }
        for byte in chunk.invalid() {
            line += &format!("\\x{byte:02x}");
        }
    }
    line
}
