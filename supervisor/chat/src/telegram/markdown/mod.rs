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

use crate::platform::TextFormat;

/// A text that shows nothing gives no message.
pub fn render(text: &str, format: TextFormat) -> Vec<String> {
    pages::of(match format {
        TextFormat::Markdown => commonmark::read(text),
        TextFormat::UnifiedDiff => patch::read(text),
        TextFormat::Plain => {
            let mut sheet = Sheet::default();
            sheet.write(text, Style::default());
            sheet
        }
    })
}
