//! What a command line is read into. Nothing of the parser shows here.

use std::ffi::OsString;
use std::path::PathBuf;

/// A command line, as an agent hands it to a shell.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Script {
    pub text: String,
    /// Absolute.
    pub cwd: PathBuf,
    /// At least `HOME`. A variable that is absent is unknown.
    pub env: Vec<(OsString, OsString)>,
}

/// Why a script has no steps.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error("it is longer than 1 MiB, or expands to too much")]
    TooLong,
    #[error("it nests more than 32 deep")]
    TooDeep,
    #[error("it is not valid bash")]
    Syntax,
}

/// One argument, after expansion and without its quotes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Word {
    /// Parts that are unknown are left out.
    pub text: OsString,
    pub known: bool,
    /// How many bytes of `text` stand before the first unknown part: 4 for `out/$X.o`, 0 for
    /// `$X/out`, and all of them in a word that is known.
    pub certain: usize,
    /// It has a wildcard outside quotes.
    pub glob: bool,
    /// The steps whose output is substituted into it.
    pub fed_by: Vec<usize>,
}

/// A file that the shell opens for a step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Redirect {
    Read(Word),
    Write(Word),
}

/// One program that a script may run. Steps name each other by their place in the list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Step {
    /// Without wrappers such as `env` and `sudo`. Empty for a bare redirection.
    pub words: Vec<Word>,
    /// The wrappers that were taken off, outermost first, each with its own options.
    pub wrappers: Vec<Vec<Word>>,
    /// `None` when it cannot be known.
    pub cwd: Option<PathBuf>,
    /// What the script itself assigned for this step: earlier exports, prefixes and `env`.
    pub env: Vec<(OsString, Word)>,
    pub redirects: Vec<Redirect>,
    /// The earlier steps that write to its standard input. Each has feeders of its own.
    pub fed_by: Vec<usize>,
    /// Set when its program, or the program text that it reads, cannot be known. Holds the steps
    /// that feed that text.
    pub opaque: Option<Vec<usize>>,
}

impl Word {
    pub fn literal(text: impl Into<OsString>) -> Word {
        let text = text.into();
        Word {
            certain: text.len(),
            text,
            known: true,
            ..Word::default()
        }
    }

    pub fn unknown(fed_by: Vec<usize>) -> Word {
        Word {
            fed_by,
            ..Word::default()
        }
    }
}
