//! Changes to git's own files, judged by what they mean to git.

use std::borrow::Cow;
use std::path::Path;

use zapbox_sandbox::files::{Actor, Change, Effect, Kind};

use super::later::Gitlinks;
use super::{Files, Objection, RUNS_LATER};
use crate::Gate;
use crate::world::{git, paths};

pub struct GitFiles {
    gitlinks: Gitlinks,
}

/// Whether a folder is build output, or lies in some.
pub type IsOutput<'a> = &'a dyn Fn(&Path) -> bool;

/// A change that gives a file new content, or a way to get some unseen.
pub struct Rewrite<'a> {
    pub change: &'a Change,
    /// All the changes of its call.
    call: &'a [Change],
}

impl GitFiles {
    pub fn new(project: &Path) -> GitFiles {
        GitFiles {
            gitlinks: Gitlinks::new(project),
        }
    }
}

impl Gate {
    pub(super) fn objections_to_git_files<'a>(
        &self,
        files: &Files,
        actor: &Actor,
        call: &'a [Change],
    ) -> Vec<Objection<'a>> {
        let GitFiles { gitlinks } = &files.git_files;
        let is_output = |folder: &Path| files.output.is(folder, &self.0.policy);
        gitlinks.expect(call);
        let mut objections = Vec::new();
        for rewrite in call.iter().filter_map(|change| Rewrite::of(change, call)) {
            let change = rewrite.change;
            let concern =
                if gitlinks.is_index(&change.path) && self.is_guarded_place(files, &change.path) {
                    gitlinks.concern(&rewrite, &is_output)
                } else {
                    gitlinks.worktree_concern(change, || files.git.manages_worktrees(actor))
                };
            let project = &self.0.scratch.project;
            let ruling = concern.map(|concern| self.0.policy.effect(RUNS_LATER, &concern, project));
            objections.extend(ruling.map(|ruling| Objection { ruling, change }));
        }
        objections
    }

    pub(super) fn reads_git_file(&self, files: &Files, path: &Path) -> bool {
        files.git_files.gitlinks.is_index(path) && self.is_guarded_place(files, path)
    }

    /// The owner's git enters a submodule wherever it lies, so the way to one is not build output.
    pub(super) fn leads_to_submodule(&self, files: &Files, folder: &Path) -> bool {
        let is_output = |folder: &Path| files.output.is(folder, &self.0.policy);
        files.git_files.gitlinks.lead_through(folder, &is_output)
    }

    /// Builds and agents keep repositories of their own, in which the owner runs no git.
    fn is_guarded_place(&self, files: &Files, path: &Path) -> bool {
        !files.later.is_in_state(path) && self.output_around(path).is_none()
    }
}

impl<'a> Rewrite<'a> {
    fn of(change: &'a Change, call: &'a [Change]) -> Option<Rewrite<'a>> {
        let rewrites = matches!(change.effect, Effect::Put(_) | Effect::Write | Effect::Link);
        (rewrites && change.effect != Effect::Put(Kind::Folder)).then_some(Rewrite { change, call })
    }

    /// Whether it comes with a folder, so that the files around it are not yet on the disk.
    pub fn arrives_in_folder(&self) -> bool {
        (self.call.iter()).any(|change| change.effect == Effect::Put(Kind::Folder))
    }

    /// All that the file will hold. `None` if that cannot be known.
    pub fn content(&self) -> Option<Cow<'a, [u8]>> {
        match (self.change.effect, &self.change.content, self.call) {
            (Effect::Put(Kind::File) | Effect::Write, Some(content), _) => Some(content.into()),
            // The broker shows no large file, but one that is renamed is still at its source.
            (Effect::Put(Kind::File), None, [source, _]) if source.effect == Effect::MoveAway => {
                paths::read(&source.path, git::LARGEST_INDEX).map(Cow::from)
            }
            _ => None,
        }
    }
}
