//! What a command line is read into. Nothing of the parser shows here.

use std::ffi::OsString;
use std::path::PathBuf;
use std::rc::Rc;

use super::Value;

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

/// A file that the shell opens for a step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Redirect {
    Read(Value),
    Write(Value),
}

/// One program that a script may run. Steps name each other by their place in the list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Step {
    /// Without wrappers such as `env` and `sudo`. Empty for a bare redirection.
    pub words: Vec<Value>,
    /// The wrappers that were taken off, outermost first, each with its own options.
    pub wrappers: Vec<Vec<Value>>,
    /// `None` when it cannot be known.
    pub cwd: Option<PathBuf>,
    /// What the script itself assigned for this step: earlier exports, prefixes and `env`.
    pub env: Vec<(String, Value)>,
    pub redirects: Vec<Redirect>,
    /// The earlier steps that write to its standard input. Each has feeders of its own.
    pub fed_by: Vec<usize>,
    /// What a pipe or a here-document gives it, as far as that is known.
    pub input: Option<Rc<Value>>,
    /// Set when its program, or the program text that it reads, cannot be known. Holds the steps
    /// that feed that text.
    pub opaque: Option<Vec<usize>>,
}
