//! Tells the journal of each change that is about to be made, and asks when it cannot keep one.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use zapbox_base::Shown;
use zapbox_gate::{Covers, Holder, lock};
use zapbox_policy::RuleId;
use zapbox_sandbox::files::{Actor, Change, Effect, Kind, Review};
use zapbox_undo::{Intent, Unsaved};

use super::output::Folder;
use super::{FileGuard, Objection};

/// Marks a folder as disposable, in the owner's configuration.
pub type SaveDisposable = Box<dyn Fn(&Path) -> Result<(), String> + Send + Sync>;

/// Whether the journal would keep what is at a path, and if not, why.
#[derive(Clone, Copy, PartialEq)]
pub enum Keeping {
    Journaled,
    Disposable,
    AgentState,
    /// In the private home or `/tmp`, say, where no change is reviewed.
    Unreviewed,
}

pub struct Journaling {
    save_disposable: SaveDisposable,
    /// The owner's answer on letting deleted files go.
    releases: OnceLock<bool>,
    state: Mutex<State>,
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

            releases: OnceLock::new(),
            state: Default::default(),
        }
    }
}

impl FileGuard {
    /// Undoing the agent's conversation or its login would help nobody. What the journal has
    /// already, it follows anywhere.
    pub(super) fn is_journaled(&self, path: &Path) -> bool {
        (!self.runs_later.is_in_state(path) && self.folder_around(path) != Folder::Disposable)
            || self.journal.has(path)
    }

    /// For something that exists where changes are reviewed. A rename makes nothing disposable.
    pub(crate) fn keeping(&self, path: &Path, is_folder: bool) -> Keeping {
        let is_disposable = match is_folder {
            true => self.output.judge(path, &self.journal) == Folder::Disposable,
            false => self.folder_around(path) == Folder::Disposable && !self.journal.has(path),
        };
        match is_disposable && self.journal.origin(path).is_none() {
            true => Keeping::Disposable,
            false if self.is_journaled(path) => Keeping::Journaled,
            false if self.runs_later.is_in_state(path) => Keeping::AgentState,
            false => Keeping::Unreviewed,
        }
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

    pub(super) fn end_journaled_call(&self, succeeded: bool) {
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

    /// `guarded` are kept wherever they lie. `command` is whose loss an older file would be.
    pub(super) fn journal_call(
        &self,
        actor: &Actor,
        changes: &[Change],
        guarded: &HashSet<&Path>,
        command: Option<u32>,
    ) -> Review {
        let is_kept = |path: &Path| guarded.contains(path) || self.is_journaled(path);
        let moves = Vec::from_iter(
            changes
                .iter()
                .filter_map(|it| Some((it, it.renamed_to.as_deref()?))),
        );
        // What a tool has just made in its own folder arrives as new. All else is a rename.
        let is_recorded = moves.iter().any(|(from, to)| {
            is_kept(&from.path) || (is_kept(to) && self.journal.predates(&from.path))
        });
        let is_announced = |change: &&Change| match change.effect {
            Effect::Link | Effect::MoveAway => false,
            // A rename is one record however much it moves, after one for what it replaces.
            Effect::Put(_) if is_recorded => change.before.is_some() && moves.len() == 1,
            _ => true,
        };
        let mut lets_go = false;
        if let Some(saved) = self.journal.crowds_disk(removed_bytes(changes)) {
            match self.journaling.releases.get() {
                None => return self.ask_to_release(actor, &changes[0], saved),
                Some(releases) => lets_go = *releases,
            }
            if lets_go {
                self.journal.release_deleted();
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
            let names = self.other_names(&change.path, file).into_iter();
            names.map(|path| Change {
                path,
                ..change.clone()
            })
        }));
        for change in changes.iter().filter(is_announced).chain(&twins) {
            let (path, intent) = (&change.path, self.intent(change));
            if !is_kept(path) {
                self.note_unkept(path);
                continue;
            }
            self.note_commit(actor, change, changes);
            let command = command.filter(|_| !self.is_rebuilt(path));
            let saved = match lets_go && intent == Intent::Unlink && change.effect == Effect::Remove
            {
                true => {
                    self.journal.skip(path);
                    Ok(())
                }
                false => self.journal.before(path, intent, command),
            };
            if let Err(cause) = saved {
                match self.weigh_unsaved(actor, change, &cause) {
                    Some(review) => return review,
                    None => self.journal.skip(path),
                }
            }
            self.output.note_made(path);
        }
        let recorded = match moves.first().filter(|_| is_recorded) {
            Some((from, to)) => self.journal.before_move(&from.path, to, moves.len() > 1),
            None => Ok(()),
        };
        if let Err(cause) = recorded.and_then(|()| self.journal.sync()) {
            if let Some(review) = self.weigh_unsaved(actor, &changes[0], &cause) {
                return review;
            }
            moves
                .iter()
                .for_each(|(from, _)| self.journal.skip(&from.path));
        }
        let mut state = lock(&self.journaling.state);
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
    fn weigh_unsaved(&self, actor: &Actor, change: &Change, cause: &Unsaved) -> Option<Review> {
        let output = self.output.top(&change.path, Folder::Output, &self.journal);
        let covers = |top: &Path| Covers::Changes(RuleId::UNSAVED, Some(top.into()));
        if output.is_some_and(|top| self.gate.grants().is_held([Holder::Session], &covers(top))) {
            return None;
        }
        let place = output.unwrap_or(self.gate.project());
        let mut ruling = self
            .gate
            .policy()
            .effect(RuleId::UNSAVED, &cause.to_string(), place);
        ruling.scope.is_build_folder = output.is_some();
        self.weigh_objections(actor, vec![Objection { ruling, change }])
    }

    /// The change goes on whatever the answer, which holds for the rest of the session.
    fn ask_to_release(&self, actor: &Actor, change: &Change, saved: u64) -> Review {
        let what = format!(
            "the disk is nearly full, and {} MiB of deleted files are kept for an undo. A yes lets them go for good",
            saved >> 20
        );
        let ruling = self
            .gate
            .policy()
            .effect(RuleId::UNSAVED, &what, self.gate.project());
        let (this, actor, change) = (self.this.clone(), actor.clone(), change.clone());
        Review::Ask(Box::new(move |waits| {
            this.upgrade().is_some_and(|guard| {
                let ask = || guard.is_approved(&actor, &change, ruling, waits);
                guard.journaling.releases.get_or_init(ask);
                true
            })
        }))
    }

    pub(super) fn save_disposable(&self, folder: &Path) {
        if let Err(cause) = (self.journaling.save_disposable)(folder) {
            let folder = Shown::text(folder.as_os_str());
            (self.gate).notify(format!(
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
