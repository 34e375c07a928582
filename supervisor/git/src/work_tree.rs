//! What a commit or a reset would change in a work tree, and what it tracks.

use std::path::{Path, PathBuf};

use zapbox_base::paths;

use crate::command_line::Repository;
use crate::config::Config;
use crate::folder::{GitFolder, resolve, work_tree_around};
use crate::index::{self, LARGEST_INDEX};

/// The trees that hold the history which a commit would change.
pub fn changed_by_commit(repository: &Repository) -> Option<Vec<PathBuf>> {
    match GitFolder::find(repository)? {
        Some(found) => Some(found.trees()),
        // git will fail. Test suites check that, in their temp folder.
        None => Some(vec![paths::resolve(&repository.folder)]),
    }
}

/// The trees that hold the uncommitted work which a reset or a clean would throw away.
pub fn changed_by_discard(
    repository: &Repository,
    work_tree: Option<&Path>,
) -> Option<Vec<PathBuf>> {
    let folder = resolve(&repository.folder)?;
    let Some(found) = GitFolder::find(repository)? else {
        return Some(vec![folder]);
    };
    let config = Config::read(&[found.common.join("config")])?;
    let configured = config.values("core.worktree").last();
    let configured = configured.map(|path| found.own.join(path));
    let top = match work_tree.or(configured.as_deref()) {
        Some(path) => resolve(path)?,
        None if repository.git_dir.is_some() => folder,
        None => work_tree_around(&folder)?.to_owned(),
    };
    // Agents add a worktree without a checkout, then fill it with `reset --hard`.
    let is_unfilled =
        paths::entries(&top) == [".git"] && paths::is_absent(&found.own.join("index"));
    Some(match is_unfilled {
        true => Vec::new(),
        false => vec![top, found.own],
    })
}

/// Those of `trees` that hold a tracked file, or lie in a submodule, of the work tree at `top`.
pub fn tracked<'a>(top: &Path, trees: &[&'a Path]) -> Option<Vec<&'a Path>> {
    let found = GitFolder::open(&top.join(".git"), None)?;
    let config = Config::read(&[found.common.join("config")])?;
    let hash_length = match config.values("extensions.objectformat").last() {
        None | Some("sha1") => 20,
        Some("sha256") => 32,
        Some(_) => return None,
    };
    let relative = trees.iter().map(|tree| tree.strip_prefix(top).ok());
    let relative: Vec<&Path> = relative.collect::<Option<_>>()?;
    let bytes = paths::read(&found.own.join("index"), LARGEST_INDEX)?;
    let tracked = index::tracked(&bytes, hash_length, &relative)?;
    let pairs = (trees.iter().zip(relative)).filter(|(_, path)| tracked.contains(path));
    Some(pairs.map(|(tree, _)| *tree).collect())
}
