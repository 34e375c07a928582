//! Takes back what a session did to a repository, by refs, stashes and index entries.

mod edits;
mod files;
mod index;
mod index_format;
mod kind;
mod plumbing;
mod ref_edits;
mod ref_values;
mod reflog;
mod refs;
mod reftable;
mod staged;
mod state;
mod summary;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use zapbox_base::Context;

use files::Files;
use plumbing::Plumbing;
pub use staged::staged;
pub use summary::count;

/// A whole file's bytes; `None` when it is absent.
pub type Content = Option<Vec<u8>>;

/// What a session did to the files of a git folder, by their paths below the common one, such as
/// `worktrees/w/HEAD`. Each has (before, after) pairs, oldest first. Consecutive changes are already
/// joined, so a second pair means that someone else changed the file in between.
pub type Changes = BTreeMap<PathBuf, Vec<(Content, Content)>>;

/// How to take a session's changes back. All of its text is raw: escape it before showing it.
#[derive(Debug, Default)]
pub struct Reversal {
    /// What these files must hold now.
    pub writes: BTreeMap<PathBuf, Content>,
    /// What the writes do, in git's terms.
    pub summary: Vec<String>,
    /// What the session did, including what cannot be taken back.
    pub changes: Vec<String>,
    /// What stays because someone else has built on it or changed it since: (what, why).
    pub left: Vec<(String, String)>,
    /// Whether something that stays, such as a remote-tracking ref, may name the session's
    /// objects. They must then be kept even if nobody else has used the repository.
    pub needs_objects: bool,
}

/// Whether [`plan`] is responsible for the file at this path, relative to the common git folder.
pub fn covers(path: &Path) -> bool {
    kind::of(path).is_some()
}

/// Reads the repository, and changes nothing in it. Only files that differ from the disk are written.
///
/// Nothing comes back that names a missing object. If objects that the session deleted are yet to
/// be put back, add `objects` to `changes`, with no edits, to turn that check off.
pub fn plan(
    context: &Context,
    git_folder: &Path,
    changes: &Changes,
    force: bool,
) -> io::Result<Reversal> {
    let files = Files::open(git_folder, changes)?;
    let objects_return = changes.contains_key(Path::new("objects"));
    let git = Plumbing::new(context, git_folder, &files, objects_return)?;
    let mut reversal = Reversal::default();
    // Each step depends on where the ones before it leave the refs.
    let refs = match files.now("reftable/tables.list")? {
        Some(_) => reftable::revert(&files, &git, &mut reversal)?,
        None => refs::revert(&files, &git, force, &mut reversal)?,
    };
    summary::describe_refs(&git, &refs, &mut reversal);
    index::revert(&files, &git, &refs, &mut reversal)?;
    state::revert(&files, &refs, &mut reversal)?;

    reversal.needs_objects |= !reversal.left.is_empty();
    for (path, content) in std::mem::take(&mut reversal.writes) {
        if files.now(&path)? != content {
            reversal.write(path, content);
        }
    }
    Ok(reversal)
}

impl Reversal {
    fn write(&mut self, path: impl Into<PathBuf>, content: Content) {
        self.writes.insert(path.into(), content);
    }

    fn leave(&mut self, what: impl Into<String>, why: &str) {
        self.left.push((what.into(), why.to_owned()));
    }
}

const CHANGED_SINCE: &str = "someone else has changed it since";
const PRUNED: &str = "git has since pruned what it held";
