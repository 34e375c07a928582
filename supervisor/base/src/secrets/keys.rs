//! Private key blocks.
//!
//! A block may be quoted, indented, numbered or part of a diff, and either end may be cut off. So
//! what is taken out is the stretches of base64 beside its markers, not the lines between them.

use std::ops::Range;

use super::skip;

/// Every line of a key is longer, but the last.
const FULL_LINE: usize = 40;
/// Room for the headers of an encrypted key, or a diff's line between hunks.
const WIDEST_GAP: usize = 160;
/// Room for what stands between two lines: quotes, indentation, a line number.
const MARGIN: usize = 24;
const LARGEST_KEY: usize = 8 << 10;

#[derive(Default)]
pub(super) struct Blocks {
    /// All before this has been searched for base64.
    done: usize,
}

impl Blocks {
    /// If `word` starts a block's first or last line, adds the block's body to `secrets`.
    pub fn look(&mut self, text: &[u8], word: &Range<usize>, secrets: &mut Vec<Range<usize>>) {
        let name = &text[word.clone()];
        let (begins, ends) = (name.ends_with(b"---BEGIN"), name.ends_with(b"---END"));
        if !(begins || ends) {
            return;
        }
        let label = &text[word.end..text.len().min(word.end + 32)];
        let Some(at) = label.windows(11).position(|it| it == b"PRIVATE KEY") else {
            return;
        };
        let start = self.done;
        if begins && word.end > start {
            self.done = body(text, word.end + at + 11, WIDEST_GAP, secrets);
        } else if word.end > start {
            let start = start.max(word.end.saturating_sub(LARGEST_KEY));
            body(
                &text[..word.end - 3],
                start.min(word.end - 3),
                LARGEST_KEY,
                secrets,
            );
            self.done = word.end;
        }
    }
}

/// Adds the lines of a key from `at` on, until a marker or a `gap` without any. Returns its end.
fn body(text: &[u8], mut at: usize, gap: usize, secrets: &mut Vec<Range<usize>>) -> usize {
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
    let (mut last, mut has_begun) = (at, false);
    while at < text.len() && at - last <= gap {
        if text[at..].starts_with(b"---END") {
            return at + 6;
        } else if text[at..].starts_with(b"---BEGIN") {
            break;
        }
        let is_sign = text[at] == b'+' && (at == 0 || text[at - 1] == b'\n');
        if is_sign || !is_base64(text[at]) {
            at += 1 + usize::from(text[at] == b'\\');
            continue;
        }
        let line = at..skip(text, at, is_base64);
        at = line.end;
        let is_near = line.start - last <= MARGIN;
        let is_number = text[line.clone()].iter().all(u8::is_ascii_digit);
        // The last line is short, and so is one that was cut. Both end their line, as prose does not.
        let is_last = is_near
            && !is_number
            && (line.len() >= 16 || (has_begun && line.len().is_multiple_of(4)))
            && !matches!(
                text[at..],
                [b' ', b'a'..=b'z', ..] | [b'(' | b':' | b'_', ..]
            );
        if line.len() >= FULL_LINE {
            (last, has_begun) = (at, true);
            secrets.push(line);
        } else if is_last {
            secrets.push(line);
        }
    }
    at
}
