//! The programs that are shells.

use crate::arguments::is_among;

/// Their grammar is bash's, or so near that a line which is read as bash is read rightly.
pub(crate) const LIKE_BASH: &str = "sh ash bash dash hush ksh mksh pdksh posh rbash yash zsh";

const OTHERS: &str = "csh fish tcsh";

/// Whether a program's file has the name of a shell.
pub fn is_shell(name: &str) -> bool {
    let name = without_version(name);
    is_among(name, LIKE_BASH) || is_among(name, OTHERS)
}

/// `python3.12` is python, and `ksh93` is ksh.
pub(crate) fn without_version(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}
