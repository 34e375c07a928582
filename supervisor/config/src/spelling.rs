//! Finds the word that was meant.

/// Of `(spelling, meaning)` pairs, the meaning whose spelling is a slip or two from `word`.
pub fn nearest<'a>(
    word: &str,
    choices: impl Iterator<Item = (&'a str, &'a str)>,
) -> Option<&'a str> {
    let word = word.to_lowercase();
    choices
        .filter(|(spelling, _)| spelling.len().abs_diff(word.len()) <= 2)
        .map(|(spelling, meaning)| (strsim::osa_distance(&word, spelling), meaning))
        .filter(|(slips, _)| *slips <= 2 && slips * 2 < word.len())
        .min_by_key(|(slips, _)| *slips)
        .map(|(_, meaning)| meaning)
}
