//! What an agent wrote, as messages in Telegram's HTML.
//!
//! Each kind of text is first read into a [`Sheet`]: characters, each with its style. Markup is
//! written only after the sheet is cut into pages, so no cut can leave a tag open.

mod commonmark;
mod pages;
mod patch;
mod sheet;
#[cfg(test)]
mod tests;

use sheet::{Sheet, Style};

/// An agent's Markdown. A text that shows nothing gives no message.
pub(crate) fn answer(markdown: &str) -> Vec<String> {
    pages::of(commonmark::read(markdown))
}

/// A unified diff, with each file's name and counts above its lines.
pub(crate) fn diff(unified: &str) -> Vec<String> {
    pages::of(patch::read(unified))
}

/// Text with no markup, which may quote an agent.
pub(crate) fn plain(text: &str) -> Vec<String> {
    let mut sheet = Sheet::default();
    sheet.write(text, Style::default());
    pages::of(sheet)
}
