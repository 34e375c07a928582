//! The floor guards the owner's things, not scratch.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use zapbox_base::{BuildOutputNames, Environment, paths};
use zapbox_git as git;
use zapbox_sandbox::Process;
use zapbox_sandbox::files::{Actor, Ancestor, Areas};

/// The kernel stamps files from a clock that may be this far behind the one that dates processes.
const TICK: Duration = Duration::from_millis(10);

/// How many files one command may have us look at. Beyond that, it asks.
pub const MOST_ENTRIES: usize = 200_000;

/// What one session needs to know to tell scratch from the owner's things.
pub struct Scratch {
    /// The session's temp folder, resolved.
    pub temp: PathBuf,
    /// zapbox's state folder, which the session cannot reach.
    pub state: PathBuf,
    /// Resolved.
    pub project: PathBuf,
    pub build_output: BuildOutputNames,
    /// A file born at or after this time is the session's.
    pub session_start: SystemTime,
    /// The agent's parent.
    pub monitor: u32,
    /// The first process to exec, once the exec gate has seen it. The monitor's other children are orphans.
    pub root: OnceLock<u32>,
    /// The profile name of a known agent.
    pub agent: Option<String>,
    /// Whether its hook reports each of its commands and tool calls.
    pub hooked: bool,
    /// What the broker lets the session change in `/tmp`.
    pub areas: Option<Arc<Areas>>,
    /// The owner's environment, which the session does not see.
    pub env: Environment,
}

impl Scratch {
    /// Whether a process descends from the monitor. Where nothing adopts orphans, one does not.
    pub(crate) fn is_inside(&self, process: Process) -> bool {
        process.lineage().any(|above| above.pid == self.monitor)
    }

    /// Whether all of these resolved trees are scratch. `script_start` is `None` for a typed command.
    pub(super) fn holds(
        &self,
        trees: &[PathBuf],
        script_start: impl FnOnce() -> Option<SystemTime>,
    ) -> bool {
        if trees.iter().any(|tree| paths::depends_on_caller(tree)) {
            return false;
        }
        let mut trees: Vec<&Path> = trees.iter().map(PathBuf::as_path).collect();
        trees.retain(|tree| !tree.starts_with(&self.temp));
        if trees.is_empty() {
            return true;
        }
        let Some(started) = script_start() else {
            return false;
        };
        let since = self.session_start.max(started - TICK);
        trees.retain(|tree| !paths::is_absent(tree));
        are_born_since(self.without_untracked_output(trees), since)
    }

    /// The script or the program to which `actor` belongs, if that has made this folder itself.
    pub(crate) fn maker_of(&self, folder: &Path, actor: &Actor) -> Option<Ancestor> {
        let lineage = self.lineage_of(actor.lineage().to_vec());
        let script = lineage.script("".as_ref())?;
        let since = self.session_start.max(script.process.started - TICK);
        let status = fs::symlink_metadata(folder).ok()?;
        is_born_since(folder, &status, since).then(|| script.clone())
    }

    fn without_untracked_output<'a>(&self, trees: Vec<&'a Path>) -> Vec<&'a Path> {
        // Grouped, so that each index is read once however many operands there are.
        let mut by_work_tree: BTreeMap<&Path, Vec<&Path>> = BTreeMap::new();
        let mut rest = Vec::new();
        for tree in trees {
            match self.folder_of_output(tree).map(git::work_tree_around) {
                Some(Some(top)) => by_work_tree.entry(top).or_default().push(tree),
                Some(None) => {} // Outside any repository, nothing is tracked.
                None => rest.push(tree),
            }
        }
        for (top, trees) in by_work_tree {
            rest.extend(git::tracked(top, &trees).unwrap_or(trees));
        }
        rest
    }

    /// The folder of the project that holds the build output which `tree` is part of.
    fn folder_of_output<'a>(&self, tree: &'a Path) -> Option<&'a Path> {
        let is_output = |path: &&Path| self.build_output.matches(path);
        let inside = tree.ancestors().take_while(|path| *path != self.project);
        let folder = inside.filter(is_output).last()?.parent()?;
        // A branch or a submodule called `build` has a folder of that name in `.git`.
        let steps = folder.strip_prefix(&self.project).ok()?;
        let is_gits = steps.iter().any(|name| name == ".git");
        (!is_gits).then_some(folder)
    }
}

pub fn is_born_since(path: &Path, status: &fs::Metadata, since: SystemTime) -> bool {
    zapbox_sandbox::born(path, status).is_some_and(|born| born >= since)
}

/// Looks at every entry, because an old file keeps its birth time when it moves to a new folder.
fn are_born_since(trees: Vec<&Path>, since: SystemTime) -> bool {
    let mut ahead: Vec<PathBuf> = trees.into_iter().map(Path::to_owned).collect();
    let mut allowance = MOST_ENTRIES;
    while let Some(path) = ahead.pop() {
        match fs::symlink_metadata(&path) {
            Ok(metadata) if !is_born_since(&path, &metadata, since) => return false,
            Ok(metadata) if metadata.is_dir() => {
                let Ok(entries) = fs::read_dir(&path) else {
                    return false;
                };
                for entry in entries {
                    let (Ok(entry), 1..) = (entry, allowance) else {
                        return false;
                    };
                    allowance -= 1;
                    ahead.push(entry.path());
                }
            }
            Ok(_) => {}
            // A parallel job may remove a file while we look.
            Err(_) if paths::is_absent(&path) => {}
            Err(_) => return false,
        }
    }
    true
}
