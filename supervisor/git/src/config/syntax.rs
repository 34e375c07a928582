//! Git's configuration syntax, as git-config(1) gives it.

use std::iter::{self, Peekable};
use std::str::Chars;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setting {
    /// In lower case, as is `key`.
    pub section: String,
    pub subsection: Option<String>,
    pub key: String,
    /// `None` for a bare key, which means true.
    pub value: Option<String>,
}

impl Setting {
    pub fn is_include(&self) -> bool {
        self.key == "path" && matches!(&*self.section, "include" | "includeif")
    }

    /// As git names it, such as `remote.origin.url`.
    pub fn name(&self) -> String {
        match &self.subsection {
            Some(subsection) => format!("{}.{subsection}.{}", self.section, self.key),
            None => format!("{}.{}", self.section, self.key),
        }
    }
}

/// Some of the text is not git's syntax, so git may read it otherwise, or refuse it.
#[derive(Debug, PartialEq)]
pub struct Malformed {
    /// The other lines. They never show that a setting is absent, so no permission may rest on them.
    pub readable: Vec<Setting>,
}

/// Every entry carries its header, so a long one would multiply.
const LONGEST_HEADER: usize = 512;

/// Git's white space within a line. A form feed is none.
const BLANKS: [char; 3] = [' ', '\t', '\r'];

type Input<'a> = Peekable<Chars<'a>>;

/// The settings in order. Includes are listed like any other, and not followed.
pub fn parse(text: &str) -> Result<Vec<Setting>, Malformed> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut input = text.chars().peekable();
    let mut header = None;
    let mut entries = Vec::new();
    // Git ends a name or a value at a NUL, so what follows one would only mislead us.
    let mut is_whole = !text.contains('\0');
    while let Some(&next) = input.peek() {
        let is_read = match next {
            _ if next == '\n' || BLANKS.contains(&next) => input.next().is_some(),
            '#' | ';' => {
                input.find(|&c| c == '\n');
                true
            }
            '[' => {
                header = parse_header(&mut input);
                header.is_some()
            }
            _ => (header.as_ref())
                .and_then(|header| parse_setting(&mut input, header))
                .map(|entry| entries.push(entry))
                .is_some(),
        };
        if !is_read {
            is_whole = false;
            input.find(|&c| c == '\n');
        }
    }
    match is_whole {
        true => Ok(entries),
        false => Err(Malformed { readable: entries }),
    }
}

/// For text that a session may have written: only the plain form that git itself writes, with a
/// header or one whole setting on each line. That leaves no room to read it otherwise than git.
pub fn parse_plain(text: &str) -> Option<Vec<Setting>> {
    let is_plain = |line: &str| match line.strip_prefix('[') {
        Some(header) => (header.strip_suffix(']')).is_some_and(|it| !it.contains([']', '\\'])),
        None => {
            let backslashes = line.len() - line.trim_end_matches('\\').len();
            line.starts_with(['#', ';']) || backslashes.is_multiple_of(2)
        }
    };
    let mut lines = text.trim_start_matches('\u{feff}').lines();
    (lines.all(|line| is_plain(line.trim_ascii()))).then(|| parse(text).ok())?
}

/// Letters, digits and `also`, in lower case.
fn parse_name(input: &mut Input, also: &str) -> Option<String> {
    let next = || input.next_if(|&c| c.is_ascii_alphanumeric() || also.contains(c));
    let name = String::from_iter(iter::from_fn(next));
    (!name.is_empty()).then(|| name.to_ascii_lowercase())
}

/// Whether there were any.
fn skip_blanks(input: &mut Input) -> bool {
    iter::from_fn(|| input.next_if(|&c| c == ' ' || c == '\t')).count() > 0
}

fn parse_header(input: &mut Input) -> Option<Setting> {
    input.next_if_eq(&'[')?;
    let mut header = Setting {
        section: parse_name(input, "-.")?,
        ..Setting::default()
    };
    if skip_blanks(input) {
        input.next_if_eq(&'"')?;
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

fn parse_setting(input: &mut Input, header: &Setting) -> Option<Setting> {
    input.peek().filter(|c| c.is_ascii_alphabetic())?;
    let key = parse_name(input, "-")?;
    skip_blanks(input);
    let value = match input.next() {
        None | Some('\n') => None,
        Some('=') => Some(parse_value(input)?),
        Some(_) => return None,
    };
    Some(Setting {
        key,
        value,
        ..header.clone()
    })
}

fn parse_value(input: &mut Input) -> Option<String> {
    let mut value = String::new();
    // Blanks count only inside quotes or between words.
    let mut blanks = String::new();
    let mut quoted = false;
    while let Some(c) = input.next_if(|&c| c != '\n' && (quoted || (c != '#' && c != ';'))) {
        if !quoted && BLANKS.contains(&c) {
            blanks.extend((!value.is_empty()).then_some(c));
            continue;
        }
        value.extend(blanks.drain(..));
        match c {
            '"' => quoted = !quoted,
            '\\' => match input.next() {
                None | Some('\n') => {}
                Some('n') => value.push('\n'),
                Some('t') => value.push('\t'),
                Some('b') => value.push('\u{8}'),
                Some(c @ ('\\' | '"')) => value.push(c),
                Some(_) => return None,
            },
            c => value.push(c),
        }
    }
    (!quoted).then_some(value)
}

pub fn render(entries: &[Setting]) -> String {
    let quote = |text: &str| {
        let escaped = text.replace('\\', "\\\\").replace('"', "\\\"");
        format!("\"{}\"", escaped.replace('\n', "\\n"))
    };
    let after = |joint: &str, text: &Option<String>| {
        (text.as_deref()).map_or(String::new(), |it| format!("{joint}{}", quote(it)))
    };
    let mut text = String::new();
    for entry in entries {
        let (subsection, value) = (after(" ", &entry.subsection), after(" = ", &entry.value));
        text += &format!("[{}{subsection}]\n\t{}{value}\n", entry.section, entry.key);
    }
    text
}

#[cfg(test)]
mod tests {
    use zapbox_test_support::Fuzzer;

    use super::*;

    #[test]
    fn fuzz_what_is_read_is_written_with_the_same_meaning() {
        let samples = [
            "[core]\n\tbare\n\tpager = a \"b ; c\" \\t\\\nd # e\n",
            "\u{feff}[Remote \"a\\\"b\"] url = c\r\n[a.b]\r\n; c\r\n",
        ];
        let words = "[|]|\"|\\|\n|\r|\t| |=|#|;|.|-|n|b|\0|\x0c|é";
        Fuzzer::new(samples, words.split('|')).text(5000, |text| {
            let read = parse(text).inspect(|entries| {
                assert_eq!(parse(&render(entries)).as_ref(), Ok(entries));
            });
            read.is_ok()
        });
    }
}
