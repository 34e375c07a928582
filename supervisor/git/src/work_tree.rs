//! What git would do, learnt from its files.
//!
//! git itself is never run, since it starts programs that a repository's configuration names.
//! Throughout, `None` means that we cannot be certain.

mod config;
mod history;
mod ignore;
mod index;
mod push;
mod refs;
mod repository;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use zapbox_base::paths;
use zapbox_policy::Repository;

pub(crate) use config::Config;
pub(crate) use history::History;
pub(super) use ignore::is_ignored;
pub(crate) use index::gitlinks;
pub(super) use push::{changed_by_push, is_set_to_force};
pub(crate) use refs::{Ref, Target, read_refs, refs_in};
pub(crate) use repository::{GitFolder, common_folder_of, work_trees_of};

/// About two million files.
pub(crate) const LARGEST_INDEX: u64 = 256 << 20;

/// The trees that hold the history which a commit would change.
pub(super) fn changed_by_commit(repository: &Repository) -> Option<Vec<PathBuf>> {
    match GitFolder::find(repository)? {
        Some(found) => Some(found.trees()),
        // git will fail. Test suites check that, in their temp folder.
        None => Some(vec![paths::resolve(&repository.folder)]),
    }
}

/// The trees that hold the uncommitted work which a reset or a clean would throw away.
pub(super) fn changed_by_discard(
    repository: &Repository,
    work_tree: Option<&Path>,
) -> Option<Vec<PathBuf>> {
    let folder = repository::resolve(&repository.folder)?;
    let Some(found) = GitFolder::find(repository)? else {
        return Some(vec![folder]);
    };
    let config = Config::read(&[found.common.join("config")])?;
    let configured = config
        .values("core.worktree")
        .last()
        .map(|path| found.own.join(path));
    let top = match work_tree.or(configured.as_deref()) {
        Some(path) => repository::resolve(path)?,
        None if repository.git_dir.is_some() => folder,
        None => work_tree_around(&folder)?.to_owned(),
    };
    // Agents add a worktree without a checkout, then fill it with `reset --hard`.
    let is_unfilled =
        paths::entries(&top) == [".git"] && paths::is_absent(&found.own.join("index"));
    Some(if is_unfilled {
        Vec::new()
    } else {
        vec![top, found.own]
    })
}

pub(super) struct Route {
    /// What is checked out, in words.
    pub head: String,
    pub remote: String,
    pub url: Option<String>,
}

/// The branch that is checked out, and the remote that a push from it names or defaults to, as
/// the repository's own files have them.
pub(super) fn route(repository: &Repository, remote: Option<&OsStr>) -> Option<Route> {
    let found = GitFolder::find(repository)??;
    let head = String::from_utf8(paths::read(&found.own.join("HEAD"), 4096)?).ok()?;
    let branch = head.trim().strip_prefix("ref: refs/heads/");
    let config = Config::read(&[found.common.join("config")]).unwrap_or_default();
    let setting = |key: String| config.values(&key).last().map(str::to_owned);
    let remote = remote
        .map(|remote| remote.to_string_lossy().into_owned())
        .or_else(|| setting(format!("branch.{}.pushremote", branch?)))
        .or_else(|| setting("remote.pushdefault".into()))
        .or_else(|| setting(format!("branch.{}.remote", branch?)))
        .unwrap_or_else(|| "origin".into());
    let url = setting(format!("remote.{remote}.pushurl"))
        .or_else(|| setting(format!("remote.{remote}.url")));
    Some(Route {
        head: branch.map_or("a detached HEAD".into(), |branch| {
            format!("branch {branch}")
        }),
        remote: without_login(&remote),
        url: url.as_deref().map(without_login),
    })
}

/// A URL in the configuration can hold a token, and these words go to a chat.
fn without_login(url: &str) -> String {
    let parts = url.split_once("://").and_then(|(scheme, rest)| {
        Some((
            scheme,
            rest.split('/')
                .next()?
                .rfind('@')
                .map(|at| &rest[at + 1..])?,
        ))
    });
    parts.map_or(url.to_owned(), |(scheme, rest)| {
        format!("{scheme}://{rest}")
    })
}

/// The top of the nearest work tree at or above `folder`.
pub(crate) fn work_tree_around(folder: &Path) -> Option<&Path> {
    folder
        .ancestors()
        .find(|top| !paths::is_absent(&top.join(".git")))
}

/// Those of `trees` that hold a tracked file, or lie in a submodule, of the work tree at `top`.
pub(super) fn tracked<'a>(top: &Path, trees: &[&'a Path]) -> Option<Vec<&'a Path>> {
    let found = GitFolder::open(&top.join(".git"), None)?;
    let config = Config::read(&[found.common.join("config")])?;
    let hash_length = match config.values("extensions.objectformat").last() {
        None | Some("sha1") => 20,
        Some("sha256") => 32,
        Some(_) => return None,
    };
    let relative: Vec<&Path> = trees
        .iter()
        .map(|tree| tree.strip_prefix(top).ok())
        .collect::<Option<_>>()?;
    let bytes = paths::read(&found.own.join("index"), LARGEST_INDEX)?;
    let tracked = index::tracked(&bytes, hash_length, &relative)?;
    let pairs = trees.iter().zip(&relative);
    Some(
        pairs
            .filter(|(_, path)| tracked.contains(*path))
            .map(|(tree, _)| *tree)
            .collect(),
    )
}
