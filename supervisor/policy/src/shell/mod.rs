//! Reads a command line into the programs that it may run.

mod step;

pub use step::Script;
pub(crate) use step::{Redirect, Step, Unreadable, Word};

/// Reads one command of plain words. Anything else is unreadable.
pub(crate) fn read(script: &Script) -> Result<Vec<Step>, Unreadable> {
    let is_plain = |c: char| c.is_alphanumeric() || " -_./".contains(c);
    if !script.text.chars().all(is_plain) {
        return Err(Unreadable::Syntax);
    }
    Ok(vec![Step {
        words: script.text.split_whitespace().map(Word::literal).collect(),
        cwd: Some(script.cwd.clone()),
        ..Step::default()
    }])
}
