//! A git folder that lies outside the project, as a worktree's or a submodule's does.
//!
//! A session can rewrite the project's `.git` to name any folder. So that file is believed only
//! if the folder points back at the project, and is not some other folder dressed up as git's.

use std::fs::{self, DirEntry};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use zapbox_base::paths;

use crate::index::{LARGEST_INDEX, for_each_entry};
use crate::{GitFolder, config, read_refs};

/// What git keeps at the top of its folder, besides names such as `HEAD` (gitrepository-layout(5)).
const GITS_NAMES: &str = "branches config config.worktree description gc.log gc.pid hooks index \
    info lfs logs modules objects packed-refs refs reftable rr-cache shallow worktrees common \
    remotes svn annex filter-repo sequencer rebase-apply rebase-merge gitk.cache AUTO_MERGE \
    COMMIT_EDITMSG MERGE_MODE MERGE_MSG MERGE_RR SQUASH_MSG";

/// The mode bit of a folder that everyone uses, such as `/tmp`.
const STICKY: u32 = 0o1000;

pub enum LinkedFolder {
    /// The folder that git writes for this project.
    PointsBack(PathBuf),
    /// `--separate-git-dir` or a link: it names no work tree, and its index is of this one.
    Separate(PathBuf),
    Unproven(PathBuf),
    /// It points back, but a grant of it would open more than a repository.
    Mixed(PathBuf),
}

impl LinkedFolder {
    /// `None` if the project holds its own git folder, or has none.
    pub fn find(project: &Path) -> Option<LinkedFolder> {
        let dot_git = project.join(".git");
        let named = match paths::settings(&dot_git) {
            Some(pointer) => project.join(pointer.strip_prefix("gitdir:")?.trim()),
            None => Some(dot_git).filter(|it| it.is_symlink())?,
        };
        let folder = fs::canonicalize(named).ok()?;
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
            None if is_separate(&folder, project) => LinkedFolder::Separate(folder),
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

/// The index has the inode and the time of last change of each file, and no session can forge that
/// time. A repository with no index has to be empty, and no bare one.
fn is_separate(folder: &Path, project: &Path) -> bool {
    let is_whole = GitFolder::open(folder, None).is_some_and(|git| git.common == folder);
    let index = paths::read(&folder.join("index"), LARGEST_INDEX);
    let Some(index) = index.filter(|_| is_whole && is_only_gits(folder)) else {
        return false;
    };
    if index.is_empty() {
        let settings = config::Config::read(&[folder.join("config")]).unwrap_or_default();
        return settings.values("core.bare").eq(["false"])
            && settings.values("core.worktree").next().is_none()
            && !folder.ends_with(".git")
            && ["refs/heads", "objects/pack"]
                .iter()
                .all(|it| paths::entries(&folder.join(it)).is_empty())
            && read_refs(folder, "packed-refs").is_empty()
            && read_refs(folder, "reftable/tables.list").len() < 2;
    }
    let mut is_found = false;
    for hash_length in [20, 32] {
        for_each_entry(&index, hash_length, |entry| {
            let is_same = |file: fs::Metadata| {
                let fields = [
                    (0, file.ctime()),
                    (4, file.ctime_nsec()),
                    (20, file.ino() as i64),
                ];
                (fields.iter())
                    .all(|(at, it)| entry.stat_data[*at..][..4] == (*it as u32).to_be_bytes())
            };
            let file = || project.join(entry.name);
            is_found = is_found
                || (file().symlink_metadata().is_ok_and(is_same) && names(&file(), &file()));
        });
    }
    is_found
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

/// A bare repository often has its worktrees inside it, in folders as its branches are: `fix/one`.
fn holds_only_worktrees(folder: &Path, depth: usize) -> bool {
    let holds_more = |name: &_| holds_only_worktrees(&folder.join(name), depth + 1);
    let is_group = || depth < 8 && !folder.is_symlink() && folder.is_dir();
    folder.join(".git").is_file() || (is_group() && paths::entries(folder).iter().all(holds_more))
}

fn is_gits_entry(entry: DirEntry) -> bool {
    let name = entry.file_name();
    GITS_NAMES.split(' ').any(|known| name == known)
        || name.as_encoded_bytes().ends_with(b"HEAD")
        || holds_only_worktrees(&entry.path(), 0)
}
