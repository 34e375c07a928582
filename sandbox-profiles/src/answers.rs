//! What a project's sessions remember about reading: one line for each fact, in a file beside the
//! private home. Deleting a line forgets it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

/// Beyond this, what a session has written is remembered by that session alone.
const MOST_FACTS: usize = 10_000;

/// A value stands here as its keyed digest, unless it would be lost otherwise.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fact {
    /// The owner has opened this place.
    Read(PathBuf),
    /// The owner's answer on showing a value of this file to the project's own code.
    Reveal(PathBuf, String),
    Mask(PathBuf, String),
    /// A session wrote this value, so hiding it would protect nothing.
    Written(String),
    /// Where nothing can be masked: whether the owner has opened the project's `.env` files.
    Dotenv(bool),
    /// The owner's answer on lending a value to a host.
    Lend(String, String),
    Withhold(String, String),
    /// This was a hard link to a masked file.
    Linked(PathBuf),
    /// A value of a file that `git stash` has taken away.
    Stashed(PathBuf, Masked),
}

/// A value and what was shown for it. One that has no name stands with all of its line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Masked {
    pub name: String,
    pub shown: Vec<u8>,
    pub real: Vec<u8>,
}

#[derive(Debug)]
pub struct Answers {
    /// Kept open, since the broker's threads can open nothing here.
    file: File,
    facts: Mutex<BTreeSet<Fact>>,
}

impl Answers {
    pub fn open(path: &Path) -> io::Result<Answers> {
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .mode(0o600)
            .open(path)?;
        let text = io::read_to_string(&file)?;
        let facts = text
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok());
        let facts = Mutex::new(facts.collect());
        Ok(Answers { file, facts })
    }

    pub fn has(&self, fact: &Fact) -> bool {
        self.facts().contains(fact)
    }

    /// For this session.
    pub fn note(&self, fact: Fact) {
        self.facts().insert(fact);
    }

    /// For later sessions too. If that fails, they only ask again or mask more.
    pub fn save(&self, fact: Fact) {
        let mut facts = self.facts();
        let fits = facts.len() < MOST_FACTS || !matches!(fact, Fact::Written(_));
        if let Ok(line) = serde_json::to_string(&fact)
            && fits
            && !facts.contains(&fact)
        {
            let _ = (&self.file).write_all((line + "\n").as_bytes());
        }
        facts.insert(fact);
    }

    pub fn places(&self) -> Vec<PathBuf> {
        let place = |fact: &Fact| match fact {
            Fact::Read(place) => Some(place.clone()),
            _ => None,
        };
        self.facts().iter().filter_map(place).collect()
    }

    pub fn linked(&self) -> Vec<PathBuf> {
        let file = |fact: &Fact| match fact {
            Fact::Linked(file) => Some(file.clone()),
            _ => None,
        };
        self.facts().iter().filter_map(file).collect()
    }

    pub fn stashed_from(&self, file: &Path) -> Vec<Masked> {
        let value = |fact: &Fact| match fact {
            Fact::Stashed(from, value) if from == file => Some(value.clone()),
            _ => None,
        };
        self.facts().iter().filter_map(value).collect()
    }

    fn facts(&self) -> MutexGuard<'_, BTreeSet<Fact>> {
        self.facts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
