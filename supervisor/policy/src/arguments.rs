//! Splits a program's words into options and operands, as getopt would.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// How one program spells its options.
pub(crate) struct Syntax {
    /// Options, separated by spaces. `r|R|recursive` is one option, known by its last name.
    /// A closing `=` means that it takes a value, and `?` that it may have one attached.
    /// An option that is not listed takes no value.
    pub options: &'static str,
    /// Whether the start of a long name stands for all of it.
    pub abbreviates: bool,
    /// After this many operands, every word is an operand.
    pub options_end_after: Option<usize>,
}

/// A program's options, each by one name whatever its spelling, and its operands.
#[derive(Debug, Default)]
pub(crate) struct Arguments {
    options: Vec<(String, Option<OsString>)>,
    pub operands: Vec<OsString>,
}

impl Syntax {
    /// For a program that we know nothing about.
    pub const UNKNOWN: Syntax = Syntax::exact("");

    /// Options may stand anywhere, and must be spelt out.
    pub const fn exact(options: &'static str) -> Syntax {
        Syntax {
            options,
            abbreviates: false,
            options_end_after: None,
        }
    }

    /// Options may stand anywhere, and long ones may be cut short.
    pub const fn gnu(options: &'static str) -> Syntax {
        Syntax {
            abbreviates: true,
            ..Syntax::exact(options)
        }
    }

    pub fn parse(&self, words: &[OsString]) -> Arguments {
        let mut parsed = Arguments::default();
        let mut words = words.iter();
        while self.options_end_after != Some(parsed.operands.len()) {
            let Some(word) = words.next() else { break };
            match word.as_bytes() {
                b"--" => break,
                [b'-', b'-', long @ ..] => {
                    let (name, attached) = split_at(OsStr::from_bytes(long), b'=');
                    let name = name.to_string_lossy();
                    let option = self.find_long(&name).unwrap_or(&name);
                    parsed.add(option, attached, &mut words);
                }
                [b'-', cluster @ ..] if !cluster.is_empty() => {
                    self.parse_cluster(cluster, &mut words, &mut parsed);
                }
                _ => parsed.operands.push(word.clone()),
            }
        }
        parsed.operands.extend(words.cloned());
        parsed
    }

    fn parse_cluster(&self, mut cluster: &[u8], words: &mut Words, parsed: &mut Arguments) {
        while let [letter, rest @ ..] = cluster {
            let letter = char::from(*letter).to_string();
            let option = self.find(|name| name == letter).unwrap_or(&letter);
            if option.ends_with(VALUE_MARKS) {
                let attached = (!rest.is_empty()).then(|| OsStr::from_bytes(rest));
                return parsed.add(option, attached, words);
            }
            parsed.add(option, None, words);
            cluster = rest;
        }
    }

    fn find_long(&self, written: &str) -> Option<&'static str> {
        let abbreviated = |name: &str| self.abbreviates && name.starts_with(written);
        self.find(|name| name.len() > 1 && name == written)
            .or_else(|| self.find(|name| name.len() > 1 && abbreviated(name)))
    }

    fn find(&self, wanted: impl Fn(&str) -> bool) -> Option<&'static str> {
        let mut options = self.options.split_ascii_whitespace();
        options.find(|option| option.trim_end_matches(VALUE_MARKS).split('|').any(&wanted))
    }
}

const VALUE_MARKS: [char; 2] = ['=', '?'];

type Words<'a> = std::slice::Iter<'a, OsString>;

impl Arguments {
    fn add(&mut self, option: &str, attached: Option<&OsStr>, words: &mut Words) {
        let value = match attached {
            None if option.ends_with('=') => words.next().cloned(),
            _ => attached.map(OsStr::to_owned),
        };
        let names = option.trim_end_matches(VALUE_MARKS);
        let name = names.rsplit('|').next().unwrap_or(names);
        self.options.push((name.to_owned(), value));
    }

    /// Records an option that other options imply.
    pub fn imply(&mut self, name: &str) {
        self.options.push((name.to_owned(), None));
    }

    /// Forgets an option that another one cancels.
    pub fn cancel(&mut self, name: &str) {
        self.options.retain(|(given, _)| given != name);
    }

    pub fn has(&self, name: &str) -> bool {
        self.options.iter().any(|(given, _)| given == name)
    }

    /// The values given to any of these options, in order.
    pub fn values<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a OsStr> {
        let named = self
            .options
            .iter()
            .filter(|(name, _)| names.contains(&name.as_str()));
        named.filter_map(|(_, value)| value.as_deref())
    }
}

/// What stands before the first `separator`, and what follows it if there is one.
pub(crate) fn split_at(word: &OsStr, separator: u8) -> (&OsStr, Option<&OsStr>) {
    let mut parts = word
        .as_bytes()
        .splitn(2, |byte| *byte == separator)
        .map(OsStr::from_bytes);
    (parts.next().unwrap_or(word), parts.next())
}

pub(crate) fn strip_prefix<'a>(word: &'a OsStr, prefix: &str) -> Option<&'a OsStr> {
    word.as_bytes()
        .strip_prefix(prefix.as_bytes())
        .map(OsStr::from_bytes)
}
