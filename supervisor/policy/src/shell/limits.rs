//! What keeps reading quick, whatever the script.

use super::{Result, Unreadable};

pub const LONGEST: usize = 1 << 20;
pub const DEEPEST: usize = 32;

/// What a word or a step costs beyond its text.
pub const OVERHEAD: usize = 24;

/// The work that is left for one script, roughly in bytes handled.
///
/// Braces, variables, loops and functions all let a short text stand for a huge one.
pub struct Budget(usize);

impl Budget {
    pub fn full() -> Budget {
        Budget(32 * LONGEST)
    }

    pub fn spend(&mut self, work: usize) -> Result<()> {
        self.0 = self.0.checked_sub(work).ok_or(Unreadable::TooLong)?;
        Ok(())
    }
}

pub fn check_depth(depth: usize) -> Result<()> {
    if depth > DEEPEST {
        return Err(Unreadable::TooDeep);
    }
    Ok(())
}
