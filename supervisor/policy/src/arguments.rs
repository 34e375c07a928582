//! Splits a program's words into options and operands, as getopt would.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// How one program spells its options.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Syntax {
    /// Options, separated by spaces. `r|R|recursive` is one option, known by its last name.
    /// A closing `=` means that it takes a value, `==` two, and `?` that it may have one attached.
    /// An option that is not listed takes no value.
    pub options: &'static str,
    /// Whether the start of a long name stands for all of it.
    pub abbreviates: bool,
    /// Whether `-name` is one option, as it is to find, and not four.
    pub single_dash: bool,
    /// Whether a first word of letters is options, whose values follow in turn: `tar cfz a.tgz`.
    pub bare_letters: bool,
    /// After this many operands, every word is an operand.
    pub options_end_after: Option<usize>,
}

/// A program's options, each by one name whatever its spelling, and its operands.
#[derive(Debug, Default)]
pub(crate) struct Arguments {
    pub options: Vec<Given>,
    pub operands: Vec<OsString>,
    /// Whether `--` ends the options, or git reads the operands as if it did.
    pub has_dashes: bool,
    /// How they were read.
    pub syntax: Syntax,
}

/// One option that was given.
#[derive(Debug, Default)]
pub(crate) struct Given {
    pub name: String,
    pub value: Option<OsString>,
    pub operands_before: usize,
    /// For an option that is not listed: the operand right after it, which may be its value.
    pub followed_by: Option<usize>,
    /// For a letter that is not listed: the rest of its cluster, which may be its value.
    rest: Option<OsString>,
}

impl Syntax {
    /// For a program that we know nothing about.
    pub const UNKNOWN: Syntax = Syntax::exact("");

