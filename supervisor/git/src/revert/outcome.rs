//! Where a reversal leaves the refs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::ref_values::{Refs, Value, set};

#[derive(Default)]
pub struct RefOutcome {
    /// The session's joined edits of each ref.
    pub edits: BTreeMap<PathBuf, Vec<(Value, Value)>>,
    pub now: Refs,
    /// The refs after the reversal.
    pub wanted: Refs,
    /// The refs that do not go all the way back.
    pub left: BTreeSet<PathBuf>,
    /// The refs that go back over someone else's change.
    pub forced: BTreeSet<PathBuf>,
}

impl RefOutcome {
    /// The refs as they would be with all of the session's edits taken back.
    pub fn original(&self) -> Refs {
        let mut refs = self.now.clone();
        self.edits
            .iter()
            .for_each(|(name, edits)| set(&mut refs, name, edits[0].0.clone()));
        refs
    }
}
