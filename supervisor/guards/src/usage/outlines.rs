//! Cuts each outermost JSON object of a stream down to its outline, as it passes.
//!
//! An outline has every list, long string and deep object emptied. What a model writes lies in
//! those, so an outline stays small however long the reply is.

/// That of `response.usage.input_tokens_details`.
const DEEPEST: usize = 4;
/// In bytes, as is the next.
const LONGEST_STRING: usize = 200;
/// An outline that would be longer is passed over.
pub const LONGEST: usize = 256 << 10;

#[derive(Default)]
pub struct Outlines {
    outline: Vec<u8>,
    /// How many objects and lists are open.
    depth: usize,
    /// The depth of the list or the object that is being emptied.
    emptied: Option<usize>,
    string: Option<OpenString>,
}

struct OpenString {
    /// Where its text starts in the outline.
    start: usize,
    length: usize,
    is_escaped: bool,
}

impl Outlines {
    pub fn feed(&mut self, bytes: &[u8], found: &mut impl FnMut(&[u8])) {
        for &byte in bytes {
            match self.string.take() {
                Some(string) => self.in_string(byte, string),
                // Between objects, as in a list of them.
                None if self.depth == 0 && byte != b'{' => {}
                None => {
                    self.in_object(byte);
                    if self.depth == 0 {
                        found(&std::mem::take(&mut self.outline));
                    }
                }
            }
        }
    }

    fn in_string(&mut self, byte: u8, mut string: OpenString) {
        if byte == b'"' && !string.is_escaped {
            return self.keep(byte);
        }
        string.is_escaped = byte == b'\\' && !string.is_escaped;
        string.length += 1;
        match string.length > LONGEST_STRING {
            true => self.outline.truncate(string.start),
            false => self.keep(byte),
        }
        self.string = Some(string);
    }

    fn in_object(&mut self, byte: u8) {
        match byte {
            b'{' | b'[' => {
                self.keep(byte);
                self.depth += 1;
                if byte == b'[' || self.depth > DEEPEST {
                    self.emptied.get_or_insert(self.depth);
                }
            }
            b'}' | b']' => {
                self.emptied.take_if(|depth| *depth == self.depth);
                self.depth -= 1;
                self.keep(byte);
            }
            b'"' => {
                self.keep(byte);
                self.string = Some(OpenString {
                    start: self.outline.len(),
                    length: 0,
                    is_escaped: false,
                });
            }
            _ if byte.is_ascii_whitespace() => {}
            _ => self.keep(byte),
        }
    }

    fn keep(&mut self, byte: u8) {
        if self.emptied.is_none() && self.outline.len() < LONGEST {
            self.outline.push(byte);
        }
    }
}
