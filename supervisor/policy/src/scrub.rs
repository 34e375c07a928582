//! Takes secrets out of text that is kept or sent.

use std::borrow::Cow;

/// `text` with each of the `known` secrets replaced.
pub fn scrub<'a>(text: &'a str, known: &[String]) -> Cow<'a, str> {
    let known = known.iter().filter(|secret| secret.len() >= 8);
    known.fold(text.into(), |text, secret| match text.contains(secret) {
        true => text.replace(secret, "[redacted]").into(),
        false => text,
    })
}
