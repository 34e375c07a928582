//! Why a text is no rule.

/// In bytes.
pub(crate) const LONGEST_RULE: usize = 4096;

/// The caller says which text, and where it stands.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RuleError {
    #[error("the rule is empty; write a command such as `git tag`, or `path:docs/**`")]
    Empty,
    #[error(
        "a rule cannot start with `{0}`: configuration adds rules and makes no exceptions to them"
    )]
    Exception(&'static str),
    #[error("the rule is longer than {LONGEST_RULE} bytes")]
    TooLong,
    #[error("the rule holds a line break or an invisible character; type it again on one line")]
    Invisible,
    #[error("`{0}:` is no kind of rule; write `cmd:`, `path:` or no prefix")]
    Prefix(String),
    #[error("a quote or a bracket is not closed")]
    Unclosed,
    #[error(
        "a rule names one command, so `{0}` cannot be part of it; write a rule for each command"
    )]
    Operator(String),
    #[error("a command rule starts with a program's name; leave out variables such as `X=1`")]
    Program,
    #[error(
        "`{0}(...)` is not understood; Bash, Read, Edit, Write and WebFetch take an argument, and other tools are named bare"
    )]
    ToolArgument(String),
    #[error("WebFetch takes a host, as in `WebFetch(domain:example.com)`")]
    Domain,
    #[error(
        "a path starts with `/`, `~/` or a name in the project; variables and `~user` are not expanded"
    )]
    PathStart,
    #[error("a path rule cannot hold `..`; start it with `/` or `~/`")]
    Parent,
    #[error("a path rule has no `{{a,b}}`; write a rule for each")]
    Braces,
}
