//! A script's syntax, cut down to what decides which programs run.

use std::sync::Arc;

/// A word as it was written.
pub type Parts = Vec<Part>;

#[derive(Debug)]
pub enum Part {
    /// Outside quotes, where braces, tildes and wildcards mean something.
    Bare(String),
    Quoted(String),
    /// Between double quotes.
    Double(Parts),
    /// `$name`, or `${name` and then `modifier`, such as `:-default`.
    Variable {
        name: String,
        modifier: Parts,
    },
    /// `$(..)` or backticks.
    Output(Box<Node>),
    /// `<(..)`, or `>(..)`, which reads what the command writes.
    Process {
        body: Box<Node>,
        reads: bool,
    },
    Arithmetic(Parts),
    /// The body of a heredoc.
    Document(Parts),
}

#[derive(Debug)]
pub enum Node {
    Simple {
        assignments: Vec<Parts>,
        words: Vec<Parts>,
        redirections: Vec<Redirection>,
    },
    Sequence(Vec<Node>),

    Pipeline(Vec<Node>),
    /// Also a command in the background.
    Subshell(Box<Node>),
    Redirected(Box<Node>, Vec<Redirection>),
    /// At most one runs: the arms of an `if` or a `case`, or what follows `&&` or `||`.
    Branches(Vec<Node>),
    Loop(Box<Node>),
    For {
        name: String,
        /// `None` when the values cannot be listed.
        words: Option<Vec<Parts>>,
        body: Box<Node>,
    },
    Function(String, Arc<Node>),
    /// Words that are expanded and not run, as in `[[ ]]`.
    Words(Vec<Parts>),
    /// Text that bash parses only when it gets there, and that is not valid.
    Invalid,
}

#[derive(Debug)]
pub struct Redirection {
    pub opens: Opens,
    /// Whether it replaces standard input.
    pub is_input: bool,
    pub target: Parts,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Opens {
    Read,
    Write,
    Both,
    /// `>&`, which names a descriptor or else a file to write.
    Copy,
    /// A heredoc or a here-string.
    Text,
}
