//! The patterns of `matches.runs`, for tools whose options we do not know.
//!
//! | Word | Fits |
//! |---|---|
//! | The first | The tool's name |
//! | `name` | The next operand. A word that follows an option may be its value, and may be passed over |
//! | `...` | Any operands |
//! | `--name`, `-n`, `--name=value` | That option, anywhere. One dash is as good as two |
//! | `!--name`, `!name` | If no such option, or no such operand, is given |
//!
//! `a|b` is either, and `*` is any text. Further operands change nothing.

use super::Tool;
use crate::arguments::is_among;
use crate::wildcard::{self, Piece};

/// With one of these, a tool only says what it would do.
const IDLE: &str =
    "help dry-run dryrun dryRun dry noop pretend what-if whatif generate-cli-skeleton";
/// No tool takes a value after these.
const SWITCHES: &str = "--silent --quiet --verbose --yes --force --recursive -q -y";

struct Given<'a> {
    /// Without dashes, each with its value if one is attached, or the word that follows.
    options: Vec<(&'a str, Option<&'a str>)>,
    /// Each with whether it may be an option's value instead.
    operands: Vec<(&'a str, bool)>,
    letters: String,
}

pub fn programs_of(pattern: &str) -> impl Iterator<Item = &str> {
    pattern.split(' ').next().unwrap_or_default().split('|')
}

/// Whether any of `patterns` fits.
pub fn fits(patterns: &[String], tool: &Tool) -> bool {
    let mut own = patterns
        .iter()
        .filter(|it| programs_of(it).any(|name| name == tool.name))
        .peekable();
    own.peek().is_some() && {
        let given = Given::new(&tool.words);
        !is_idle(&tool.words, &given) && own.any(|pattern| given.fits(pattern))
    }
}

pub fn only_explains(tool: &Tool) -> bool {
    is_idle(&tool.words, &Given::new(&tool.words))
}

fn is_idle(words: &[String], given: &Given) -> bool {
    // For a database's client `-h` names the host.
    words.last().is_some_and(|it| it == "-h")
        || words.first().is_some_and(|it| it == "help")
        || matches!(words, [only] if is_among(only, "--version -V -v -?"))
        || IDLE.split(' ').any(|name| given.has(name))
}

impl<'a> Given<'a> {
    fn new(words: &'a [String]) -> Given<'a> {
        let mut given = Given {
            options: Vec::new(),
            operands: Vec::new(),
            letters: String::new(),
        };
        let (mut may_be_value, mut has_ended) = (false, false);
        // rustup's choice of toolchain is no operand.
        for word in words
            .iter()
            .skip_while(|it| it.starts_with('+') && words.len() > 1)
        {
            let name = word.trim_start_matches('-');
            if word == "--" {
                (may_be_value, has_ended) = (false, true);
            } else if has_ended || name == word {
                if let Some((_, value)) = given.options.last_mut().filter(|_| may_be_value) {
                    *value = Some(word);
                }
                given
                    .operands
                    .push((word, std::mem::take(&mut may_be_value)));
            } else {
                let (name, value) = name
                    .split_once('=')
                    .map_or((name, None), |(name, value)| (name, Some(value)));
                may_be_value = value.is_none() && !is_among(word, SWITCHES);
                // A longer word after one dash is a name, as it is to programs in Go.
                given
                    .letters
                    .extend((!word.starts_with("--") && name.len() <= 4).then_some(name));
                given.options.push((name, value));
            }
        }
        given
    }

    /// `option` has no dashes.
    fn has(&self, option: &str) -> bool {
        let (wanted, wanted_value) = option
            .split_once('=')
            .map_or((option, None), |(name, value)| (name, Some(value)));
        let is_it = |(name, value): &(&str, Option<&str>)| match wanted_value {
            Some(pattern) => *name == wanted && value.is_some_and(|it| wildcard::fits(pattern, it)),
            None => *name == wanted && !matches!(value, Some("false" | "none")),
        };
        self.options.iter().any(is_it) || (option.len() == 1 && self.letters.contains(option))
    }

    fn fits(&self, pattern: &str) -> bool {
        let is_any_of =
            |choices: &str, word: &str| choices.split('|').any(|it| wildcard::fits(it, word));
        let is_given = |choices: &str| {
            choices.split('|').any(|it| match it.starts_with('-') {
                true => self.has(it.trim_start_matches('-')),
                false => self.operands.iter().any(|(word, _)| is_any_of(it, word)),
            })
        };
        let mut pieces = Vec::new();
        for word in pattern.split_whitespace().skip(1) {
            match word.strip_prefix('!') {
                Some(unwanted) if is_given(unwanted) => return false,
                None if word.starts_with('-') && !is_given(word) => return false,
                None if word == "..." => pieces.push(Piece::Any),
                None if !word.starts_with('-') => pieces.push(Piece::One(word)),
                _ => {}
            }
        }
        pieces.push(Piece::Any);
        let fits = |choices: &&str, (word, _): &&(&str, bool)| is_any_of(choices, word);
        wildcard::takes(&pieces, &self.operands, fits, |_, at| self.operands[at].1)
    }
}
