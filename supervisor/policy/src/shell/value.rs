//! Text of which some parts may be unknown.

use super::limits::OVERHEAD;

/// Stands for text that cannot be known. No real argument holds a NUL, and a hole keeps its place
/// when the text is split, joined or read again as a script.
pub const HOLE: char = '\0';

/// An argument or a variable, after expansion and without its quotes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Value {
    pub text: String,
    /// It has a wildcard outside quotes.
    pub glob: bool,
    /// The steps whose output is substituted into it.
    pub fed_by: Vec<usize>,
}

impl Value {
    pub fn new(text: impl Into<String>) -> Value {
        Value {
            text: text.into(),
            ..Value::default()
        }
    }

    pub fn unknown(fed_by: Vec<usize>) -> Value {
        Value {
            fed_by,
            ..Value::new(HOLE)
        }
    }

    /// The words with a space between them.
    pub fn join(words: &[Value]) -> Value {
        let texts: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
        Value {
            fed_by: feeders(words),
            ..Value::new(texts.join(" "))
        }
    }

    /// Other text from the same source.
    pub fn with_text(&self, text: impl Into<String>) -> Value {
        Value {
            text: text.into(),
            glob: self.glob,
            fed_by: self.fed_by.clone(),
        }
    }

    pub fn push(&mut self, more: &Value) {
        self.text += &more.text;
        self.glob |= more.glob;
        self.fed_by.extend(&more.fed_by);
    }

    pub fn known(&self) -> Option<&str> {
        Some(self.text.as_str()).filter(|text| !text.contains(HOLE))
    }

    /// The name by which a program is looked up in a table.
    pub fn file_name(&self) -> &str {
        self.text.rsplit('/').next().unwrap_or_default()
    }

    pub fn cost(&self) -> usize {
        OVERHEAD + self.text.len() + 8 * self.fed_by.len()
    }

    /// The text, if it is also what the program gets: no part is unknown, and none a wildcard.
    pub fn exact(&self) -> Option<&str> {
        self.known().filter(|_| !self.glob)
    }
}

pub fn feeders(words: &[Value]) -> Vec<usize> {
    words.iter().flat_map(|word| word.fed_by.clone()).collect()
}

pub fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The variable's name that `text` starts with, and the rest.
pub fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c| !is_name_char(c)).unwrap_or(text.len()))
}
