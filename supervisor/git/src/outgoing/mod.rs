//! What a push sends. It is always read from a request to `git-receive-pack`: the one that the
//! session's git has written, or beforehand the one that a [`rehearse`]d push writes.

mod contents;
mod objects;
mod offer;
mod rehearsal;
mod request;
mod scratch_git;
mod words;

use std::collections::BTreeSet;

pub use contents::inspect;
pub use offer::refusing_thin_packs;
pub use rehearsal::rehearse;
pub use request::Request;
pub use scratch_git::Tools;

use crate::is_zero;

#[derive(Debug, Default)]
pub struct Outgoing {
    updates: Vec<Update>,
    /// From `--push-option`. A forge may act on them, by merging for one.
    options: Vec<String>,
    /// The new tips of branches, then the pack's other commits.
    commits: Vec<Named>,
    /// The objects that add a secret.
    secrets: Vec<Named>,
}

#[derive(Clone, Debug, PartialEq)]
struct Update {
    name: String,
    /// The server refuses the update unless the ref has this value.
    old: String,
    new: String,
    /// Whether the ref may lose what it holds.
    is_forced: bool,
}

/// An object, with a commit's subject or a file's path.
#[derive(Debug)]
struct Named {
    id: String,
    name: String,
}

impl Outgoing {
    pub fn destroys(&self) -> bool {
        self.updates.iter().any(Update::destroys)
    }

    pub fn holds_secret(&self) -> bool {
        !self.secrets.is_empty()
    }

    /// A yes to one push covers another whose facts are all among its own.
    pub fn facts(&self) -> BTreeSet<String> {
        let mut facts = BTreeSet::new();
        for update in &self.updates {
            let Update { name, new, .. } = update;
            facts.insert(format!("set {name} {new}"));
            facts.extend(update.is_forced.then(|| format!("force {name}")));
        }
        facts.extend(self.options.iter().map(|it| format!("option {it}")));
        facts.extend(self.commits.iter().map(|it| format!("commit {}", it.id)));
        facts.extend(self.secrets.iter().map(|it| format!("secret {}", it.id)));
        facts
    }
}

impl Update {
    fn deletes(&self) -> bool {
        is_zero(&self.new)
    }

    fn destroys(&self) -> bool {
        self.is_forced || self.deletes()
    }

    fn is_tag(&self) -> bool {
        self.name.starts_with("refs/tags/")
    }
}

fn invalid(why: &str) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidData, why)
}