    /// Options may stand anywhere, and must be spelt out.
    pub const fn exact(options: &'static str) -> Syntax {
        Syntax {
            options,
            abbreviates: false,
            single_dash: false,
            bare_letters: false,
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

    /// Options may stand anywhere, and one dash is as good as two.
    pub const fn single_dash(options: &'static str) -> Syntax {
        Syntax {
            single_dash: true,
            ..Syntax::exact(options)
        }
    }

    pub fn parse(&self, words: &[OsString]) -> Arguments {
        let mut parsed = Arguments {
            syntax: *self,
            ..Arguments::default()
        };
        let mut words = words.iter();
        if self.bare_letters {
            self.parse_bare_letters(&mut words, &mut parsed);
        }
        let mut may_be_value = false;
        while self.options_end_after != Some(parsed.operands.len()) {
            let Some(word) = words.next() else { break };
            may_be_value = match word.as_bytes() {
                b"--" => {
                    parsed.has_dashes = true;
                    break;
                }
                [b'-', b'-', long @ ..] => self.parse_long(long, &mut words, &mut parsed),
                [b'-', long @ ..] if self.single_dash && !long.is_empty() => {
                    self.parse_long(long, &mut words, &mut parsed)
                }
                [b'-', cluster @ ..] if !cluster.is_empty() => {
                    self.parse_cluster(cluster, &mut words, &mut parsed)
                }
                _ => {
                    if let Some(option) = parsed.options.last_mut().filter(|_| may_be_value) {
                        option.followed_by = Some(parsed.operands.len());
                    }
                    parsed.operands.push(word.clone());
                    false
                }
            };
        }
        parsed.operands.extend(words.cloned());
        parsed
    }

    fn parse_bare_letters(&self, words: &mut Words, parsed: &mut Arguments) {
        let is_letters = |word: &&OsString| {
            !word.is_empty() && word.as_bytes().iter().all(u8::is_ascii_alphabetic)
        };
        let Some(letters) = words.as_slice().first().filter(is_letters) else {
            return;
        };
        words.next();
        for letter in letters.to_string_lossy().chars().map(String::from) {
            let listed = self.find(|name| name == letter);
            parsed.add(listed.unwrap_or(&letter), None, words);
        }
    }

    /// Returns whether the next word may be this option's value, for all we know.
    fn parse_long(&self, long: &[u8], words: &mut Words, parsed: &mut Arguments) -> bool {
        let (name, attached) = split_at(OsStr::from_bytes(long), b'=');
        let name = name.to_string_lossy();
        let listed = self.find_long(&name);
        parsed.add(listed.unwrap_or(&name), attached, words);
        listed.is_none() && attached.is_none()
    }

    /// Returns the same about the cluster's last option.
    fn parse_cluster(&self, cluster: &[u8], words: &mut Words, parsed: &mut Arguments) -> bool {
        let mut is_unlisted = false;
        for (at, letter) in cluster.iter().enumerate() {
            let rest = Some(OsStr::from_bytes(&cluster[at + 1..])).filter(|rest| !rest.is_empty());
            let letter = char::from(*letter).to_string();
            let listed = self.find(|name| name == letter);
            if let Some(option) = listed.filter(|option| option.ends_with(VALUE_MARKS)) {
                parsed.add(option, rest, words);
                return false;
            }
            is_unlisted = listed.is_none();
            parsed.options.push(Given {
                name: listed.map_or(letter, |option| name_of(option).to_owned()),
                operands_before: parsed.operands.len(),
                rest: rest.filter(|_| is_unlisted && at == 0).map(OsStr::to_owned),
                ..Given::default()
            });
        }
        is_unlisted
    }

    fn find_long(&self, written: &str) -> Option<&'static str> {
        let abbreviated = |name: &str| self.abbreviates && name.starts_with(written);
        self.find(|name| (self.single_dash || name.len() > 1) && name == written)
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
        if option.ends_with("==") {
            words.next();
        }
        self.options.push(Given {
            name: name_of(option).to_owned(),
            value,
            operands_before: self.operands.len(),
            ..Given::default()
        });
    }

    /// Records an option that other words imply, if they do.
    pub fn imply(&mut self, name: &str, is_implied: bool) {
        if is_implied {
            self.add(name, None, &mut [].iter());
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.names().any(|given| given == name)
    }

    /// `names` are separated by spaces.
    pub fn has_any(&self, names: &str) -> bool {
        self.names().any(|name| is_among(name, names))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.options.iter().map(|given| given.name.as_str())
    }

    /// The values given to any of these options, in order.
    pub fn values<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a OsStr> {
        let named = self.options.iter().filter(|it| is_among(&it.name, names));
        named.filter_map(|given| given.value.as_deref())
    }

    /// An option's value, or the words that may be its value if we do not know the option.
    pub fn possible_values<'a>(&'a self, option: &'a Given) -> impl Iterator<Item = &'a OsStr> {
        let next = option.followed_by.and_then(|at| self.operands.get(at));
        let values = option.value.iter().chain(&option.rest).chain(next);
        values.map(OsString::as_os_str)
    }
}

fn name_of(option: &str) -> &str {
    let names = option.trim_end_matches(VALUE_MARKS);
    names.rsplit('|').next().unwrap_or(names)
}

/// Whether `word` is one of `words`, which are separated by white space.
pub(crate) fn is_among(word: impl AsRef<OsStr>, words: &str) -> bool {
    words
        .split_ascii_whitespace()
        .any(|listed| word.as_ref() == listed)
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

/// Splits a line at spaces outside quotes, and expands nothing. `None` if a quote stays open.
pub(crate) fn split(text: &str) -> Option<Vec<OsString>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match (c, quote) {
            (_, None) if c.is_ascii_whitespace() => words.extend(word.take()),
            ('\'' | '"', None) => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            _ if quote == Some(c) => quote = None,
            ('\\', None | Some('"')) => word.get_or_insert_default().extend(chars.next()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    let words = words.into_iter().chain(word).map(OsString::from);
    quote.is_none().then(|| words.collect())
}
