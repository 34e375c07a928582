//! The rule that takes back any value: a ref's, an index entry's or a whole file's.

use std::collections::{BTreeMap, BTreeSet};

/// The keys whose values differ, or that only one of the two has.
pub fn differing<'a, K: Ord, V: PartialEq>(
    one: &'a BTreeMap<K, V>,
    other: &'a BTreeMap<K, V>,
) -> BTreeSet<&'a K> {
    let keys = one.keys().chain(other.keys());
    keys.filter(|key| one.get(key) != other.get(key)).collect()
}

/// Joins (before, after) pairs that follow on from each other, and drops those that change nothing.
pub fn join<T: PartialEq>(edits: impl IntoIterator<Item = (T, T)>) -> Vec<(T, T)> {
    let mut joined: Vec<(T, T)> = Vec::new();
    for (before, after) in edits {
        let follows = joined.pop_if(|last| last.1 == before);
        let before = follows.map_or(before, |last| last.0);
        if before != after {
            joined.push((before, after));
        }
    }
    joined
}

/// Takes back the last of the joined edits, if the value is still as that edit left it. An earlier
/// one always stays, because someone else changed its result.
pub fn take_back<'a, T: PartialEq>(joined: &'a [(T, T)], now: &'a T) -> &'a T {
    match joined.last() {
        Some((before, after)) if after == now => before,
        _ => now,
    }
}
