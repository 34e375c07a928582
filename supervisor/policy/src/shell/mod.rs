//! Reads a command line into the programs that it may run.
//!
//! `outline` lifts quotes, substitutions and heredocs out of the text, and
//! has rable parse what is left into a `tree`. `walk` then goes through that tree as bash would,
//! taking every branch, and writes down a [`Step`] for each program.

mod braces;
mod builtins;
mod call;
mod escapes;
mod expand;
mod find;
mod interpreters;
mod launch;
mod limits;
mod outline;
mod output;
mod state;
mod step;
#[cfg(test)]
mod tests;
mod tree;
mod unwrap;
mod value;
mod walk;
mod wrappers;

pub use step::Script;
pub(crate) use step::{Redirect, Step, Unreadable};
pub(crate) use value::{HOLE, Value};
pub use wrappers::is_wrapper;

type Result<T> = std::result::Result<T, Unreadable>;

/// Every program that the script may run, in the order in which it would start them.
pub(crate) fn read(script: &Script) -> Result<Vec<Step>> {
    if script.text.len() > limits::LONGEST {
        return Err(Unreadable::TooLong);
    }
    // One shell drops a NUL and the next stops at it.
    if script.text.contains(HOLE) {
        return Err(Unreadable::Syntax);
    }
    let mut walker = walk::Walker::new(script);
    let tree = outline::parse(&script.text, 0, &mut walker.budget)?;
    walker.node(&tree)?;
    Ok(walker.steps)
}
