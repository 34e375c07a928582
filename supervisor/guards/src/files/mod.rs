//! Changes to files, as the broker reports them: judged, then journaled.

mod agent_state;
mod aliases;
mod ask;
mod branches;
mod bulk_delete;
mod commits;
mod git_files;
mod journaling;
mod other_branches;
mod output;
mod postponed;
mod real_git;
mod rewrite;
mod runs_later;
mod tasks;
mod turns;

use std::collections::{BTreeSet, HashSet};

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use zapbox_base::Shown;
use zapbox_gate::GateHandle;
use zapbox_policy::{RuleId, Ruling};
use zapbox_profiles::{AgentState, Resolved};
use zapbox_sandbox::files::{Actor, Before, Change, Effect, FileGate, Kind, ReadGate, Review};
use zapbox_undo::Journal;

use crate::machine::Scratch;
use crate::{ReadGuard, Refusals};
use aliases::Aliases;
pub(crate) use ask::by_command;
use git_files::GitFiles;
use journaling::Journaling;
pub(crate) use journaling::Keeping;
pub use journaling::SaveDisposable;
pub use other_branches::OwnBranch;
use output::{BuildOutput, Folder};
use postponed::Postponed;
use real_git::RealGit;
use runs_later::RunsLater;
use tasks::Tasks;

pub struct FileGuard {
    this: Weak<FileGuard>,
    gate: GateHandle,
    scratch: Arc<Scratch>,
    journal: Arc<Journal>,
    /// `None` when reading is left to the kernel.
    reads: Option<Arc<ReadGuard>>,
    agent_state: AgentState,
    own_branch: Option<OwnBranch>,
    postponed: Postponed,
    git: RealGit,
    git_files: GitFiles,
    runs_later: RunsLater,
    output: BuildOutput,
    aliases: Aliases,
    journaling: Journaling,
    tasks: Mutex<Tasks>,
    refusals: Arc<Refusals>,
}

pub struct FileSetup {
    pub journal: Arc<Journal>,
    pub reads: Option<Arc<ReadGuard>>,
    pub refusals: Arc<Refusals>,
    /// With `--worktree`.
    pub own_branch: Option<OwnBranch>,
    /// The folders that the owner has marked so.
    pub disposable: Vec<PathBuf>,
    pub save_disposable: SaveDisposable,
}

/// Whether a folder is build output, or lies in some.
type IsOutput<'a> = &'a dyn Fn(&Path) -> bool;

/// A rule that speaks about one of a call's changes.
struct Objection<'a> {
    ruling: Ruling,
    change: &'a Change,
}

impl FileGuard {
    pub fn new(
        gate: GateHandle,
        scratch: Arc<Scratch>,
        profile: &Resolved,
        setup: FileSetup,
    ) -> Arc<FileGuard> {
        let places = gate.policy().places();
        let project = &places.project;
        let git = RealGit::new(&places.writable);
        Arc::new_cyclic(|this| FileGuard {
            this: this.clone(),
            gate: gate.clone(),
            scratch,
            journal: setup.journal,
            reads: setup.reads,
            agent_state: profile.agent_state.clone(),
            own_branch: setup.own_branch,
            postponed: Postponed::default(),
            runs_later: RunsLater::new(
                profile.runs_later.clone(),
                project.to_owned(),
                git.clone(),
                profile.state.clone(),
            ),
            git,
            git_files: GitFiles::new(project),
            output: BuildOutput::new(places, setup.disposable),
            aliases: Aliases::default(),
            journaling: Journaling::new(setup.save_disposable),
            tasks: Mutex::default(),
            refusals: setup.refusals,
        })
    }

    /// Whether `folder` is build output of any kind, or lies in some.
    fn is_output(&self, folder: &Path) -> bool {
        self.output.judge(folder, &self.journal) != Folder::Source
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }
}

impl FileGate for FileGuard {
    fn review(&self, actor: &Actor, changes: &[Change]) -> Review {
        self.postponed.begin_call();
        if self.refuses_others_history(actor, changes) {
            return Review::Stop;
        }
        self.journal.catch_up();
        self.output.forget_removed_folders();
        self.runs_later.expect(changes);
        let mut objections: Vec<Objection> = changes
            .iter()
            .flat_map(|change| self.objections(actor, change))
            .collect();
        objections.extend(self.objections_to_git_files(actor, changes));
        if !objections.is_empty() && is_hopeless_rmdir(changes) {
            return Review::Go;
        }
        if let Some(review) = self.postpone(actor, changes, &mut objections) {
            return review;
        }
        let guarded = HashSet::from_iter(objections.iter().map(|it| it.change.path.as_path()));
        let (bulk_delete, command) = self.bulk_delete(actor, changes);
        objections.extend(bulk_delete);
        if let Some(review) = self.weigh_objections(actor, objections) {
            return review;
        }
        self.aliases.note_names(changes);
        if let Some(reads) = &self.reads {
            changes.iter().for_each(|it| reads.loans.note_change(it));
        }
        self.journal_call(actor, changes, &guarded, command)
    }

