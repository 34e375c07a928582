//! One matcher for the letters of a word, the words of a command and the names in a path.

use std::ffi::OsStr;

/// One piece of a pattern.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Piece<T> {
    One(T),
    /// Any number of items, or none.
    Any,
}

/// Whether `pattern` takes all of `items`. `may_skip(pieces_matched, item_index)` lets an item
/// pass unmatched.
///
/// Every way through the pattern is followed at once, so the time is pieces times items at most.
pub(crate) fn takes<P, I>(
    pattern: &[Piece<P>],
    items: impl IntoIterator<Item = I>,
    fits: impl Fn(&P, &I) -> bool,
    may_skip: impl Fn(usize, usize) -> bool,
) -> bool {
    let is_any = |at: usize| matches!(pattern.get(at), Some(Piece::Any));
    let pass_empty_anys = |reached: &mut [bool]| {
        for at in 0..pattern.len() {
            reached[at + 1] |= reached[at] && is_any(at);
        }
    };
    let mut reached = vec![false; pattern.len() + 1];
    reached[0] = true;
    pass_empty_anys(&mut reached);
    for (index, item) in items.into_iter().enumerate() {
        // Backwards, so that `reached[at - 1]` still says where we stood before this item.
        for at in (0..reached.len()).rev() {
            let stays = reached[at] && (is_any(at) || may_skip(at, index));
            let arrives = at > 0
                && reached[at - 1]
                && matches!(&pattern[at - 1], Piece::One(piece) if fits(piece, &item));
            reached[at] = stays || arrives;
        }
        if !reached.contains(&true) {
            return false;
        }
        pass_empty_anys(&mut reached);
    }
    reached[pattern.len()]
}

/// A word of a pattern as a piece: `**` stands for any number of words.
pub(crate) fn piece<T: AsRef<OsStr>>(word: T) -> Piece<T> {
    if word.as_ref() == "**" {
        Piece::Any
    } else {
        Piece::One(word)
    }
}

pub(crate) fn is_wild(pattern: impl AsRef<OsStr>) -> bool {
    let bytes = pattern.as_ref().as_encoded_bytes();
    bytes.iter().any(|byte| b"*?".contains(byte))
}

/// Whether all of `word` fits `pattern`, in which `*` is any text and `?` is one character.
pub(crate) fn fits(pattern: impl AsRef<OsStr>, word: impl AsRef<OsStr>) -> bool {
    let (pattern, word) = (pattern.as_ref(), word.as_ref());
    if !is_wild(pattern) {
        return pattern == word;
    }
    let letter = |c| if c == '*' { Piece::Any } else { Piece::One(c) };
    let pieces: Vec<_> = pattern.to_string_lossy().chars().map(letter).collect();
    let same = |wanted: &char, found: &char| *wanted == '?' || wanted == found;
    takes(&pieces, word.to_string_lossy().chars(), same, |_, _| false)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The definition, which takes exponential time.
    fn by_definition(pattern: &[char], word: &[char]) -> bool {
        match (pattern, word) {
            ([], _) => word.is_empty(),
            (['*', rest @ ..], _) => (0..=word.len()).any(|n| by_definition(rest, &word[n..])),
            ([p, rest @ ..], [w, more @ ..]) => (*p == '?' || p == w) && by_definition(rest, more),
            _ => false,
        }
    }

    #[test]
    fn the_matcher_agrees_with_the_definition() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..20_000 {
            let mut draw = |letters: &[char]| -> Vec<char> {
                let length = random.usize(..7);
                (0..length)
                    .map(|_| *random.choice(letters).unwrap())
                    .collect()
            };
            let (pattern, word) = (draw(&['a', 'é', '*', '?']), draw(&['a', 'é', '*']));
            let found = fits(String::from_iter(&pattern), String::from_iter(&word));
            assert_eq!(
                found,
                by_definition(&pattern, &word),
                "{pattern:?} {word:?}"
            );
        }
    }

    #[test]
    fn a_pattern_that_would_stall_a_backtracking_matcher_gets_its_answer() {
        let (pattern, word) = ("*a".repeat(40) + "b", "a".repeat(2000));
        assert!(!fits(&pattern, &word));
        assert!(fits(&pattern, word + "b"));
    }
}
