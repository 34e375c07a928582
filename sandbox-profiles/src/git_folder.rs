//! The git folder of a worktree or submodule, which lies outside the project.
//!
//! A session can rewrite the project's `.git` to name any repository. So that
//! file is believed only if the folder it names points back at the project.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{files, git_config};

pub enum GitFolder {
    /// The folder that git writes for this project.
    PointsBack(PathBuf),
    Unproven(PathBuf),
}

/// `None` if the project holds its own git folder, or has none.
pub fn find(project: &Path) -> Option<GitFolder> {
    let dot_git = project.join(".git");
    let pointer = files::read_text(&dot_git).ok()?;
    let folder = follow(project, pointer.strip_prefix("gitdir:")?)?;
    if folder.starts_with(project) {
        return None;
    }
    Some(match repository_of_worktree(&folder, project) {
        Some(repository) => GitFolder::PointsBack(repository),
        None if submodule_checkout(&folder).is_some_and(|checkout| checkout == project) => {
            GitFolder::PointsBack(folder)
        }
        None => GitFolder::Unproven(folder),
    })
}

/// The repository is taken from where `folder` lies, `REPOSITORY/worktrees/NAME`,
/// and not from its `commondir`, which a session can rewrite too.
fn repository_of_worktree(folder: &Path, project: &Path) -> Option<PathBuf> {
    let back = files::read_text(&folder.join("gitdir")).ok()?;
    let worktree = follow(folder, back.trim().strip_suffix("/.git")?)?;
    let repository = folder
        .parent()
        .filter(|parent| parent.ends_with("worktrees"))?
        .parent()?;
    (worktree == project && repository.join("objects").is_dir()).then(|| repository.to_owned())
}

fn submodule_checkout(folder: &Path) -> Option<PathBuf> {
    let text = files::read_text(&folder.join("config")).ok()?;
    let entries = git_config::parse(&text).ok()?;
    let entry = entries
        .iter()
        .rfind(|entry| entry.section == "core" && entry.key == "worktree")?;
    follow(folder, entry.value.as_ref()?)
}

fn follow(base: &Path, pointer: &str) -> Option<PathBuf> {
    fs::canonicalize(base.join(pointer.trim())).ok()
}