    fn end_call(&self, succeeded: bool) {
        (self.postponed).end_call(|| self.end_journaled_call(succeeded));
    }

    fn is_settled(&self) -> bool {
        self.postponed.is_settled()
    }

    fn is_unkept(&self, path: &Path) -> bool {
        self.folder_around(path) == Folder::Disposable && self.output_around(path).is_some()
    }

    fn has_name_outside(&self, path: &Path, file: Before) -> bool {
        // The answer may give this name a copy of the file.
        if let Some(reads) = &self.reads {
            reads.guarded_name(path, file);
        }
        self.journal.holds(file.device, file.inode)
            || (self.other_names(path, file).len() as u64) < file.links - 1
    }

    fn reads_content(&self, path: &Path) -> bool {
        self.runs_later
            .reads_content(path, self.output_around(path))
            || self.reads_git_file(path)
            || self
                .reads
                .as_ref()
                .is_some_and(|reads| reads.is_masked(path))
    }

    fn reads(&self) -> Option<Arc<dyn ReadGate>> {
        self.reads.clone().map(|reads| reads as _)
    }

    fn is_opaque(&self, folder: &Path) -> bool {
        self.is_output(folder)
            && !self.leads_to_submodule(folder)
            && !self.agent_state.history.holds(folder)
    }

    fn refused(&self, actor: &Actor, path: &Path, what: &'static str) {
        self.refusals.by_broker(actor, path, what);
    }
}

impl FileGuard {
    /// The rules about this file, under each name that it has.
    fn objections<'a>(&self, actor: &Actor, change: &'a Change) -> Vec<Objection<'a>> {
        let mut rulings = self.rulings(actor, change);
        rulings.extend(self.dropping_values(actor, change));
        let is_output = |folder: &Path| self.is_output(folder);
        for path in self.aliases.of(change, &is_output, self.gate.policy()) {
            let alias = Change {
                path,
                ..change.clone()
            };
            rulings.extend(self.rulings(actor, &alias));
        }
        Vec::from_iter(
            rulings
                .into_iter()
                .map(|ruling| Objection { ruling, change }),
        )
    }

    fn rulings(&self, actor: &Actor, change: &Change) -> Vec<Ruling> {
        let policy = self.gate.policy();
        let mut rulings = policy.judge_change(&change.path);
        self.scratch.drop_agent_only(&mut rulings, policy, actor);
        let output = self.output_around(&change.path);
        let concern = self.runs_later.concern(actor, change, output);
        let new_login = || {
            let is_new = self.reads.as_ref()?.is_new_login(actor, change);
            is_new.then(|| "gives the agent another login".to_owned())
        };
        if let Some(concern) = concern
            .or_else(|| self.concern_in_state(change))
            .or_else(new_login)
        {
            rulings.push(policy.effect(RuleId::RUNS_LATER, &concern, self.gate.project()));
        }
        rulings
    }

    /// The session cannot write a masked value again. A build only copies such a file, and whoever
    /// has approved a removal has approved this.
    fn dropping_values(&self, actor: &Actor, change: &Change) -> Option<Ruling> {
        let reads = self.reads.as_ref()?;
        reads.guarded_name(&change.path, change.before?);
        let names = reads.dropped_by(actor, change)?;
        let mut words = actor.lineage().iter().flat_map(|it| &it.argv);
        if change.effect == Effect::Remove && words.any(|it| it == "stash") {
            reads.keep_for_stash(&change.path);
        }
        let is_built = change.effect != Effect::Write && self.output_around(&change.path).is_some();
        let is_approved = [RuleId::RM_RF, RuleId::GIT_DISCARD]
            .iter()
            .any(|it| self.is_under_approval(actor, it))
            || (self.is_under_approval(actor, &RuleId::RM_RF_OWN)
                && self.journal.is_own(&change.path));
        let what = format!(
            "drops the real value of {}, which the session sees only as a placeholder",
            Shown::text(names.as_ref())
        );
        (!is_approved && !is_built).then(|| reads.ruling(&what, &change.path))
    }

    fn other_names(&self, path: &Path, file: Before) -> BTreeSet<PathBuf> {
        (self.aliases).other_names(path, file, &|it| self.is_output(it), self.gate.policy())
    }

    /// The top folder of the build output in which `path` lies.
    fn output_around<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let above = path.ancestors().skip(1);
        above.take_while(|folder| self.is_opaque(folder)).last()
    }
}

/// Git tidies up by trying to remove each folder above a file, `.git` too. The kernel will refuse.
fn is_hopeless_rmdir(changes: &[Change]) -> bool {
    matches!(changes, [only] if only.effect == Effect::Remove
        && is_folder(only)
        && only.path.read_dir().is_ok_and(|mut entries| entries.next().is_some()))
}

fn is_folder(change: &Change) -> bool {
    change
        .before
        .is_some_and(|before| before.kind == Kind::Folder)
}
