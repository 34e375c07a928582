//! Notes about things that end without our hearing of it, such as a socket or a name in `/tmp`.
//!
//! Each note gives the session a right, so one that is forgotten can only take a right away.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::Hash;

/// The fewest new notes between two sweeps.
const SWEEP_AFTER: usize = 1024;

/// Grows with what exists, and not with what has existed.
#[derive(Debug)]
pub struct SweptMap<K, V> {
    /// Each with whether the last sweep missed its subject.
    notes: HashMap<K, (V, bool)>,
    until_sweep: usize,
}

impl<K, V> Default for SweptMap<K, V> {
    fn default() -> Self {
        SweptMap {
            notes: HashMap::new(),
            until_sweep: SWEEP_AFTER,
        }
    }
}

impl<K: Hash + Eq, V> SweptMap<K, V> {
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.notes.get(key).map(|(value, _)| value)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.notes.values().map(|(value, _)| value)
    }

    /// Now and then this calls `survey` for a way to tell what still exists, and sweeps.
    ///
    /// A note goes when two sweeps in a row miss its subject. One is not enough: a `bind` is noted
    /// before the kernel runs it, and the kernel's lists can skip an entry while they change.
    pub fn insert<E: Fn(&K, &V) -> bool>(&mut self, key: K, value: V, survey: impl FnOnce() -> E) {
        if self.until_sweep == 0 {
            let (exists, mut found) = (survey(), 0);
            self.notes.retain(|key, (value, missed)| {
                let was_missed = std::mem::replace(missed, !exists(key, value));
                found += usize::from(!*missed);
                !(was_missed && *missed)
            });
            // So that the time spent sweeping grows no faster than the notes made.
            self.until_sweep = SWEEP_AFTER.max(found);
        }
        self.until_sweep -= 1;
        self.notes.insert(key, (value, false));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_exists_or_is_new_is_kept_and_the_rest_does_not_pile_up() {
        let mut notes = SweptMap::default();
        let exists = |key: &usize, (): &()| key.is_multiple_of(1000);
        for key in 0..50_000 {
            notes.insert(key, (), || exists);
            assert!(notes.get(&key.saturating_sub(SWEEP_AFTER)).is_some());
            assert!(notes.notes.len() <= 2 * SWEEP_AFTER + 50);
        }
        assert!((0..50).all(|key| notes.get(&(key * 1000)).is_some()));
    }
}
