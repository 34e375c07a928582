//! Finds the word that was meant.

use std::path::{Path, PathBuf};

use zapbox_base::paths::entries;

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

/// The entries of `folder` that look like an attempt at the file name `wanted`, and are not it.
pub fn misnamed_files(folder: &Path, wanted: &str) -> Vec<PathBuf> {
    const ENDINGS: [&str; 9] = [
        "",
        "toml.txt",
        "toml.toml",
        "yaml",
        "yml",
        "json",
        "ini",
        "conf",
        "config.toml",
    ];
    let bare = wanted.trim_start_matches('.');
    let stem = bare.trim_end_matches(".toml");
    let is_attempt = |name: &str| {
        let plain = name.trim().trim_start_matches(['.', '_']).to_lowercase();
        let ending = plain
            .strip_prefix(stem)
            .map(|it| it.trim_start_matches('.'));
        // A plain `zapbox` is the program or its source, and `~` ends an editor's backup.
        ![wanted, "zapbox"].contains(&name)
            && !name.ends_with('~')
            && (ending.is_some_and(|it| it == "rc" || ENDINGS.contains(&it))
                || nearest(&plain, [(bare, bare)].into_iter()).is_some())
    };
    let mut names = entries(folder);
    names.retain(|name| name.to_str().is_some_and(is_attempt));
    names.sort();
    names.iter().map(|name| folder.join(name)).collect()
}
