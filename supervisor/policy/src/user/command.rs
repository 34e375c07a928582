//! A rule about a command: a program, its first operands, and options in any order.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};

use zapbox_base::Shown;

use crate::arguments::{self, Arguments, Given};
use crate::launcher;
use crate::programs::Reading;
use crate::programs::git::Git;
use crate::wildcard::{self, Piece};
use crate::{Command, RuleError, shells, unknown};

const OPERATORS: [&str; 9] = ["|", "||", "|&", "&", "&&", ";", ">", ">>", "<"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct CommandRule {
    program: String,
    /// git's own options, which stand before its subcommand.
    globals: Vec<OsString>,
    words: Vec<OsString>,
    /// Whether the command may have nothing more.
    is_exact: bool,
}

/// How much is read in the rule's favour.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Doubt {
    None,
    /// A word after an option that we do not know may be that option's value.
    Spelling,
    /// And an unknown word may be any operand.
    UnknownWords,
}

impl CommandRule {
    pub fn parse(text: &str, is_exact: bool) -> Result<CommandRule, RuleError> {
        let mut spaced = text.split_whitespace();
        if let Some(operator) = spaced.find(|word| OPERATORS.contains(word)) {
            return Err(RuleError::Operator(operator.to_owned()));
        }
        let command = Command::of(arguments::split(text).ok_or(RuleError::Unclosed)?);
        let (program, words) = match launcher::unwrap(&command.argv) {
            (program, _) if program.is_empty() => return Err(RuleError::Program),
            (program, words) => (program.to_string_lossy().into_owned(), words),
        };
        if program.contains(['=', '/']) || program.starts_with('.') && program.ends_with("..") {
            return Err(RuleError::Program);
        }
        let (program, globals, words) = match Git::read(&command) {
            Some(git) => ("git".into(), git.globals, git.words.into()),
            // `**` takes the program and any words after it.
            None if program == "**" => (program, Vec::new(), [&["**".into()], words].concat()),
            None => (program, Vec::new(), words.to_vec()),
        };
        Ok(CommandRule {
            program,
            globals,
            words,
            is_exact,
        })
    }

    pub fn program(&self) -> &str {
        &self.program
    }

    /// Whether it covers every use of a program that agents run on.
    pub fn may_start_agent(&self) -> bool {
        let name = shells::without_version(&self.program);
        self.words.iter().all(is_any)
            && (shells::is_shell(name)
                || arguments::is_among(name, "bun deno env git node python")
                || wildcard::is_wild(name))
    }

    /// Its own words as a line, and the same with an operand, without which `rm -rf` does nothing.
    pub fn examples(&self) -> Vec<String> {
        let words = self
            .globals
            .iter()
            .chain(&self.words)
            .filter(|word| !is_any(word));
        let argv = Vec::from_iter(
            [self.program.clone().into()]
                .into_iter()
                .chain(words.cloned()),
        );
        let line = Shown::command(&argv).to_string();
        let longer = (!self.is_exact).then(|| format!("{line} x"));
        [line].into_iter().chain(longer).collect()
    }

    /// With `is_literal`, a closing `--` must be given even to a program that does the same without it.
    pub fn covers(&self, reading: &Reading, doubt: Doubt, is_literal: bool) -> bool {
        if reading.program.is_empty() || !wildcard::fits(&self.program, &reading.program) {
            return false;
        }
        let git = reading.git.as_ref();
        let globals = git.map_or(&[][..], |git| &git.globals);
        let is_given = |wanted| globals.iter().any(|given| wildcard::fits(wanted, given));
        // A setting can make any git command run a program.
        let is_altered = git.is_some_and(|git| git.is_configured) && self.globals.is_empty();
        if !self.globals.iter().all(is_given) || (is_altered && doubt == Doubt::None) {
            return false;
        }
        // Read as the command was, so that `-f` and `--force` are one option to both.
        let given = &reading.arguments;
        let is_checkout = git.is_some() && self.words.first().is_some_and(|it| it == "checkout");
        let last = self.words.iter().rfind(|word| !is_any(word));
        let needs_dashes = last.is_some_and(|word| word == "--")
            && (is_literal || is_checkout || doubt == Doubt::None);
        let may_be_dashes =
            doubt == Doubt::UnknownWords && given.operands.iter().any(unknown::is_partial);
        if needs_dashes && !given.has_dashes && !may_be_dashes {
            return false;
        }
        self.takes(&given.syntax.parse(&self.words), given, doubt)
    }

    fn takes(&self, wanted: &Arguments, given: &Arguments, doubt: Doubt) -> bool {
        // Operands that turn out to be the value of an option, in the rule and in the command.
        let (mut wanted_values, mut given_values) = (BTreeSet::new(), BTreeSet::new());
        for option in &wanted.options {
            let named =
                || (given.options.iter()).filter(|it| wildcard::fits(&option.name, &it.name));
            let with = |value: &OsString| {
                let fits = |found: &OsStr| wildcard::fits(value, found);
                named().find(|it| given.possible_values(it).any(fits))
            };
            let follower = option.followed_by.and_then(|at| wanted.operands.get(at));
            let found: Option<&Given> = match &option.value {
                Some(value) => with(value),
                None => follower.filter(|word| *word != "**").and_then(with),
            };
            match found {
                Some(found) => {
                    wanted_values.extend(option.followed_by);
                    given_values.extend(found.followed_by);
                }
                None if option.value.is_none() && named().next().is_some() => {}
                None => return false,
            }
        }
        let has_more_options = given.options.len() > wanted.options.len();
        let mut pattern: Vec<_> = without(&wanted.operands, &wanted_values)
            .map(|(_, word)| wildcard::piece(word))
            .collect();
        let operands: Vec<_> = without(&given.operands, &given_values).collect();
        if self.is_exact && has_more_options && doubt == Doubt::None {
            return false;
        }
        if !self.is_exact {
            // A closing `*` asks for one more word, which may be an option.
            pattern.pop_if(|last| {
                has_more_options && matches!(last, Piece::One(word) if *word == "*")
            });
            pattern.push(Piece::Any);
        }
        let after_option = BTreeSet::from_iter(given.options.iter().flat_map(|it| it.followed_by));
        let fits = |wanted: &&OsString, (_, word): &&(usize, &OsString)| {
            wildcard::fits(wanted, word)
                || (doubt == Doubt::UnknownWords && unknown::is_partial(word))
        };
        // make's targets and variables come in any order.
        let is_order_free = self.program == "make" && !self.is_exact;
        // `cargo +nightly publish` names a toolchain first.
        let may_skip = |_, index: usize| {
            let (at, word) = operands[index];
            doubt > Doubt::None
                && (is_order_free
                    || after_option.contains(&at)
                    || word.as_encoded_bytes().starts_with(b"+"))
        };
        wildcard::takes(&pattern, &operands, fits, may_skip)
    }
}

fn is_any(word: &OsString) -> bool {
    word == "*" || word == "**"
}

fn without<'a>(
    operands: &'a [OsString],
    values: &BTreeSet<usize>,
) -> impl Iterator<Item = (usize, &'a OsString)> {
    operands
        .iter()
        .enumerate()
        .filter(|(at, _)| !values.contains(at))
}
