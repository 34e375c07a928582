//! Changes to files, as the broker reports them: judged, then journaled.

mod aliases;
mod ask;
mod branches;
mod git_files;
mod later;
mod output;
mod real_git;
mod refusals;
mod tasks;

use std::cell::LazyCell;
use std::collections::HashSet;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use zapbox_policy::Ruling;
use zapbox_profiles::Resolved;
use zapbox_sandbox::files::{Actor, Change, Effect, FileGate, Kind, Review};
use zapbox_store::Journal;

use crate::{Gate, lock};
use aliases::Aliases;
use git_files::GitFiles;
use later::RunsLater;
use output::BuildOutput;
use real_git::RealGit;
pub use refusals::Refusal;
use refusals::Refusals;
use tasks::Tasks;

const BULK_DELETE: &str = "floor:bulk-delete";
const RUNS_LATER: &str = "floor:runs-later";
const UNSAVED: &str = "floor:unsaved";
/// A command may remove this many of the owner's files unasked.
const MOST_REMOVED: usize = 25;

pub struct Files {
    journal: Journal,
    /// The starts of paths at which a refusal is expected.
    quiet: Vec<PathBuf>,
    git: RealGit,
    git_files: GitFiles,
    later: RunsLater,
    output: BuildOutput,
    aliases: Aliases,
    /// The owner's files that the session has renamed, by device and inode. They are the owner's still.
    moved: Mutex<HashSet<(u64, u64)>>,
    tasks: Mutex<Tasks>,
    refusals: Mutex<Refusals>,
}

/// A rule that speaks about one of a call's changes.
struct Objection<'a> {
    ruling: Ruling,
    change: &'a Change,
}

impl Files {
    pub fn new(journal: Journal, profile: &Resolved, project: &Path) -> Files {
        let git = RealGit::new(profile.write.clone());
        Files {
            journal,
            quiet: profile.quiet.clone(),
            later: RunsLater::new(
                profile.later.clone(),
                project.to_owned(),
                git.clone(),
                profile.state.clone(),
            ),
            git,
            git_files: GitFiles::new(project),
            output: BuildOutput::default(),
            aliases: Aliases::default(),
            moved: Mutex::default(),
            tasks: Mutex::default(),
            refusals: Mutex::default(),
        }
    }

    fn keep(&self, change: &Change, is_alone: bool) -> Result<(), zapbox_store::Unsaved> {
        let path = &change.path;
        if matches!(change.effect, Effect::Remove | Effect::MoveAway) {
            self.journal.expect_to_go(path);
        }
        match (change.effect, inode(change)) {
            (Effect::MoveAway, Some(inode)) if self.journal.existed_at_start(path) => {
                lock(&self.moved).insert(inode);
            }
            (Effect::Remove, _) => return self.journal.keep_removed(path),
            _ => {}
        }
        // A rename onto a folder with entries will fail, but reports them as if they were new.
        let may_exist = change.before.is_some() || !is_alone;
        self.journal.keep(path, may_exist, change.opens)
    }

    pub(crate) fn journal(&self) -> &Journal {
        &self.journal
    }
}

impl FileGate for Gate {
    fn review(&self, actor: &Actor, changes: &[Change]) -> Review {
        let Some(files) = &self.0.files else {
            return Review::Stop;
        };
        files.journal.forget_passing_files();
        files.output.forget_removed_folders();
        files.later.expect(changes);
        let mut objections: Vec<Objection> = changes
            .iter()
            .flat_map(|change| self.objections(files, actor, change))
            .collect();
        objections.extend(self.objections_to_git_files(files, actor, changes));
        if !objections.is_empty() && is_hopeless_rmdir(changes) {
            return Review::Go;
        }
        let mut guarded: HashSet<&Path> = HashSet::new();
        guarded.extend(
            objections
                .iter()
                .map(|objection| objection.change.path.as_path()),
        );
        let removed: Vec<&Change> = changes
            .iter()
            .filter(|change| self.is_owners_loss(files, actor, change))
            .collect();
        objections.extend(self.bulk_delete(files, actor, &removed));
        if let Some(review) = self.hear(files, actor, objections) {
            return review;
        }
        // An undo removes what arrives, so what leaves build output must be able to go back.
        let arrives = LazyCell::new(|| {
            let mut made = changes
                .iter()
                .filter(|it| matches!(it.effect, Effect::Put(_)));
            made.any(|change| self.is_journaled(files, &change.path))
        });
        let leaves_output = |change: &Change| {
            change.effect == Effect::MoveAway
                && self.is_output(&change.path)
                && *arrives
                && files.journal.predates(&change.path)
        };
        for change in changes.iter().filter(|change| {
            guarded.contains(change.path.as_path())
                || self.is_journaled(files, &change.path)
                || leaves_output(change)
        }) {
            if let Err(cause) = files.keep(change, changes.len() == 1) {
                let ruling =
                    self.0
                        .policy
                        .effect(UNSAVED, &cause.to_string(), &self.0.scratch.project);
                match self.hear(files, actor, vec![Objection { ruling, change }]) {
                    Some(review) => return review,
                    None => files.journal.skip(&change.path),
                }
            }
        }
        for change in changes {
            if matches!(change.effect, Effect::Put(Kind::File | Kind::Link)) {
                lock(&files.tasks).note_made(actor, &change.path);
            }
        }
        if !removed.is_empty() {
            lock(&files.tasks).of(actor).note_removed(&removed);
            // Their numbers will go to new files.
            let mut moved = lock(&files.moved);
            for gone in removed.iter().filter_map(|change| inode(change)) {
                moved.remove(&gone);
            }
        }
        Review::Go
    }

