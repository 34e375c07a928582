//! The changes outside the boundary that a session tried to make.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use zapbox_gate::lock;

use super::FileGuard;

/// Further paths are counted under the root folder.
const MOST_PATHS: usize = 1000;

#[derive(Default)]
pub struct Refusals(BTreeMap<(PathBuf, &'static str), u32>);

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
        let key = if self.0.len() < MOST_PATHS || self.0.contains_key(&key) {
            key
        } else {
            ("/".into(), "change more below")
        };
        let count = self.0.entry(key.clone()).or_default();
        *count = count.saturating_add(1);
        key
    }
}

impl FileGuard {
    pub fn refusals(&self) -> Vec<Refusal> {
        let places = self.gate.policy().places();
        let closed = || places.secrets.iter().chain(&places.own);
        let is_quiet = |path: &Path| {
            let mut starts = self.quiet.iter();
            starts.any(|start| {
                path.as_os_str()
                    .as_bytes()
                    .starts_with(start.as_os_str().as_bytes())
            })
        };
        let describe = |((path, what), count): (&(PathBuf, &'static str), &u32)| {
            let existing = path
                .ancestors()
                .find(|above| above.symlink_metadata().is_ok())
                .unwrap_or(path);
            let is_owners = access(existing, AccessFlags::W_OK).is_ok()
                || *what == "chmod"
                || existing.starts_with(&places.home);
            let can_open = |root: &&Path| {
                !closed().any(|closed| closed.starts_with(root) || root.starts_with(closed))
            };
            let opened_by = if closed().any(|closed| path.starts_with(closed)) {
                None
            } else {
                // In home itself, only the one entry can be opened, once it exists.
                let entry = path
                    .ancestors()
                    .find(|above| above.parent() == Some(existing));
                Some(existing).filter(can_open).or(entry.filter(can_open))
            };
            Refusal {
                path: path.clone(),
                what,
                count: *count,
                is_routine: !is_owners
                    || is_quiet(path)
                    || path.iter().any(|name| name == "__pycache__"),
                opened_by: opened_by.map(Path::to_owned),
            }
        };
        lock(&self.refusals).0.iter().map(describe).collect()
    }
}
