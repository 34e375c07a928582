//! Finds `NAME=value` in a `.env` file or a shell's script, and its kin in other files of settings.

use std::ops::Range;

use super::{is_word, skip};

/// What may stand before the name. A comment is read too: it may hold a key that still works.
const LEADS: [&[u8]; 6] = [
    b"export",
    b"declare",
    b"typeset",
    b"readonly",
    b"set",
    b"setenv",
];

pub struct Assignment {
    pub name: String,
    /// Without its quotes. It may have several lines.
    pub value: Range<usize>,
}

/// In order, and none overlaps another.
pub fn assignments(text: &[u8]) -> Vec<Assignment> {
    let mut found = Vec::new();
    let mut at = if text.starts_with("\u{feff}".as_bytes()) {
        3
    } else {
        0
    };
    while at < text.len() {
        let line = at..skip(text, at, |byte| byte != b'\n');
        if text[line.clone()].trim_ascii_start().starts_with(b"<") {
            found.extend(in_markup(text, line));
        } else if let Some(assignment) = at_start_of_line(text, at) {
            at = assignment.value.end;
            found.push(assignment);
        }
        at = skip(text, at, |byte| byte != b'\n') + 1;
    }
    found
}

/// Each `<name>value` of a line, and NuGet's `<add key="name" value="value" />`.
fn in_markup(text: &[u8], line: Range<usize>) -> impl Iterator<Item = Assignment> {
    let (start, text) = (line.start, &text[..line.end]);
    let tags = (start..text.len()).filter(|at| text[*at] == b'<');
    tags.filter_map(move |at| {
        let tag = at + 1..skip(text, at + 1, |byte| !b"<>".contains(&byte));
        let attribute = |name: &[u8]| {
            let found = text[tag.clone()]
                .windows(name.len())
                .position(|it| it == name)?;
            let start = tag.start + found + name.len();
            Some(start..skip(&text[..tag.end], start, |byte| byte != b'"'))
        };
        let element = || {
            let is_name = text[tag.clone()]
                .iter()
                .all(|it| is_word(*it) || *it == b'.');
            let value = tag.end + 1..skip(text, tag.end, |byte| byte != b'<');
            (is_name && value.start < value.end).then(|| (tag.clone(), value))
        };
        let (name, value) =
            (attribute(b" key=\"").zip(attribute(b" value=\""))).or_else(element)?;
        let name = String::from_utf8_lossy(&text[name]).into_owned();
        (!name.is_empty()).then_some(Assignment { name, value })
    })
}

fn at_start_of_line(text: &[u8], at: usize) -> Option<Assignment> {
    let blanks = |at| skip(text, at, |byte| byte == b' ' || byte == b'\t');
    let word = |at| at..skip(text, at, |byte| is_word(byte) || byte == b'.');
    let start = skip(text, at, |byte| b" \t#;\"".contains(&byte));
    let mut name = word(start);
    // fish and csh put only a blank before the value.
    let takes_blank = text[name.clone()].starts_with(b"set");
    while (LEADS.contains(&&text[name.clone()]) || text[name.clone()].starts_with(b"-"))
        && blanks(name.end) > name.end
    {
        name = word(blanks(name.end));
    }
    let joint = blanks(name.end + usize::from(text.get(name.end) == Some(&b'"')));
    let value = match text.get(joint)? {
        b'=' | b':' => value_at(text, blanks(joint + 1), text[at..start].contains(&b'#')),
        _ if takes_blank && name.start > start => value_at(text, joint, false),
        _ => return None,
    };
    let name = String::from_utf8_lossy(&text[name]).into_owned();
    (!name.is_empty()).then_some(Assignment { name, value })
}

fn value_at(text: &[u8], at: usize, is_comment: bool) -> Range<usize> {
    let line = &text[at..skip(text, at, |byte| byte != b'\n')];
    if let Some(quote) = line.first().filter(|byte| b"\"'`".contains(byte)) {
        let closes = |it: &usize| text[*it] == *quote && text[it - 1] != b'\\';
        let on_this_line = (at + 1..at + line.len()).find(closes);
        // Only a quote that ends its line closes an earlier line's. Any other begins the next value.
        let ends_line =
            |end: &usize| matches!(text.get(end + 1), None | Some(b'\r' | b'\n' | b' '));
        let later = || {
            (at + 1..text.len())
                .find(closes)
                .filter(|end| !is_comment && ends_line(end))
        };
        if let Some(end) = on_this_line.or_else(later) {
            return at + 1..end;
        }
    }
    let comment = line
        .windows(2)
        .position(|pair| pair == b" #" || pair == b"\t#");
    let value = line[..comment.unwrap_or(line.len())].trim_ascii_end();
    at..at
        + if value.starts_with(b"# ") {
            0
        } else {
            value.len()
        }
}