    fn reads_content(&self, path: &Path) -> bool {
        let files = self.0.files.as_ref();
        files.is_some_and(|files| {
            files.later.reads_content(path, self.output_around(path))
                || self.reads_git_file(files, path)
        })
    }

    fn is_opaque(&self, folder: &Path) -> bool {
        self.0.files.as_ref().is_some_and(|files| {
            files.output.is(folder, &self.0.policy) && !self.leads_to_submodule(files, folder)
        })
    }

    fn refused(&self, _: &Actor, path: &Path, what: &'static str) {
        if let Some(files) = &self.0.files {
            let (path, what) = lock(&files.refusals).note(path, what);
            self.record_refused_change(what, &path);
        }
    }
}

impl Gate {
    /// The rules about this file, under each name that it has.
    fn objections<'a>(
        &self,
        files: &Files,
        actor: &Actor,
        change: &'a Change,
    ) -> Vec<Objection<'a>> {
        let mut rulings = self.rulings(files, actor, change);
        for path in files.aliases.of(change, &files.output, &self.0.policy) {
            rulings.extend(self.rulings(
                files,
                actor,
                &Change {
                    path,
                    ..change.clone()
                },
            ));
        }
        rulings
            .into_iter()
            .map(|ruling| Objection { ruling, change })
            .collect()
    }

    fn rulings(&self, files: &Files, actor: &Actor, change: &Change) -> Vec<Ruling> {
        let policy = &self.0.policy;
        let mut rulings = policy.judge_change(&change.path);
        let output = self.output_around(&change.path);
        if let Some(concern) = files.later.concern(actor, change, output) {
            rulings.push(policy.effect(RUNS_LATER, &concern, &self.0.scratch.project));
        }
        rulings
    }

    fn is_output(&self, path: &Path) -> bool {
        path.parent().is_some_and(|folder| self.is_opaque(folder))
    }

    /// The top folder of the build output in which `path` lies.
    fn output_around<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let above = path.ancestors().skip(1);
        above.take_while(|folder| self.is_opaque(folder)).last()
    }

    /// Undoing the agent's conversation or its login would help nobody.
    fn is_journaled(&self, files: &Files, path: &Path) -> bool {
        !files.later.is_in_state(path) && !self.is_output(path)
    }

    /// Whether this removes something that was there before the session, and that counts as a loss.
    fn is_owners_loss(&self, files: &Files, actor: &Actor, change: &Change) -> bool {
        let was_here = || {
            self.is_journaled(files, &change.path) && files.journal.existed_at_start(&change.path)
        };
        let was_moved = || inode(change).is_some_and(|inode| lock(&files.moved).contains(&inode));
        change.effect == Effect::Remove
            && (was_here() || was_moved())
            && !lock(&files.tasks).is_excused(actor, || self.may_remove_many(files, actor))
    }

    /// Git removes files as it switches branches or packs, and has them still.
    fn may_remove_many(&self, files: &Files, actor: &Actor) -> bool {
        let is_git_rm = || {
            actor
                .lineage()
                .first()
                .is_some_and(|git| git.argv.iter().any(|word| word == "rm"))
        };
        (files.git.is(actor) && !is_git_rm()) || self.is_under_approval(actor, "floor:rm-rf")
    }

    fn bulk_delete<'a>(
        &self,
        files: &Files,
        actor: &Actor,
        removed: &[&'a Change],
    ) -> Option<Objection<'a>> {
        let change = removed.first()?;
        let count = lock(&files.tasks).of(actor).files_removed()
            + removed.iter().filter(|change| !is_folder(change)).count();
        let what = format!("{count} files so far");
        (count > MOST_REMOVED).then(|| Objection {
            ruling: self
                .0
                .policy
                .effect(BULK_DELETE, &what, &self.0.scratch.project),
            change,
        })
    }
}

/// Git tidies up by trying to remove each folder above a file, `.git` too. The kernel will refuse.
fn is_hopeless_rmdir(changes: &[Change]) -> bool {
    matches!(changes, [only] if only.effect == Effect::Remove
        && is_folder(only)
        && only.path.read_dir().is_ok_and(|mut entries| entries.next().is_some()))
}

fn inode(change: &Change) -> Option<(u64, u64)> {
    change.before.map(|before| (before.device, before.inode))
}

fn is_folder(change: &Change) -> bool {
    change
        .before
        .is_some_and(|before| before.kind == Kind::Folder)
}
