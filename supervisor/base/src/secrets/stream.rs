//! Replaces known secrets in a stream that comes in pieces.

use memchr::memmem::Finder;

/// The start of a secret is held back from this length on. Holding less would stall a stream that
/// merely pauses after such a byte.
const SHORTEST_HELD: usize = 4;

pub struct StreamMask {
    /// Each secret, and its placeholder of the same length.
    secrets: Vec<(Finder<'static>, Vec<u8>)>,
    /// The end of the stream so far, if it could be the start of a secret.
    open: Vec<u8>,
    /// How much of `open` has been passed on.
    passed: usize,
}

impl StreamMask {
    pub fn new(pairs: Vec<(Vec<u8>, Vec<u8>)>) -> StreamMask {
        let pairs = pairs
            .into_iter()
            .filter(|(secret, shown)| secret.len() == shown.len() && !secret.is_empty());
        let secrets = pairs.map(|(secret, shown)| (Finder::new(&secret).into_owned(), shown));
        StreamMask {
            secrets: secrets.collect(),
            open: Vec::new(),
            passed: 0,
        }
    }

    /// What may be passed on now. `None` if that is the piece itself.
    pub fn pass(&mut self, piece: &[u8]) -> Option<Vec<u8>> {
        let masked = self.open.is_empty().then(|| self.whole(piece));
        if matches!(masked, Some(None)) && self.open_end(piece) == 0 {
            return None;
        }
        let joined = [&self.open, piece].concat();
        let mut text = self.whole(&joined).unwrap_or(joined);
        let start = text.len() - self.open_end(&text);
        self.open = text[start..].to_vec();
        let end = if self.open.len() < SHORTEST_HELD {
            text.len()
        } else {
            start.max(self.passed)
        };
        text.truncate(end);
        text.drain(..self.passed);
        self.passed = end - start;
        Some(text)
    }

    /// For a text that is no part of the stream. `None` if it holds no secret.
    pub fn whole(&self, text: &[u8]) -> Option<Vec<u8>> {
        let mut masked = None;
        for (secret, shown) in &self.secrets {
            for at in secret.find_iter(text) {
                masked.get_or_insert_with(|| text.to_vec())[at..at + shown.len()]
                    .copy_from_slice(shown);
            }
        }
        masked
    }

    /// What was held back, once the stream has ended.
    pub fn finish(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.open).split_off(std::mem::take(&mut self.passed))
    }

    /// The length of the longest end of `text` that starts a secret.
    fn open_end(&self, text: &[u8]) -> usize {
        let of = |secret: &[u8]| {
            let end = &text[text.len().saturating_sub(secret.len() - 1)..];
            let mut starts = memchr::memchr_iter(secret[0], end);
            starts
                .find(|at| secret.starts_with(&end[*at..]))
                .map_or(0, |at| end.len() - at)
        };
        self.secrets
            .iter()
            .map(|(secret, _)| of(secret.needle()))
            .max()
            .unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn however_a_stream_is_cut_only_its_secrets_change() {
        let mut rng = fastrand::Rng::with_seed(1);
        let pairs = [
            ("abcSECRET1", "abcxxxxxxx"),
            ("abcdSECOND22", "abcyyyyyyyyy"),
        ];
        let parts = [pairs[0].0, pairs[1].0, "abcSEC", "ab", "abcd", "-", "a"];
        for _ in 0..3000 {
            let text =
                String::from_iter((0..rng.usize(..12)).map(|_| parts[rng.usize(..parts.len())]));
            let mut mask = StreamMask::new(
                pairs
                    .map(|(real, shown)| (real.into(), shown.into()))
                    .into(),
            );
            let mut got = Vec::new();
            for piece in text.as_bytes().chunks(rng.usize(1..16)) {
                got.extend(mask.pass(piece).unwrap_or(piece.to_vec()));
            }
            got.extend(mask.finish());
            let wanted = pairs
                .iter()
                .fold(text, |text, (real, shown)| text.replace(real, shown));
            assert_eq!(String::from_utf8(got).unwrap(), wanted);
        }
    }
}
