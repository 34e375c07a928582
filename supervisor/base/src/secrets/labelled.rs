//! Values that are known to be secret by what stands before them: a name, a flag, a header.

use std::ops::Range;

use super::names::{ends_with, is_secret_name};
use super::{MARK, has_digit, is_word, skip};

/// Words of programming languages, which stand where a value could.
const KEYWORDS: [&str; 15] = [
    "true",
    "false",
    "null",
    "none",
    "nil",
    "undefined",
    "string",
    "str",
    "bytes",
    "int",
    "bool",
    "any",
    "required",
    "write",
    "read",
];
const SCHEMES: [&str; 5] = ["bearer", "basic", "token", "bot", "negotiate"];

/// How a value is joined to its name, which says how likely it is to be code.
#[derive(Clone, Copy, PartialEq)]
enum Joint {
    /// `NAME=value` or `--name value`, as in a shell.
    Tight,
    /// `name: value` or `name = value`, as in a configuration file or a program.
    Loose,
}

#[derive(Default)]
pub(super) struct Labels<'a> {
    /// No name is looked for before this, so no value is read twice.
    done: usize,
    /// The last program named whose short options carry a password.
    program: &'a [u8],
    /// Where the last word ends.
    last: usize,
}

impl<'a> Labels<'a> {
    /// The secret that `word` introduces, if it does.
    pub fn value(&mut self, text: &'a [u8], word: &Range<usize>) -> Option<Range<usize>> {
        let (name, rest) = (&text[word.clone()], &text[word.end..]);
        let gap = &text[std::mem::replace(&mut self.last, word.end)..word.start];
        if !self.program.is_empty() && ends_command(gap) {
            self.program = b"";
        }
        if rest.starts_with(b"://") {
            let end = skip(text, word.end + 3, |byte| !b"/\"'` \t\r\n".contains(&byte));
            let at = text[word.end..end].iter().rposition(|&byte| byte == b'@')?;
            return password(text, word.end + 3..word.end + at);
        }
        if word.start < self.done {
            return None;
        }
        let next = skip(text, word.end, is_blank);
        let secret = match (self.program, name) {
            (_, b"curl" | b"mysql" | b"mysqldump" | b"sshpass") => {
                self.program = name;
                None
            }
            (b"curl", b"-u" | b"-su" | b"-U" | b"--user" | b"--proxy-user") => {
                let at = skip(text, next, |byte| b"='\"".contains(&byte));
                password(text, self.bare(text, at))
            }
            (b"sshpass", b"-p") => {
                self.program = b"";
                self.literal(text, word, next, Joint::Tight)
            }
            (b"mysql" | b"mysqldump", [b'-', b'p', ..]) => {
                self.literal(text, word, word.start + 2, Joint::Tight)
            }
            (_, b"Bearer") => Some(self.bare(text, next)).filter(|it| is_random(&text[it.clone()])),
            _ => match joint(text, word.end) {
                Some((at, _)) if ends_with(name, "authorization") => self.authorization(text, at),
                Some((at, _)) if ends_with(name, "cookie") => self.cookies(text, at),
                Some((at, joint)) if is_secret_name(name) => self.literal(text, word, at, joint),
                None if next > word.end && takes_secret(name) => {
                    let is_option = text.get(next) == Some(&b'-');
                    (!is_option).then(|| self.literal(text, word, next, Joint::Tight))?
                }
                _ => None,
            },
        };
        secret.filter(|it| !it.is_empty() && !is_reference(&text[it.start..]))
    }

    fn authorization(&mut self, text: &[u8], at: usize) -> Option<Range<usize>> {
        let at = at + quote(&text[at..]).len();
        let first = self.bare(text, at);
        if is_among(&text[first.clone()], &SCHEMES) {
            return Some(self.bare(text, skip(text, first.end, is_blank)));
        }
        is_random(&text[first.clone()]).then_some(first)
    }

    fn cookies(&mut self, text: &[u8], at: usize) -> Option<Range<usize>> {
        let at = at + quote(&text[at..]).len();
        let name = skip(text, at, |byte| is_word(byte) || byte == b'.');
        if name == at || text.get(name) != Some(&b'=') {
            return None;
        }
        self.done = skip(text, at, |byte| !b"\"'`\\\r\n".contains(&byte));
        Some(at..self.done)
    }

