//! The git folder of a worktree or submodule, which lies outside the project.
//!
//! A session can rewrite the project's `.git` to name any folder. So that file is believed only
//! if the folder points back at the project, and is not some other folder dressed up as git's.

use std::fs::{self, DirEntry};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use zapbox_base::paths;

use crate::config;

/// What git keeps at the top of its folder, besides names such as `HEAD` (gitrepository-layout(5)).
const GITS_NAMES: &str = "branches config config.worktree description gc.log gc.pid hooks index \
    info lfs logs modules objects packed-refs refs reftable rr-cache shallow worktrees";

/// The mode bit of a folder that everyone uses, such as `/tmp`.
const STICKY: u32 = 0o1000;

pub enum LinkedFolder {
    /// The folder that git writes for this project.
    PointsBack(PathBuf),
    Unproven(PathBuf),
    /// It points back, but a grant of it would open more than a repository.
    Mixed(PathBuf),
}

impl LinkedFolder {
    /// `None` if the project holds its own git folder, or has none.
    pub fn find(project: &Path) -> Option<LinkedFolder> {
        let pointer = paths::settings(&project.join(".git"))?;
        let folder =
            fs::canonicalize(project.join(pointer.strip_prefix("gitdir:")?.trim())).ok()?;
        if folder.starts_with(project) {
            return None;
        }
        let repository = repository_of_worktree(&folder, project)
            .or_else(|| is_submodules(&folder, project).then_some(&folder));
        Some(match repository {
            Some(repository) if is_only_gits(repository) => {
                LinkedFolder::PointsBack(repository.into())
            }
            Some(repository) => LinkedFolder::Mixed(repository.into()),
            None => LinkedFolder::Unproven(folder),
        })
    }
}

/// The repository is taken from where `folder` lies, `REPOSITORY/worktrees/NAME`,
/// and not from its `commondir`, which a session can rewrite too.
fn repository_of_worktree<'a>(folder: &'a Path, project: &Path) -> Option<&'a Path> {
    let back = paths::settings(&folder.join("gitdir"))?;
    let worktree = folder.join(back.trim().strip_suffix("/.git")?);
    let worktrees = folder.parent().filter(|it| it.ends_with("worktrees"))?;
    let repository = worktrees.parent()?;
    (names(&worktree, project) && repository.join("objects").is_dir()).then_some(repository)
}

fn is_submodules(folder: &Path, project: &Path) -> bool {
    let text = paths::settings(&folder.join("config")).unwrap_or_default();
    let entries = config::parse(&text).unwrap_or_default();
    (entries.iter())
        .rfind(|entry| entry.name() == "core.worktree")
        .and_then(|entry| entry.value.as_ref())
        .is_some_and(|checkout| names(&folder.join(checkout), project))
}

/// Git records real paths. A link on the way may be a session's, where a worktree once was.
fn names(path: &Path, project: &Path) -> bool {
    !path.ancestors().any(Path::is_symlink)
        && fs::canonicalize(path).is_ok_and(|real| real == project)
}

/// Whoever can write in a folder can add git's files to it, but cannot so rename it, nor hide
/// what else it holds.
fn is_only_gits(folder: &Path) -> bool {
    let is_shared = |status: fs::Metadata| status.mode() & STICKY != 0;
    let holds_nothing_else = || {
        fs::read_dir(folder).is_ok_and(|mut all| all.all(|entry| entry.is_ok_and(is_gits_entry)))
    };
    !folder.metadata().is_ok_and(is_shared)
        && folder.join(".git").symlink_metadata().is_err()
        && (has_gits_name(folder) || holds_nothing_else())
}

/// `.git`, `NAME.git` or `.bare`, or a submodule's folder in one of them.
fn has_gits_name(folder: &Path) -> bool {
    folder.ancestors().any(|top| {
        let is_named =
            top.as_os_str().as_encoded_bytes().ends_with(b".git") || top.ends_with(".bare");
        let holds = |part| folder.starts_with(top.join(part));
        is_named && (top == folder || holds("modules") || holds("worktrees"))
    })
}

/// A bare repository often has its worktrees inside it.
fn is_gits_entry(entry: DirEntry) -> bool {
    let name = entry.file_name();
    GITS_NAMES.split(' ').any(|known| name == known)
        || name.as_encoded_bytes().ends_with(b"HEAD")
        || entry.path().join(".git").is_file()
}
