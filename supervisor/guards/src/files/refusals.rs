//! The changes outside the boundary that a session tried to make.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use zapbox_base::Shown;
use zapbox_gate::lock;
use zapbox_sandbox::files::Actor;

use super::FileGuard;

/// Further paths are counted under the root folder.
const MOST_PATHS: usize = 1000;

#[derive(Default)]
pub struct Refusals {
    counts: BTreeMap<(PathBuf, &'static str), u32>,
    last_told: Option<u32>,
}

pub struct Refusal {
    pub path: PathBuf,
    /// A verb, such as `write`.
    pub what: &'static str,
    pub count: u32,
    /// Programs try this in passing and do without it, or it would have failed outside zapbox too.
    pub is_routine: bool,
    /// What `--allow-write` would have to name. `None` if no flag opens it.
    pub opened_by: Option<PathBuf>,
}

impl Refusals {
    /// Returns the path and the verb under which it is counted.
    pub fn note(&mut self, path: &Path, what: &'static str) -> (PathBuf, &'static str) {
        let key = (path.to_owned(), what);
        let key = if self.counts.len() < MOST_PATHS || self.counts.contains_key(&key) {
            key
        } else {
            ("/".into(), "change more below")
        };
        let count = self.counts.entry(key.clone()).or_default();
        *count = count.saturating_add(1);
        key
    }
}

impl Refusal {
    /// What was refused, and what the owner can do.
    pub fn line(&self) -> String {
        let flag = |root: &PathBuf| format!("--allow-write {}", Shown::command(&[root.into()]));
        let remedy = match &self.opened_by {
            Some(root) if root.exists() => format!("{} would allow it", flag(root)),
            Some(root) => format!("once it exists, {} would allow it", flag(root)),
            None => "no flag allows it".to_owned(),
        };
        let (what, path) = (self.what, Shown::text(self.path.as_os_str()));
        format!("refused to {what} {path}, outside the boundary; {remedy}")
    }
}

impl FileGuard {
    pub fn refusals(&self) -> Vec<Refusal> {
        let describe = |((path, what), count): (&(PathBuf, &'static str), &u32)| {
            self.describe(path, what, *count)
        };
        lock(&self.refusals).counts.iter().map(describe).collect()
    }

    /// The program sees only "Permission denied", and may go on without a word. So its first refusal
    /// that matters is explained on its standard error, unless that is the agent's own screen.
    pub(super) fn explain(&self, actor: &Actor, path: &Path, what: &'static str) {
        if lock(&self.refusals).last_told == Some(actor.thread()) {
            return;
        }
        let refusal = self.describe(path, what, 1);
        if !refusal.is_routine && !self.scratch.lineage(actor.thread()).is_the_agent() {
            lock(&self.refusals).last_told = Some(actor.thread());
            actor.tell(&format!("zapbox: {}", refusal.line()));
        }
    }

    fn describe(&self, path: &Path, what: &'static str, count: u32) -> Refusal {
        let places = self.gate.policy().places();
        let closed = || places.secrets.iter().chain(&places.own);
        let bytes = path.as_os_str().as_bytes();
        let is_quiet = (self.quiet.iter()).any(|it| bytes.starts_with(it.as_os_str().as_bytes()));
        let mut above = path.ancestors();
        let existing = above
            .find(|it| it.symlink_metadata().is_ok())
            .unwrap_or(path);
        let is_owners = access(existing, AccessFlags::W_OK).is_ok()
            || what == "chmod"
            || existing.starts_with(&places.home);
        let can_open = |root: &&Path| {
            !closed().any(|closed| closed.starts_with(root) || root.starts_with(closed))
        };
        // In home itself, only the one entry can be opened, once it exists.
        let entry = path.ancestors().find(|it| it.parent() == Some(existing));
        let opened_by = (Some(existing).filter(can_open).or(entry.filter(can_open)))
            .filter(|_| !closed().any(|closed| path.starts_with(closed)));
        Refusal {
            path: path.to_owned(),
            what,
            count,
            is_routine: !is_owners || is_quiet || path.iter().any(|name| name == "__pycache__"),
            opened_by: opened_by.map(Path::to_owned),
        }
    }
}