    /// The value at `at`, unless it reads as code.
    fn literal(
        &mut self,
        text: &[u8],
        name: &Range<usize>,
        at: usize,
        joint: Joint,
    ) -> Option<Range<usize>> {
        let quote = quote(&text[at..]);
        if !quote.is_empty() {
            return self.quoted(text, at + quote.len(), quote);
        }
        let mut place = self.bare(text, at);
        let is_variable = !text[name.clone()].iter().any(u8::is_ascii_lowercase);
        if is_variable && joint == Joint::Tight && !is_reference(&text[at..]) {
            // In an env file a value has the rest of the line, with any punctuation.
            let starts_line = matches!(text[..name.start], [] | [.., b'\n'] | [.., b'\n', b'+']);
            if starts_line {
                let end = skip(text, at, |byte| !byte.is_ascii_whitespace());
                if matches!(text.get(end), None | Some(b'\r' | b'\n')) {
                    (place.end, self.done) = (end, end);
                }
            }
        }
        let (name, value) = (&text[name.clone()], &text[place.clone()]);
        let after = text.get(skip(text, place.end, is_blank));
        let is_path = matches!(value, [b'/', ..] | [b'.' | b'~', b'/', ..]) && !is_random(value);
        let is_call = matches!(text.get(place.end), Some(b'(' | b'[' | b'<'));
        let is_name =
            !has_digit(value) && value.iter().all(|&it| is_word(it) || b".:".contains(&it));
        let is_code = match joint {
            Joint::Tight if is_variable || name.starts_with(b"--") => false,
            Joint::Tight => is_call || (is_name && matches!(after, Some(b',' | b')'))),
            Joint::Loose => {
                let ends = matches!(
                    after,
                    None | Some(b'\r' | b'\n' | b'#' | b'"' | b'\'' | b'\\')
                );
                let is_plain_word = value.iter().all(u8::is_ascii_alphabetic);
                let may_be_word = is_plain_word && ends_with(name, "password") && value != name;
                is_call || (!is_random(value) && (!ends || (is_name && !may_be_word)))
            }
        };
        let is_count = value.len() < 4 && value.iter().all(u8::is_ascii_digit);
        let is_text = value.iter().any(|it| !it.is_ascii_punctuation());
        (is_text && !(is_code || is_path || is_count || is_among(value, &KEYWORDS)))
            .then_some(place)
    }

    /// Up to the closing quote, the end of the line, or a command that a shell would run.
    fn quoted(&mut self, text: &[u8], start: usize, quote: &[u8]) -> Option<Range<usize>> {
        // In `ask("password: ")` the quote closes a text.
        if b" ),;".contains(text.get(start)?) {
            return None;
        }
        let mut is_escaped = false;
        let end = (start..text.len()).find(|&at| {
            let rest = &text[at..];
            let closes = rest.starts_with(quote) || (quote != b"'" && rest.starts_with(b"$("));
            let ends = matches!(rest[0], b'\r' | b'\n') || (closes && !is_escaped);
            is_escaped = !is_escaped && rest[0] == b'\\';
            ends
        });
        self.done = end.unwrap_or(text.len());
        Some(start..self.done).filter(|value| value.len() >= 4)
    }

    /// Up to where a shell, an address or a program would end a value.
    fn bare(&mut self, text: &[u8], at: usize) -> Range<usize> {
        self.done = skip(text, at, |byte| {
            !b" \t\r\n\"'`\\,;&|()<>[]{}".contains(&byte)
        });
        at..self.done
    }
}

/// Whether what stands between two words ends a shell command.
fn ends_command(gap: &[u8]) -> bool {
    let is_continued = gap.contains(&b'\\');
    (gap.contains(&b'\n') && !is_continued) || gap.contains(&b'|') || gap.ends_with(b"&& ")
}

/// Where the value starts, if an assignment follows the name that ends at `at`.
fn joint(text: &[u8], at: usize) -> Option<(usize, Joint)> {
    let closed = skip(text, at + quote(&text[at..]).len(), |byte| byte == b']');
    let sign = skip(text, closed, is_blank);
    let length = match text[sign..] {
        [b'=', b'=', ..] | [b':', b':', ..] => return None,
        // After a bare name this is an arm of a `match`.
        [b'=', b'>', ..] if closed == at => return None,
        [b'=', b'>', ..] | [b':', b'=', ..] => 2,
        [b'=', ..] if sign == at => return Some((at + 1, Joint::Tight)),
        [b'=' | b':', ..] => 1,
        _ => return None,
    };
    Some((skip(text, sign + length, is_blank), Joint::Loose))
}

/// The quote that `text` starts with. It is escaped in JSON within a quoted text.
fn quote(text: &[u8]) -> &[u8] {
    match text {
        [b'\\', b'"', ..] => &text[..2],
        [b'"' | b'\'', ..] => &text[..1],
        _ => &[],
    }
}

/// The second half of `user:password`.
fn password(text: &[u8], pair: Range<usize>) -> Option<Range<usize>> {
    let start = pair.start + text.get(pair.clone())?.iter().position(|&it| it == b':')? + 1;
    (start < pair.end && !is_reference(&text[start..])).then_some(start..pair.end)
}

/// Whether the next word is a secret, as after `--password` or `aws configure set NAME`.
fn takes_secret(name: &[u8]) -> bool {
    let is_switch = [&b"--no-"[..], b"--with-", b"--ask-"]
        .iter()
        .any(|it| name.starts_with(it));
    (name.starts_with(b"--") || name.starts_with(b"aws_")) && !is_switch && is_secret_name(name)
}

/// Whether a value only says where the secret is: `$TOKEN`, `{{ token }}`, `<your key>`.
fn is_reference(value: &[u8]) -> bool {
    matches!(value, [b'$', b'A'..=b'Z' | b'a'..=b'z' | b'_' | b'{' | b'(', ..] | [b'{' | b'<', ..])
        || matches!(value, b"$" | [b'%', b's', ..])
        || value.starts_with(MARK.as_bytes())
}

/// Whether letters and digits take turns more often than in any name.
fn is_random(value: &[u8]) -> bool {
    let turns = value
        .windows(2)
        .filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
    value.len() >= 16 && turns.count() >= 4
}

fn is_among(word: &[u8], words: &[&str]) -> bool {
    (words.iter()).any(|it| word.eq_ignore_ascii_case(it.as_bytes()))
}

fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}
