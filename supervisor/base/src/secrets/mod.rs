//! What a secret looks like, and the scrubber that takes secrets out of text that is kept or sent.
//!
//! This guards against accidents, not against an agent that encodes what it read. It is one pass
//! over the words of the text, with nothing to compile or load first.

mod assignments;
mod keys;
mod labelled;
mod names;
mod placeholder;
mod settings;
mod shapes;
mod stream;
#[cfg(test)]
mod tests;
mod values;

use std::borrow::Cow;
use std::ops::Range;

pub use assignments::{Assignment, assignments};
pub use names::{is_secret_variable, may_be_secret_variable};
pub use placeholder::Placeholders;
pub use settings::{
    evident_secrets, holds_secret, is_proxy_login, is_secret_setting, mentions_credentials,
    value_to_scrub,
};
pub use stream::StreamMask;
pub use values::{Use, Value, value_of_field, values_in};

const MARK: &str = "[redacted]";
/// A shorter value would be found in ordinary words.
const SHORTEST_KNOWN: usize = 8;

/// `text` with `[redacted]` in place of each `known` secret and of whatever looks like a secret.
///
/// Lines stay lines, so a diff still counts right.
pub fn scrub<'a>(text: &'a str, known: &[String]) -> Cow<'a, str> {
    let mut secrets = find(text.as_bytes(), |_| true);
    let known = known.iter().flat_map(|secret| secret.lines());
    for secret in known.map(str::trim).filter(|it| it.len() >= SHORTEST_KNOWN) {
        let places = text.match_indices(secret);
        secrets.extend(places.map(|(at, _)| at..at + secret.len()));
    }
    if secrets.is_empty() {
        return text.into();
    }
    secrets.sort_by_key(|secret| secret.start);
    let (mut clean, mut done) = (String::with_capacity(text.len()), 0);
    for secret in secrets {
        if secret.start >= done {
            clean.extend([&text[done..secret.start], MARK]);
        }
        done = done.max(secret.end);
    }
    (clean + &text[done..]).into()
}

/// Each range starts and ends beside an ASCII byte, and so between characters.
/// `is_sure` can pass over a value that only its label makes suspect.
fn find(text: &[u8], is_sure: fn(&[u8]) -> bool) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    let (mut blocks, mut labels) = (keys::Blocks::default(), labelled::Labels::default());
    let mut at = 0;
    while at < text.len() {
        if !is_word(text[at]) {
            // A word may follow the `\n` of a quoted text.
            let is_escape = text[at] == b'\\' && matches!(text.get(at + 1), Some(b'n' | b't'));
            at += 1 + usize::from(is_escape);
            continue;
        }
        let word = at..skip(text, at, is_word);
        at = word.end;
        blocks.look(text, &word, &mut secrets);
        secrets.extend(
            labels
                .value(text, &word)
                .filter(|it| is_sure(&text[it.clone()])),
        );
        if let Some(token) = shapes::token(text, &word) {
            at = token.end;
            secrets.push(token);
        }
    }
    secrets
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

/// The first place from `at` on whose byte is not `wanted`.
fn skip(text: &[u8], at: usize, wanted: impl Fn(u8) -> bool) -> usize {
    at + text[at..].iter().take_while(|&&byte| wanted(byte)).count()
}

fn has_digit(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_digit)
}
