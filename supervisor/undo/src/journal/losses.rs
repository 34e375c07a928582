//! The older files that each command has destroyed, by whatever means.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::keep::Reading;
use crate::disk::{Shape, Stamp};
use crate::record::State;

/// How much of a file's start is remembered, to recognise it by.
pub const SAMPLE: usize = 1024;
/// Enough for the files that a command may destroy unasked, their folders, and some empty ones.
const MOST_LISTED: usize = 1000;

pub struct Loss {
    pub before: State,
    sample: Box<[u8]>,
    /// What the command left in its place.
    pub left: Stamp,
}

#[derive(Default)]
pub struct Losses(HashMap<u32, BTreeMap<PathBuf, Loss>>);

impl Losses {
    pub fn of(&self, command: u32) -> impl Iterator<Item = (&PathBuf, &Loss)> {
        self.0.get(&command).into_iter().flatten()
    }

    /// Parents first.
    pub fn take(&mut self, command: u32) -> BTreeMap<PathBuf, Loss> {
        self.0.remove(&command).unwrap_or_default()
    }

    /// Returns whether the change is a loss. A name that is filled again with what it held, as
    /// `tar` does it, is none.
    pub fn note(
        &mut self,
        command: u32,
        path: &Path,
        (before, sample): (State, Box<[u8]>),
        now: &Reading,
    ) -> bool {
        let (listed, left) = (self.0.entry(command).or_default(), now.state.stamp);
        let earlier = listed.remove(path).map(|it| (it.before, it.sample));
        let (before, sample) = earlier.unwrap_or((before, sample));
        let loss = Loss {
            before,
            sample,
            left,
        };
        let is_loss = loss.is_destroyed_by(now) && (loss.is_file() || listed.len() < MOST_LISTED);
        if is_loss {
            listed.insert(path.to_owned(), loss);
        } else if listed.is_empty() {
            self.0.remove(&command);
        }
        is_loss
    }
}

impl Loss {
    pub fn is_file(&self) -> bool {
        self.before.stamp.shape() != Shape::Folder
    }

    /// A formatter or a search and replace leaves most words, and a tool that makes a binary file
    /// again leaves its signature.
    fn is_destroyed_by(&self, new: &Reading) -> bool {
        let (old, now) = (&self.before.stamp, &new.state.stamp);
        if old.shape() != now.shape() {
            return !old.is_absent();
        }
        if old.shape() != Shape::File || old.size == 0 {
            return false;
        }
        let is_text = |bytes: &[u8]| !bytes.iter().take(SAMPLE).any(|byte| *byte == 0);
        if now.size <= old.size / 10 || !is_text(&self.sample) {
            let is_blank = new.start.iter().all(|byte| *byte == 0);
            let was_blank = self.sample.iter().all(|byte| *byte == 0);
            return now.size <= old.size / 10
                || self.sample.get(..4) != new.start.get(..4)
                || (is_blank && !was_blank);
        }
        let is_gap = |byte: &u8| byte.is_ascii() && !byte.is_ascii_alphanumeric();
        let words = self.sample.split(is_gap);
        let (mut all, mut found) = (0, 0);
        for word in words.filter(|word| !word.is_empty()).take(40) {
            all += word.len();
            found += word.len() * usize::from(memchr::memmem::find(&new.start, word).is_some());
        }
        found * 4 < all || !is_text(&new.start)
    }
}
