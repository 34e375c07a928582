//! Tells the journal of each change that is about to be made, and asks when it cannot keep one.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use zapbox_base::Shown;
use zapbox_sandbox::files::{Actor, Change, Effect, Kind, Review};
use zapbox_undo::{Intent, Unsaved};

use super::output::Folder;
use super::{Files, Objection, UNSAVED};
use crate::{Gate, lock};

/// Marks a folder as disposable, in the owner's configuration.
pub type SaveDisposable = Box<dyn Fn(&Path) -> Result<(), String> + Send + Sync>;

pub struct Journaling {
    pub save_disposable: SaveDisposable,
    /// The build folders that the owner has let change unsaved.
    pub unsaved: std::sync::Mutex<HashSet<PathBuf>>,
    /// The owner's answer on letting deleted files go.
    releases: OnceLock<bool>,
    state: std::sync::Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Of the call under way: whether its caller gets a descriptor, and the folders that it renames.
    opens: bool,
    moves: Vec<(PathBuf, PathBuf)>,
    /// The disposable folders that the journal has been told of.
    unkept: HashSet<PathBuf>,
}

impl Journaling {
    pub fn new(save_disposable: SaveDisposable) -> Journaling {
        Journaling {
            save_disposable,
            unsaved: Default::default(),
            releases: OnceLock::new(),
            state: Default::default(),
        }
    }
}

impl Files {
    /// Undoing the agent's conversation or its login would help nobody. What the journal has
    /// already, it follows anywhere.
    pub(super) fn is_journaled(&self, path: &Path) -> bool {
        (!self.later.is_in_state(path) && self.folder_around(path) != Folder::Disposable)
            || self.journal.has(path)
    }

    pub(super) fn folder_around(&self, path: &Path) -> Folder {
        path.parent().map_or(Folder::Source, |folder| {
            self.output.judge(folder, &self.journal)
        })
    }

    /// Whether this lies in ignored build output, and was not moved there from elsewhere.
    pub(super) fn is_rebuilt(&self, path: &Path) -> bool {
        let is_ignored = |path: &Path| self.folder_around(path) == Folder::IgnoredOutput;
        is_ignored(path)
            && self
                .journal
                .origin(path)
                .is_none_or(|origin| is_ignored(&origin))
    }

    pub(super) fn end_call(&self, succeeded: bool) {
        let mut state = lock(&self.journaling.state);
        self.journal
            .after(succeeded, std::mem::take(&mut state.opens));
        let moves = std::mem::take(&mut state.moves);
        if succeeded {
            self.output.note_moves(&moves);
        }
    }

    fn intent(&self, change: &Change) -> Intent {
        match change.effect {
            Effect::Mode(_) | Effect::Metadata => Intent::Metadata,
            Effect::Put(Kind::Other) if change.opens => Intent::Bind,
            Effect::Put(_) | Effect::Remove if change.before.is_some() && !change.opens => {
                match self.folder_around(&change.path) {
                    Folder::Source | Folder::Output => Intent::Unlink,
                    _ => Intent::UnlinkOutput,
                }
            }
            _ => Intent::Write,
        }
    }

    fn note_unkept(&self, path: &Path) {
        let top = self.output.top(path, Folder::Disposable, &self.journal);
        match top {
            Some(top) if !self.journal.is_older(top) => self.journal.note_building(),
            Some(top) if lock(&self.journaling.state).unkept.insert(top.to_owned()) => {
                self.journal.note_unkept(top)
            }
            _ => {}
        }
    }
}

