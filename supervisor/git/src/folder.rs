//! Finds a repository's git folder as git does (gitrepository-layout(5)).

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use zapbox_base::paths;

use crate::Config;
use crate::command_line::Repository;
use crate::refs::is_id;

/// For files that hold one path or one reference.
const LONGEST_LINE: u64 = 8192;

/// A git folder that git would accept. Every path is resolved.
pub struct GitFolder {
    /// Holds HEAD and the index.
    pub own: PathBuf,
    /// Holds the objects and the configuration. A linked worktree shares its repository's.
    pub common: PathBuf,
    /// Holds the branches. git looks for them here even when `GIT_COMMON_DIR` says otherwise.
    refs: PathBuf,
}

impl GitFolder {
    /// `Some(None)` if there is certainly no repository.
    pub fn find(repository: &Repository) -> Option<Option<GitFolder>> {
        let common = repository.common_dir.as_deref();
        if let Some(git_dir) = &repository.git_dir {
            return GitFolder::open(git_dir, common).map(Some);
        }
        // git would pass over a folder that only looks like its own. Were we to judge that
        // differently, we would name the wrong repository, so the first candidate must be sound.
        for folder in resolve(&repository.folder)?.ancestors() {
            if !paths::is_absent(&folder.join(".git")) {
                return GitFolder::open(&folder.join(".git"), common).map(Some);
            }
            if !paths::is_absent(&folder.join("HEAD")) {
                return GitFolder::open(folder, common).map(Some);
            }
        }
        Some(None)
    }

    /// Opens a git folder, or the one that a `.git` file points to.
    pub fn open(path: &Path, common_dir: Option<&Path>) -> Option<GitFolder> {
        let mut own = resolve(path)?;
        if !own.is_dir() {
            let line = read_line(&own)?;
            let named = OsStr::from_bytes(line.strip_prefix(b"gitdir: ")?);
            own = resolve(&path.parent()?.join(named))?;
        }
        let shared = resolve(&own.join(OsStr::from_bytes(&read_line(&own.join("commondir"))?)))?;
        let common = resolve(common_dir.unwrap_or(&shared))?;
        let is_searchable = |name| common.join(name).join(".").is_dir();
        let is_sound = is_head(&read_line(&own.join("HEAD"))?)
            && is_searchable("objects")
            && is_searchable("refs");
        let refs = resolve(&shared.join("refs/heads"))?;
        is_sound.then_some(GitFolder { own, common, refs })
    }

    /// The trees that a change of history may write to.
    pub fn trees(self) -> Vec<PathBuf> {
        let mut trees = vec![self.own, self.refs];
        trees.retain(|tree| !tree.starts_with(&self.common));
        trees.push(self.common);
        trees
    }
}

/// The folder that holds a git folder's objects. It need not be sound yet.
pub fn common_folder_of(own: &Path) -> PathBuf {
    let named = read_line(&own.join("commondir")).filter(|line| !line.is_empty());
    // `git worktree add` writes HEAD and `commondir` in either order.
    let is_worktrees = (own.parent()).is_some_and(|it| it.ends_with(".git/worktrees"));
    let unnamed: &[u8] = if is_worktrees { b"../.." } else { b"" };
    paths::resolve(&own.join(OsStr::from_bytes(named.as_deref().unwrap_or(unnamed))))
}

/// The work trees that a git folder's own files name. It need not be sound yet.
pub fn work_trees_of(own: &Path) -> Vec<PathBuf> {
    let mut tops = Vec::from_iter(own.ends_with(".git").then(|| own.join("..")));
    let pointer = read_line(&own.join("gitdir")).filter(|line| !line.is_empty());
    tops.extend(pointer.map(|line| own.join(OsStr::from_bytes(&line)).with_file_name("")));
    let config = Config::read(&[own.join("config"), own.join("config.worktree")]);
    let config = config.unwrap_or_default();
    tops.extend(config.values("core.worktree").map(|path| own.join(path)));
    tops.iter().map(|top| paths::resolve(top)).collect()
}

/// The top of the nearest work tree at or above `folder`.
pub fn work_tree_around(folder: &Path) -> Option<&Path> {
    let is_top = |top: &&Path| !paths::is_absent(&top.join(".git"));
    folder.ancestors().find(is_top)
}

pub(crate) fn resolve(path: &Path) -> Option<PathBuf> {
    Some(paths::resolve(path)).filter(|real| !paths::depends_on_caller(real))
}

fn read_line(path: &Path) -> Option<Vec<u8>> {
    let mut line = paths::read(path, LONGEST_LINE)?;
    while line.pop_if(|last| matches!(last, b'\n' | b'\r')).is_some() {}
    Some(line).filter(|line| !line.contains(&0))
}

fn is_head(line: &[u8]) -> bool {
    line.starts_with(b"ref: refs/") || str::from_utf8(line).is_ok_and(is_id)
}
