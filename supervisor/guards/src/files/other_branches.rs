//! `floor:other-branch`: a session in a worktree of its own changes what the other worktrees use.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Mutex;

use zapbox_base::{Shown, paths};
use zapbox_gate::lock;
use zapbox_git as git;
use zapbox_policy::{RuleId, Ruling};
use zapbox_sandbox::files::{Actor, Change, Effect, Kind};

use super::FileGuard;
use super::rewrite::Rewrite;

/// No branch's name has a space.
pub const STASH: &str = "the stash";
const OTHER_WORKTREE: &str = "the state of another worktree";

pub struct OwnBranch {
    git: git::GitFolder,
    /// The session's branch and its worktree's git folder, and those that it has made since, by
    /// their paths in the repository's git folder.
    names: Mutex<HashSet<String>>,
}

impl OwnBranch {
    pub fn new(worktree: &Path, branch: &str) -> Option<OwnBranch> {
        let git = git::GitFolder::open(&worktree.join(".git"), None)?;
        let folder = git
            .own
            .strip_prefix(&git.common)
            .ok()?
            .to_string_lossy()
            .into_owned();
        let names = Mutex::new([format!("refs/heads/{branch}"), folder].into());
        Some(OwnBranch { git, names })
    }

    /// A name that is free becomes the session's.
    fn is_others(&self, name: &str, exists: impl FnOnce() -> bool) -> bool {
        let mut own = lock(&self.names);
        !own.contains(name) && (exists() || !own.insert(name.to_owned()))
    }

    /// Git locks a ref before it changes the ref or its log, so a refusal there leaves nothing half done.
    fn concern(&self, change: &Change, rewrite: Option<&Rewrite>, is_git: bool) -> Option<String> {
        let common = &self.git.common;
        let name = change.path.strip_prefix(common).ok()?.to_string_lossy();
        let name = name.trim_start_matches("logs/").trim_end_matches(".lock");
        let folder = Vec::from_iter(name.split('/').take(2)).join("/");
        let exists = || !paths::is_absent(&common.join(&folder));
        if name == "index" || (folder.starts_with("worktrees/") && self.is_others(&folder, exists))
        {
            return Some(OTHER_WORKTREE.into());
        }
        let any = || Some("the list of all branches".to_owned());
        match name {
            // Git has locked each ref that it changes there.
            "packed-refs" | "reftable/tables.list" if !is_git => any(),
            _ if name.starts_with("reftable/") && name.ends_with(".ref") => {
                let table =
                    rewrite.filter(|_| !change.path.to_string_lossy().ends_with(".lock"))?;
                match table
                    .content()
                    .and_then(|it| git::changed_by_table(common, &it))
                {
                    Some(refs) => {
                        (refs.iter()).find_map(|(name, exists)| self.about(name, || *exists))
                    }
                    None => any(),
                }
            }
            _ => self.about(name, || {
                let forms = [name, "packed-refs"].map(|file| git::read_refs(common, file));
                forms.iter().flatten().any(|it| it.name == name)
            }),
        }
    }

    fn about(&self, name: &str, exists: impl FnOnce() -> bool) -> Option<String> {
        match name {
            "refs/stash" => return Some(STASH.into()),
            "HEAD" => return Some(OTHER_WORKTREE.into()),
            _ => {}
        }
        let branch = name.strip_prefix("refs/heads/")?;
        (self.is_others(name, exists))
            .then(|| format!("the branch {}", Shown::text(branch.as_ref())))
    }
}

impl FileGuard {
    pub(super) fn other_branch_ruling(
        &self,
        actor: &Actor,
        change: &Change,
        rewrite: Option<&Rewrite>,
    ) -> Option<Ruling> {
        let own = self.own_branch.as_ref()?;
        let is_new_worktree = change
            .path
            .parent()
            .is_some_and(|it| it.ends_with("worktrees"));
        let is_idle = change.effect == Effect::Metadata
            || (change.effect == Effect::Put(Kind::Folder) && !is_new_worktree);
        if is_idle || !change.path.starts_with(&own.git.common) || self.git.tidies(actor) {
            return None;
        }
        let what = own.concern(change, rewrite, self.git.is(actor))?;
        Some((self.gate.policy()).effect(RuleId::OTHER_BRANCH, &what, self.gate.project()))
    }
}
