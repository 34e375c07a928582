//! What an agent wrote, as messages.

use super::types::Content;

pub(crate) fn answer(markdown: &str) -> Vec<Content> {
    plain(markdown)
}

pub(crate) fn diff(unified: &str) -> Vec<Content> {
    plain(unified)
}

pub(crate) fn plain(text: &str) -> Vec<Content> {
    let characters: Vec<char> = text.trim().chars().collect();
    let pages = characters.chunks(2048);
    pages.map(String::from_iter).map(Content::plain).collect()
}
