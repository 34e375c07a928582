//! Cuts a sheet into messages, and writes their markup.

use super::sheet::{Cell, Kind, Sheet, Style};
use crate::telegram::html::escape;

/// In UTF-16 units. Telegram takes 4096; the rest is for [`SPEECH`] and a session's name.
const ROOM: usize = 3900;
/// Telegram drops the styles after the hundredth, and with them what keeps a command inert.
const MOST_TAGS: usize = 90;
/// Of Telegram's 32768 bytes, what escaped text and tags cannot fill.
const ATTRIBUTE_BYTES: usize = 10_000;
/// Stands before a page that starts as a probe does. No probe starts with it.
const SPEECH: &str = "💬 ";

pub fn of(mut sheet: Sheet) -> Vec<String> {
    sheet.defuse();
    let (mut rest, mut pages) = (&sheet.cells[..], Vec::new());
    loop {
        let is_gap = |cell: &&Cell| cell.0 == '\n' || (cell.0 == ' ' && !cell.1.is_block());
        rest = &rest[rest.iter().take_while(is_gap).count()..];
        if rest.is_empty() {
            return pages;
        }
        let page;
        (page, rest) = rest.split_at(cut(rest, &sheet));
        if let Some(last) = page.iter().rposition(|cell| !cell.0.is_whitespace()) {
            pages.push(markup(&page[..=last], &sheet));
        }
    }
}

/// How many of the cells go on the next page.
fn cut(cells: &[Cell], sheet: &Sheet) -> usize {
    let most = fitting(cells, sheet);
    let Some(&(_, style)) = cells.get(most) else {
        return most;
    };
    if style.is_block() {
        // A block that a page can hold stays whole.
        let before = cells[..most].iter().rposition(|cell| cell.1 != style);
        let start = before.map_or(0, |at| at + 1);
        let after = cells.get(start + fitting(&cells[start..], sheet));
        if start > 0 && after.is_none_or(|cell| cell.1 != style) {
            return start;
        }
    }
    let is_line_end =
        |&at: &usize| cells[at].0 == '\n' && (style.is_block() || !cells[at].1.is_block());
    let is_word_end = |&at: &usize| {
        let [a, b] = [cells[at - 1], cells[at]];
        !a.0.is_ascii_graphic() || !b.0.is_ascii_graphic() || (a.1.is_inert() && b.1.is_inert())
    };
    let late = || (most / 2 + 1..=most).rev();
    (late().find(is_line_end))
        .or_else(|| late().find(|&at| cells[at].0 == ' ' && !cells[at].1.is_block()))
        .or_else(|| (1..=most).rev().find(is_word_end))
        .unwrap_or(most)
}

/// How many of the cells stay within every limit. At least one does.
fn fitting(cells: &[Cell], sheet: &Sheet) -> usize {
    let (mut units, mut tags, mut bytes, mut last) = (0, 0, 0, Style::default());
    let fits = |&&(c, style): &&Cell| {
        units += c.len_utf16();
        if style != last {
            let (open, close) = tags_of(style, sheet);
            tags += close.matches('<').count() + usize::from(style.is_quoted && !last.is_quoted);
            bytes += open.len();
            last = style;
        }
        units <= ROOM && tags <= MOST_TAGS && bytes <= ATTRIBUTE_BYTES
    };
    cells.iter().take_while(fits).count()
}

fn markup(page: &[Cell], sheet: &Sheet) -> String {
    let mut html = String::from_iter(starts_like_a_probe(page).then_some(SPEECH));
    for passage in page.chunk_by(|a, b| a.1.is_quoted == b.1.is_quoted) {
        let is_quoted = passage[0].1.is_quoted;
        html.extend(is_quoted.then_some("<blockquote>"));
        for run in passage.chunk_by(|a, b| a.1 == b.1) {
            let (open, close) = tags_of(run[0].1, sheet);
            let text: String = run.iter().map(|cell| cell.0).collect();
            html.extend([open, escape(&text), close]);
        }
        html.extend(is_quoted.then_some("</blockquote>"));
    }
    html
}

/// A probe starts with "zapbox asks" in bold, which letters of other alphabets can imitate.
fn starts_like_a_probe(page: &[Cell]) -> bool {
    let start: String = page.iter().take(10).map(|cell| cell.0).collect();
    let is_foreign = |c: char| c.is_alphabetic() && !c.is_ascii();
    page[0].1.is_bold
        || start.eq_ignore_ascii_case("zapbox ask")
        || start.chars().take(6).any(is_foreign)
}

/// What opens a style, and what closes it.
fn tags_of(style: Style, sheet: &Sheet) -> (String, String) {
    // No attribute holds a quote, so none needs escaping.
    let attribute = |index: u32| escape(&sheet.attributes[index as usize]);
    let (mut open, close) = match style.kind {
        Kind::Prose => (String::new(), ""),
        Kind::Code => ("<code>".to_owned(), "</code>"),
        Kind::Link(target) => (format!("<a href=\"{}\">", attribute(target)), "</a>"),
        Kind::Block(language) if attribute(language).is_empty() => ("<pre>".to_owned(), "</pre>"),
        Kind::Block(language) => {
            let open = format!("<pre><code class=\"language-{}\">", attribute(language));
            (open, "</code></pre>")
        }
    };
    let mut close = close.to_owned();
    let emphases = [style.is_bold, style.is_italic, style.is_struck];
    for (is_set, tag) in emphases.into_iter().zip(['b', 'i', 's']) {
        if is_set {
            open += &format!("<{tag}>");
            close.insert_str(0, &format!("</{tag}>"));
        }
    }
    (open, close)
}