impl Gate {
    /// `guarded` are kept wherever they lie. `command` is whose loss an older file would be.
    pub(super) fn journal_call(
        &self,
        files: &Files,
        actor: &Actor,
        changes: &[Change],
        guarded: &HashSet<&Path>,
        command: Option<u32>,
    ) -> Review {
        let is_kept = |path: &Path| guarded.contains(path) || files.is_journaled(path);
        let moves = Vec::from_iter(
            changes
                .iter()
                .filter_map(|it| Some((it, it.renamed_to.as_deref()?))),
        );
        // What a tool has just made in its own folder arrives as new. All else is a rename.
        let is_recorded = moves.iter().any(|(from, to)| {
            is_kept(&from.path) || (is_kept(to) && files.journal.predates(&from.path))
        });
        let is_announced = |change: &&Change| match change.effect {
            Effect::Link | Effect::MoveAway => false,
            // A rename is one record however much it moves, after one for what it replaces.
            Effect::Put(_) if is_recorded => change.before.is_some() && moves.len() == 1,
            _ => true,
        };
        let mut lets_go = false;
        if let Some(kept) = files.journal.crowds_disk(removed_bytes(changes)) {
            match files.journaling.releases.get() {
                None => return self.ask_to_release(actor, &changes[0], kept),
                Some(releases) => lets_go = *releases,
            }
            if lets_go {
                files.journal.release_deleted();
            }
        }
        // A change in place is a change under each of the file's names.
        let is_in_place = |it: &&Change| {
            matches!(
                it.effect,
                Effect::Write | Effect::Mode(_) | Effect::Metadata
            )
        };
        let shared = changes
            .iter()
            .filter(is_in_place)
            .filter_map(|it| Some((it, it.before?)));
        let shared = shared.filter(|(_, file)| file.kind == Kind::File && file.links > 1);
        let twins = Vec::from_iter(shared.flat_map(|(change, file)| {
            let names = self.other_names(files, &change.path, file).into_iter();
            names.map(|path| Change {
                path,
                ..change.clone()
            })
        }));
        for change in changes.iter().filter(is_announced).chain(&twins) {
            let (path, intent) = (&change.path, files.intent(change));
            if !is_kept(path) {
                files.note_unkept(path);
                continue;
            }
            self.note_commit(files, actor, change, changes);
            let command = command.filter(|_| !files.is_rebuilt(path));
            let kept = match lets_go && intent == Intent::Unlink && change.effect == Effect::Remove
            {
                true => {
                    files.journal.skip(path);
                    Ok(())
                }
                false => files.journal.before(path, intent, command),
            };
            if let Err(cause) = kept {
                match self.hear_unsaved(files, actor, change, &cause) {
                    Some(review) => return review,
                    None => files.journal.skip(path),
                }
            }
            files.output.note_made(path);
        }
        let recorded = match moves.first().filter(|_| is_recorded) {
            Some((from, to)) => files.journal.before_move(&from.path, to, moves.len() > 1),
            None => Ok(()),
        };
        if let Err(cause) = recorded.and_then(|()| files.journal.sync()) {
            if let Some(review) = self.hear_unsaved(files, actor, &changes[0], &cause) {
                return review;
            }
            moves
                .iter()
                .for_each(|(from, _)| files.journal.skip(&from.path));
        }
        let mut state = lock(&files.journaling.state);
        state.opens = changes
            .iter()
            .any(|it| it.opens && it.effect != Effect::Remove);
        let folders = moves.iter().filter(|(from, _)| super::is_folder(from));
        state.moves = folders
            .map(|(from, to)| (from.path.clone(), to.to_path_buf()))
            .collect();
        Review::Go
    }

    /// In build output one answer holds for the folder, all session or always.
    fn hear_unsaved(
        &self,
        files: &Files,
        actor: &Actor,
        change: &Change,
        cause: &Unsaved,
    ) -> Option<Review> {
        let output = files
            .output
            .top(&change.path, Folder::Output, &files.journal);
        if output.is_some_and(|top| lock(&files.journaling.unsaved).contains(top)) {
            return None;
        }
        let place = output.unwrap_or(&self.0.scratch.project);
        let mut ruling = self.0.policy.effect(UNSAVED, &cause.to_string(), place);
        ruling.scope.is_build_folder = output.is_some();
        self.hear(files, actor, vec![Objection { ruling, change }])
    }

    /// The change goes on whatever the answer, which holds for the rest of the session.
    fn ask_to_release(&self, actor: &Actor, change: &Change, kept: u64) -> Review {
        let what = format!(
            "the disk is nearly full, and {} MiB of deleted files are kept for an undo. A yes lets them go for good",
            kept >> 20
        );
        let ruling = self
            .0
            .policy
            .effect(UNSAVED, &what, &self.0.scratch.project);
        let (gate, actor, change) = (self.clone(), actor.clone(), change.clone());
        Review::Ask(Box::new(move |waits| {
            let releases = gate
                .0
                .files
                .as_ref()
                .map(|files| &files.journaling.releases);
            releases.map(|it| it.get_or_init(|| gate.is_approved(&actor, &change, ruling, waits)));
            true
        }))
    }

    pub(crate) fn save_disposable(&self, folder: &Path) {
        let saved = self
            .0
            .files
            .as_ref()
            .map(|files| (files.journaling.save_disposable)(folder));
        if let Some(Err(cause)) = saved {
            let folder = Shown::text(folder.as_os_str());
            (self.0.desk).notify(format!(
                "{folder} is disposable for this session only: {cause}"
            ));
        }
    }
}

fn removed_bytes(changes: &[Change]) -> u64 {
    let removed = changes
        .iter()
        .filter(|it| it.effect == Effect::Remove && !it.opens);
    removed.filter_map(|it| it.before).map(|it| it.size).sum()
}
