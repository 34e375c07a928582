//! Changes to files, as the broker reports them: judged, then journaled.

mod aliases;
mod ask;
mod branches;
mod bulk_delete;
mod commits;
mod git_files;
mod journaling;
mod later;
mod output;
mod real_git;
mod refusals;
mod tasks;

use std::collections::{BTreeSet, HashSet};

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use zapbox_policy::{Places, Ruling};
use zapbox_profiles::Resolved;
use zapbox_sandbox::files::{Actor, Before, Change, Effect, FileGate, Kind, Review};
use zapbox_undo::Journal;

use crate::{Gate, lock};
use aliases::Aliases;
use git_files::GitFiles;
use journaling::Journaling;
pub use journaling::SaveDisposable;
use later::RunsLater;
use output::{BuildOutput, Folder};
use real_git::RealGit;
pub use refusals::Refusal;
use refusals::Refusals;
use tasks::Tasks;

const BULK_DELETE: &str = "floor:bulk-delete";
const RUNS_LATER: &str = "floor:runs-later";
const UNSAVED: &str = "floor:unsaved";

pub struct Files {
    journal: Journal,
    /// The starts of paths at which a refusal is expected.
    quiet: Vec<PathBuf>,
    git: RealGit,
    git_files: GitFiles,
    later: RunsLater,
    output: BuildOutput,
    aliases: Aliases,
    journaling: Journaling,
    tasks: Mutex<Tasks>,
    refusals: Mutex<Refusals>,
}

/// A rule that speaks about one of a call's changes.
struct Objection<'a> {
    ruling: Ruling,
    change: &'a Change,
}

impl Files {
    /// `disposable` are the folders that the owner has marked so.
    pub fn new(
        journal: Journal,
        profile: &Resolved,
        places: &Places,
        disposable: Vec<PathBuf>,
        save_disposable: SaveDisposable,
    ) -> Files {
        let project = &places.project;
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
            output: BuildOutput::new(places, disposable),
            aliases: Aliases::default(),
            journaling: Journaling::new(save_disposable),
            tasks: Mutex::default(),
            refusals: Mutex::default(),
        }
    }

    /// Whether `folder` is build output of any kind, or lies in some.
    fn is_output(&self, folder: &Path) -> bool {
        self.output.judge(folder, &self.journal) != Folder::Source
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
        files.journal.catch_up();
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
        let (bulk_delete, command) = self.bulk_delete(files, actor, changes);
        objections.extend(bulk_delete);
        if let Some(review) = self.hear(files, actor, objections) {
            return review;
        }
        files.aliases.note_names(changes);
        self.journal_call(files, actor, changes, &guarded, command)
    }

    fn end_call(&self, succeeded: bool) {
        self.0
            .files
            .as_ref()
            .inspect(|files| files.end_call(succeeded));
    }

    fn is_unkept(&self, path: &Path) -> bool {
        self.0.files.as_ref().is_some_and(|files| {
            files.folder_around(path) == Folder::Disposable && self.output_around(path).is_some()
        })
    }

    fn has_name_outside(&self, path: &Path, file: Before) -> bool {
        self.0.files.as_ref().is_none_or(|files| {
            files.journal.holds(file.device, file.inode)
                || (self.other_names(files, path, file).len() as u64) < file.links - 1
        })
    }

    fn reads_content(&self, path: &Path) -> bool {
        let files = self.0.files.as_ref();
        files.is_some_and(|files| {
            files.later.reads_content(path, self.output_around(path))
                || self.reads_git_file(files, path)
        })
    }

    fn is_opaque(&self, folder: &Path) -> bool {
        self.0
            .files
            .as_ref()
            .is_some_and(|files| files.is_output(folder) && !self.leads_to_submodule(files, folder))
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
        for path in files
            .aliases
            .of(change, &|it| files.is_output(it), &self.0.policy)
        {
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

    fn other_names(&self, files: &Files, path: &Path, file: Before) -> BTreeSet<PathBuf> {
        (files.aliases).other_names(path, file, &|it| files.is_output(it), &self.0.policy)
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
