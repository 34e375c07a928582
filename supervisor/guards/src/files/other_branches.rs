//! `floor:other-branch`: a session in a worktree of its own changes what the other worktrees use.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use zapbox_base::{Shown, paths};
use zapbox_gate::lock;
use zapbox_git as git;
use zapbox_policy::{RuleId, Ruling};
use zapbox_sandbox::files::{Actor, Change, Effect, Kind};

use super::FileGuard;
use super::rewrite::Rewrite;

const OTHER_WORKTREE: &str = "the state of another worktree";

pub struct OwnBranch {
    git: git::GitFolder,
    /// The session's branch, and those that it has made since.
    refs: Mutex<HashSet<String>>,
    /// The git folders of the other worktrees.
    others: Vec<PathBuf>,
}

impl OwnBranch {
    pub fn new(worktree: &Path, branch: &str) -> Option<OwnBranch> {
        let git = git::GitFolder::open(&worktree.join(".git"), None)?;
        let all = git.common.join("worktrees");
        let others = paths::entries(&all).into_iter().map(|name| all.join(name));
        Some(OwnBranch {
            refs: Mutex::new([format!("refs/heads/{branch}")].into()),
            others: others.filter(|other| *other != git.own).collect(),
            git,
        })
    }

    /// Git locks a ref before it changes the ref or its log, so a refusal there leaves nothing half done.
    fn concern(&self, change: &Change, rewrite: Option<&Rewrite>, is_git: bool) -> Option<String> {
        let common = &self.git.common;
        let name = change.path.strip_prefix(common).ok()?.to_string_lossy();
        let name = name.trim_start_matches("logs/").trim_end_matches(".lock");
        let is_others = |other: &PathBuf| change.path.starts_with(other);
        if name == "index" || self.others.iter().any(is_others) {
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
            "refs/stash" => return Some("the stash".into()),
            "HEAD" => return Some(OTHER_WORKTREE.into()),
            _ => {}
        }
        let (branch, mut own) = (name.strip_prefix("refs/heads/")?, lock(&self.refs));
        if !own.contains(name) && exists() {
            return Some(format!("the branch {}", Shown::text(branch.as_ref())));
        }
        own.insert(name.to_owned());
        None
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
        let is_idle = matches!(change.effect, Effect::Put(Kind::Folder) | Effect::Metadata);
        if is_idle || !change.path.starts_with(&own.git.common) || self.git.tidies(actor) {
            return None;
        }
        let what = own.concern(change, rewrite, self.git.is(actor))?;
        Some((self.gate.policy()).effect(RuleId::OTHER_BRANCH, &what, self.gate.project()))
    }
}
