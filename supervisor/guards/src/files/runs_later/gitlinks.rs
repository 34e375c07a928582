//! A gitlink in the index makes `git status` run git in that folder, with the settings that it finds
//! there. So a repository whose changes were not reviewed is examined when it gets one, and its
//! changes are reviewed from then on.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use zapbox_base::{Shown, paths};
use zapbox_gate::lock;
use zapbox_git as git;
use zapbox_sandbox::files::{Change, Effect, Kind};

use super::folded::Folded;
use super::git_folders::{CONFIGS, runs_program};
use super::submodules::{Submodules, git_folders_of, gitlinks_in};
use crate::files::IsOutput;
use crate::files::rewrite::Rewrite;

pub struct Gitlinks {
    project: PathBuf,
    pub submodules: Mutex<Submodules>,
}

impl Gitlinks {
    pub fn new(project: &Path) -> Gitlinks {
        Gitlinks {
            project: project.to_owned(),
            submodules: Mutex::default(),
        }
    }

    /// Comes with the review of each call.
    pub fn expect(&self, call: &[Change]) {
        let matters = |it: &Change| it.path.ends_with(".git") || has_index_name(&it.path);
        lock(&self.submodules).expect(call.iter().any(matters));
    }

    /// Whether this is the index of a work tree, or the shared part of a split one.
    pub fn is_index(&self, path: &Path) -> bool {
        has_index_name(path)
            && (path.parent()).is_some_and(|own| !self.work_trees_of(own).is_empty())
    }

    /// Why a change to an index needs the owner. It follows "This", and is safe to show.
    pub fn concern(&self, rewrite: &Rewrite, is_output: IsOutput) -> Option<String> {
        // Git maps its index, so it reads nothing from a FIFO.
        let is_readable = rewrite.change.effect != Effect::Put(Kind::Other);
        let own = rewrite.change.path.parent().filter(|_| is_readable)?;
        let Some(gitlinks) = gitlinks_after(rewrite, own) else {
            return Some("changes git's index to something zapbox cannot read".into());
        };
        if gitlinks.is_empty() {
            return None;
        }
        let is_moved = rewrite.arrives_in_folder();
        let old = gitlinks_in(own).filter(|_| !is_moved).unwrap_or_default();
        let name = self.work_trees_of(own).into_iter().find_map(|top| {
            let roots = [&self.project, &top, &git_folders_of(&top)[1]].map(PathBuf::clone);
            let is_reviewed = |folder: &Path| {
                roots.iter().any(|root| folder.starts_with(root)) && !is_output(folder)
            };
            gitlinks.difference(&old).find(|name| match top.join(name) {
                // What will lie there cannot be examined yet.
                place if is_moved => is_output(&place),
                place => could_run_program(&place, &is_reviewed),
            })
        })?;
        let name = Shown::text(name.as_os_str());
        Some(format!(
            "makes a submodule of {name}, whose hooks or configuration could start a program"
        ))
    }

    /// Git may write a worktree's `.git` unasked, but in a gitlink's place that could lead the
    /// owner's git to any repository.
    pub fn worktree_concern(
        &self,
        change: &Change,
        is_for_worktree: impl FnOnce() -> bool,
    ) -> Option<String> {
        let folder = (change.path.parent()).filter(|_| change.path.ends_with(".git"))?;
        let is_gitlink = || {
            let top = git::work_tree_around(folder.parent()?)?;
            let gitlinks = gitlinks_in(&git_folders_of(top)[0])?;
            Some(gitlinks.contains(folder.strip_prefix(top).ok()?))
        };
        (is_for_worktree() && is_gitlink()?)
            .then(|| "puts a worktree in a submodule's place".into())
    }

    /// A git folder that lies apart from the project does not name it.
    fn work_trees_of(&self, own: &Path) -> BTreeSet<PathBuf> {
        let projects = git::work_tree_around(&self.project);
        let projects = projects.filter(|top| git_folders_of(top)[0] == own);
        let named = git::work_trees_of(own).into_iter();
        named.chain(projects.map(Path::to_owned)).collect()
    }
}

fn has_index_name(path: &Path) -> bool {
    let name = Folded::new(path.file_name().unwrap_or_default());
    name.as_str() == "index" || name.as_str().starts_with("sharedindex.")
}

fn gitlinks_after(rewrite: &Rewrite, own: &Path) -> Option<BTreeSet<PathBuf>> {
    let (changed, content) = (Folded::new(&rewrite.change.path), rewrite.content()?);
    let read = |name: &str| match own.join(name) {
        file if Folded::new(&file) == changed => Some(content.to_vec()),
        file => paths::read(&file, git::LARGEST_INDEX),
    };
    match changed.name() {
        "index" => git::gitlinks(&content, read),
        _ => git::gitlinks(&read("index")?, read),
    }
}

/// Whether the repository at `place`, or a submodule of it, has settings that nobody has reviewed
/// and that could start a program.
fn could_run_program(place: &Path, is_reviewed: &dyn Fn(&Path) -> bool) -> bool {
    let (mut places, mut seen) = (vec![paths::resolve(place)], HashSet::new());
    while let Some(top) = places.pop() {
        let dot_git = top.join(".git");
        if paths::is_absent(&dot_git) || !seen.insert(top.clone()) {
            continue;
        }
        let [own, common] = git_folders_of(&top);
        // A `.git` that leads elsewhere may lead to where no later change would be seen.
        let is_folder = fs::symlink_metadata(&dot_git).is_ok_and(|status| status.is_dir());
        let is_harmless = || is_folder && !runs_program(&own, false) && !has_second_name(&own);
        let is_known = own.is_dir() && is_reviewed(&own) && is_reviewed(&common);
        match gitlinks_in(&own).filter(|_| is_known || is_harmless()) {
            Some(names) => places.extend(names.iter().map(|name| paths::resolve(&top.join(name)))),
            None => return true,
        }
    }
    false
}

/// In build output a file can be linked from the temp folder, and be changed through that name.
fn has_second_name(own: &Path) -> bool {
    let mut files = CONFIGS.iter().chain(&["index"]).map(|name| own.join(name));
    files.any(|file| fs::symlink_metadata(file).is_ok_and(|status| status.nlink() > 1))
}
