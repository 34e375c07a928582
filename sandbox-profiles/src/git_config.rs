//! Git's configuration syntax, as git-config(1) gives it.

use std::fmt::Write;
use std::iter::Peekable;
use std::str::Chars;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    /// In lower case, as is `key`.
    pub section: String,
    pub subsection: Option<String>,
    pub key: String,
    /// `None` for a bare key, which means true.
    pub value: Option<String>,
}

/// Every entry carries its header, so an endless one would fill memory.
const LONGEST_HEADER: usize = 4096;

type Input<'a> = Peekable<Chars<'a>>;

/// Skips comments, and lines that git would reject.
pub fn parse(text: &str) -> Vec<Entry> {
    let text = text.replace("\r\n", "\n");
    let mut input = text.chars().peekable();
    let mut header = Entry::default();
    let mut entries = Vec::new();
    while let Some(&next) = input.peek() {
        if next.is_whitespace() {
            input.next();
        } else if next == '[' {
            input.next();
            header = parse_header(&mut input).unwrap_or_default();
        } else if next.is_ascii_alphabetic() && !header.section.is_empty() {
            let key = parse_name(&mut input);
            let value = input.next_if_eq(&'=').map(|_| parse_value(&mut input));
            entries.push(Entry {
                key,
                value,
                ..header.clone()
            });
        } else {
            input.find(|&c| c == '\n');
        }
    }
    entries
}

/// Each setting that has a value, as `section.key` without the part between.
pub fn git_settings(text: &str) -> impl Iterator<Item = (String, String)> + use<> {
    let named = |entry: Entry| Some((format!("{}.{}", entry.section, entry.key), entry.value?));
    parse(text).into_iter().filter_map(named)
}

/// A name, and the blanks after it.
fn parse_name(input: &mut Input) -> String {
    let mut name = String::new();
    while let Some(c) = input.next_if(|&c| c.is_ascii_alphanumeric() || c == '-' || c == '.') {
        name.push(c.to_ascii_lowercase());
    }
    while input.next_if(|&c| c == ' ' || c == '\t').is_some() {}
    name
}

fn parse_header(input: &mut Input) -> Option<Entry> {
    let mut header = Entry {
        section: parse_name(input),
        ..Entry::default()
    };
    if input.next_if_eq(&'"').is_some() {
        let subsection = header.subsection.insert(String::new());
        loop {
            match input.next_if(|&c| c != '\n')? {
                '"' => break,
                '\\' => subsection.push(input.next_if(|&c| c != '\n')?),
                c => subsection.push(c),
            }
        }
    }
    input.next_if_eq(&']')?;
    let length = header.section.len() + header.subsection.as_ref().map_or(0, String::len);
    (length <= LONGEST_HEADER).then_some(header)
}

fn parse_value(input: &mut Input) -> String {
    let mut value = String::new();
    // Blanks count only inside quotes or between words.
    let mut blanks = String::new();
    let mut quoted = false;
    while let Some(c) = input.next_if(|&c| c != '\n' && (quoted || (c != '#' && c != ';'))) {
        if !quoted && c.is_ascii_whitespace() {
            blanks.extend((!value.is_empty()).then_some(c));
            continue;
        }
        value.extend(blanks.drain(..));
        match c {
            '"' => quoted = !quoted,
            '\\' => value.extend(input.next().and_then(|escaped| match escaped {
                '\n' => None,
                'n' => Some('\n'),
                't' => Some('\t'),
                'b' => Some('\u{8}'),
                other => Some(other),
            })),
            c => value.push(c),
        }
    }
    value
}

pub fn render(entries: &[Entry]) -> String {
    let quote = |text: &str| {
        format!(
            "\"{}\"",
            text.replace('\\', "\\\\")
                .replace('"', "\\\"")
                .replace('\n', "\\n")
        )
    };
    let mut text = String::new();
    for entry in entries {
        let subsection = entry
            .subsection
            .as_ref()
            .map(|name| format!(" {}", quote(name)))
            .unwrap_or_default();
        let value = entry
            .value
            .as_ref()
            .map(|value| format!(" = {}", quote(value)))
            .unwrap_or_default();
        let _ = writeln!(
            text,
            "[{}{subsection}]\n\t{}{value}",
            entry.section, entry.key
        );
    }
    text
}
