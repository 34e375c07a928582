//! A list that the owner can add to while a session runs.

use std::sync::Arc;

/// Clones share it, and reading it takes no lock.
#[derive(Clone, Debug)]
pub struct GrowingList<T>(Arc<boxcar::Vec<T>>);

impl<T: Clone> GrowingList<T> {
    pub fn push(&self, item: T) {
        self.0.push(item);
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|(_, item)| item)
    }

    pub fn to_vec(&self) -> Vec<T> {
        self.iter().cloned().collect()
    }
}

impl<T> Default for GrowingList<T> {
    fn default() -> GrowingList<T> {
        GrowingList(Arc::default())
    }
}

impl<T> FromIterator<T> for GrowingList<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> GrowingList<T> {
        GrowingList(Arc::new(items.into_iter().collect()))
    }
}
