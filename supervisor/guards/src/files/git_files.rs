//! Changes to git's own files, judged by what they mean to git.

use std::path::Path;

use zapbox_gate::lock;
use zapbox_git::{self as git, GitFolder};
use zapbox_policy::{RuleId, Ruling};
use zapbox_sandbox::files::{Actor, Change, Effect};

use super::branches::{Branches, RefFile};
use super::rewrite::Rewrite;
use super::runs_later::Gitlinks;
use super::{FileGuard, Objection};

pub struct GitFiles {
    gitlinks: Gitlinks,
    branches: Branches,
}

impl GitFiles {
    pub fn new(project: &Path) -> GitFiles {
        GitFiles {
            gitlinks: Gitlinks::new(project),
            branches: Branches::default(),
        }
    }
}

impl FileGuard {
    pub(super) fn objections_to_git_files<'a>(
        &self,
        actor: &Actor,
        call: &'a [Change],
    ) -> Vec<Objection<'a>> {
        self.git_files.gitlinks.expect(call);
        let mut objections = Vec::new();
        for change in call {
            let rewrite = Rewrite::of(change, call);
            let gitlink = (rewrite.as_ref()).and_then(|it| self.gitlink_ruling(actor, it));
            let commit = self.commit_ruling(actor, change, rewrite.as_ref());
            let other = self.other_branch_ruling(actor, change, rewrite.as_ref());
            let rulings = gitlink.into_iter().chain(commit).chain(other);
            objections.extend(rulings.map(|ruling| Objection { ruling, change }));
        }
        objections
    }

    pub(super) fn reads_git_file(&self, path: &Path) -> bool {
        (self.git_files.gitlinks.is_index(path) || RefFile::at(path).is_some())
            && self.is_guarded_place(path)
    }

    fn gitlink_ruling(&self, actor: &Actor, rewrite: &Rewrite) -> Option<Ruling> {
        let (gitlinks, change) = (&self.git_files.gitlinks, rewrite.change);
        let concern = if gitlinks.is_index(&change.path) && self.is_guarded_place(&change.path) {
            gitlinks.concern(rewrite, &|folder| self.is_output(folder))
        } else {
            gitlinks.worktree_concern(change, || self.git.manages_worktrees(actor))
        };
        let policy = self.gate.policy();
        Some(policy.effect(RuleId::RUNS_LATER, &concern?, self.gate.project()))
    }

    fn commit_ruling(
        &self,
        actor: &Actor,
        change: &Change,
        rewrite: Option<&Rewrite>,
    ) -> Option<Ruling> {
        let (branches, scratch) = (&self.git_files.branches, &self.scratch);
        branches.note_object(actor, change);
        let file = RefFile::at(&change.path).filter(|_| self.is_guarded_place(&change.path))?;
        if matches!(change.effect, Effect::Remove | Effect::MoveAway) {
            branches.note_removal(&file);
        }
        let concern = branches.concern(actor, (&file, rewrite?), &self.git, scratch)?;
        // A test suite's repository, or a copy that is being filled, holds no history of the owner's.
        let common = file.common();
        if common != scratch.project.join(".git") && scratch.maker_of(&common, actor).is_some() {
            return None;
        }
        // The same place as `git commit` has there, so that one allowance covers both.
        let top = git::work_trees_of(file.folder).into_iter().next();
        let current = git::work_tree_around(actor.cwd()).filter(|top| {
            GitFolder::open(&top.join(".git"), None).is_some_and(|git| git.common == common)
        });
        let place = current.or(top.as_deref()).unwrap_or(file.folder);
        let mut ruling = self.gate.policy().effect(RuleId::GIT_COMMIT, "", place);
        ruling.reason = format!(
            "This {concern}. A commit changes the repository's history, so the owner decides."
        );
        ruling.scope.repository = true;
        Some(ruling)
    }

    /// The owner's git enters a submodule wherever it lies, so the way to one is not build output.
    pub(super) fn leads_to_submodule(&self, folder: &Path) -> bool {
        lock(&self.git_files.gitlinks.submodules).lead_through(folder, &|it| self.is_output(it))
    }

    /// Builds and agents keep repositories of their own, in which the owner runs no git.
    fn is_guarded_place(&self, path: &Path) -> bool {
        !self.runs_later.is_in_state(path) && self.output_around(path).is_none()
    }
}
