//! What one message says, before any chat's markup.

use std::ffi::OsStr;

use zapbox_base::Shown;
use zapbox_base::secrets::scrub;

const LONGEST_QUOTE: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    Strong,
    /// Words that are not ours. A chat finds no links, mentions or commands in code.
    Code,
    Block,
}

/// Styled pieces of text. Styles do not nest, so no markup made from a page can be unbalanced.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Page(Vec<(Style, String)>);

impl Page {
    /// Adds our own words, which may break lines.
    pub fn plain(self, text: &str) -> Page {
        self.with(Style::Plain, text.to_owned())
    }

    /// Adds one line. Whatever a chat could drop or alter in it is written as an escape.
    pub fn styled(self, style: Style, text: &str) -> Page {
        let visible = |c: char| match Shown::is_visible(c) {
            true => c.to_string(),
            false => shown(c.to_string()),
        };
        self.with(style, text.chars().map(visible).collect())
    }

    pub fn then(mut self, more: Page) -> Page {
        self.0.extend(more.0);
        self
    }

    pub fn pieces(&self) -> impl Iterator<Item = (Style, &str)> {
        self.0.iter().map(|(style, text)| (*style, text.as_str()))
    }

    /// Splits into pages of at most `room` UTF-16 units, which is the longest way to count.
    pub fn split(&self, room: usize) -> impl Iterator<Item = Page> {
        let mut rest = self
            .pieces()
            .flat_map(|(style, text)| text.chars().map(move |c| (style, c)))
            .peekable();
        std::iter::from_fn(move || {
            rest.peek()?;
            let (mut page, mut used) = (Page::default(), 0);
            while let Some((style, c)) = rest.next_if(|(_, c)| used + c.len_utf16() <= room) {
                used += c.len_utf16();
                match page.0.last_mut() {
                    Some((last, text)) if *last == style => text.push(c),
                    _ => page.0.push((style, c.into())),
                }
            }
            Some(page)
        })
    }

    fn with(mut self, style: Style, text: String) -> Page {
        if !text.is_empty() {
            self.0.push((style, text));
        }
        self
    }
}

/// As one line, with all that is invisible escaped.
pub fn shown(text: impl AsRef<OsStr>) -> String {
    Shown::text(text.as_ref()).to_string()
}

/// At most `limit` characters of a text that nobody's answer rests on. A cut is marked.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some(_) => text.chars().take(limit - 1).chain(['…']).collect(),
        None => text.to_owned(),
    }
}

/// The owner's word, to repeat in a reply. A secret goes before the cut could disguise it.
pub fn quoted(word: &str) -> String {
    format!("\"{}\"", shown(shorten(&scrub(word, &[]), LONGEST_QUOTE)))
}
