//! What would run later in a repository that a running script has made itself.
//!
//! A test suite gives its repositories hooks and settings, and removes them again. So the question
//! waits until the script has ended, and is put only about what is left. That is renamed first, so
//! that it does nothing without a yes.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use zapbox_base::{Shown, paths};
use zapbox_gate::{Question, RawAction, lock};
use zapbox_policy::RuleId;
use zapbox_sandbox::files::{Actor, Ancestor, Change, Review};
use zapbox_store::ledger::Kind;

use super::runs_later::is_git_folder;
use super::{FileGuard, Objection};

const LOOK_EVERY: Duration = Duration::from_millis(20);
/// At this many, the files that are gone are forgotten.
const FEW: usize = 1024;

#[derive(Default)]
pub struct Postponed {
    /// By the process id of their script.
    files: Mutex<HashMap<u32, BTreeSet<PathBuf>>>,
    /// Whether the broker is between a review and its change. Whoever holds the lock keeps it so.
    is_in_call: Mutex<bool>,
    /// The scripts whose question is yet to be settled.
    open: AtomicUsize,
}

impl Postponed {
    pub fn begin_call(&self) {
        *lock(&self.is_in_call) = true;
    }

    pub fn end_call(&self, finish: impl FnOnce()) {
        let mut is_in_call = lock(&self.is_in_call);
        finish();
        *is_in_call = false;
    }

    /// The broker changes nothing while the result lives.
    fn between_calls(&self) -> MutexGuard<'_, bool> {
        loop {
            if let Some(turn) = Some(lock(&self.is_in_call)).filter(|it| !**it) {
                return turn;
            }
            thread::yield_now();
        }
    }

    pub fn is_settled(&self) -> bool {
        self.open.load(SeqCst) == 0
    }
}

impl FileGuard {
    /// Takes out the objections that can wait. The first of a script needs a thread outside the broker.
    pub(super) fn postpone(
        &self,
        actor: &Actor,
        call: &[Change],
        objections: &mut Vec<Objection>,
    ) -> Option<Review> {
        let mut unwatched = None;
        objections.retain(|Objection { ruling, change }| {
            let asks = ruling.rule == RuleId::RUNS_LATER && self.gate.must_ask(ruling);
            let Some(script) = asks
                .then(|| self.script_around(actor, change, call))
                .flatten()
            else {
                return true;
            };
            let mut files = lock(&self.postponed.files);
            let Some(files) = files.get_mut(&script.process.pid) else {
                unwatched = Some(script);
                return true;
            };
            if files.len() % FEW == 0 {
                files.retain(|file| {
                    !paths::is_absent(file) || call.iter().any(|it| it.path == *file)
                });
            }
            files.insert(change.path.clone());
            false
        });
        let (script, guard) = unwatched.zip(self.this.upgrade())?;
        Some(Review::Ask(Box::new(move |_| {
            let (mut files, pid) = (lock(&guard.postponed.files), script.process.pid);
            if files.contains_key(&pid) {
                return true;
            }
            let watcher = guard.clone();
            let is_watched = thread::Builder::new()
                .spawn(move || watcher.watch(&script))
                .is_ok();
            if is_watched {
                guard.postponed.open.fetch_add(1, SeqCst);
                files.insert(pid, BTreeSet::new());
            }
            is_watched
        })))
    }

    /// The script that made the repository which holds the change, unless the owner's own git
    /// would meet the change from outside it.
    fn script_around(&self, actor: &Actor, change: &Change, call: &[Change]) -> Option<Ancestor> {
        let project = self.gate.project();
        let folders = change.path.ancestors().skip(1);
        let folders = folders.take_while(|it| it.starts_with(project) && *it != project);
        // One that is being moved has not arrived yet.
        let holds_git = |it: &Path| {
            let dot_git = it.join(".git");
            change.path.starts_with(&dot_git) || !paths::is_absent(&dot_git)
        };
        let is_top = |it: &&Path| !it.ends_with(".git") && (holds_git(it) || is_git_folder(it));
        let top = folders.filter(is_top).last()?;
        let source = call
            .first()
            .filter(|it| it.renamed_to.as_deref() == Some(top));
        let script = self
            .scratch
            .maker_of(source.map_or(top, |it| &it.path), actor)?;
        let is_apart = !top
            .strip_prefix(project)
            .ok()?
            .iter()
            .any(|it| it == ".git")
            && !self.leads_to_submodule(top)
            && !self.runs_later.is_reached_from_outside(&change.path, top);
        (is_apart && script.process.is_alive() && !self.git.runs(&script)).then_some(script)
    }

    fn watch(&self, script: &Ancestor) {
        while script.process.is_alive() {
            thread::sleep(LOOK_EVERY);
        }
        let renamed = self.set_aside(script.process.pid);
        if let [(first, aside), others @ ..] = &renamed[..] {
            let words = vec!["keep".into(), first.into()];
            let more = match others.len() {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            let what = format!(
                "keeps hooks or settings that `{}` has left in a repository of its own making",
                Shown::command(&script.argv[..script.argv.len().min(2)])
            );
            let question = Question {
                rulings: vec![(self.gate.policy()).effect(
                    RuleId::RUNS_LATER,
                    &what,
                    self.gate.project(),
                )],
                shown: Shown::command(&words).followed_by("", &Shown::text(more.as_ref())),
                action: RawAction::words(Kind::Write, words),
                is_recorded: true,
                cwd: self.gate.project(),
            };
            if self
                .gate
                .try_to_allow(&question, &(|| true, |_: &str| ()))
                .is_ok()
            {
                let _turn = self.postponed.between_calls();
                renamed
                    .iter()
                    .for_each(|(file, aside)| _ = self.rename_in_journal(aside, file));
            } else {
                self.gate.note_refusal();
                self.gate.notify(format!(
                    "refused ({}): what a script left to run later is renamed, and does nothing: {}{more}",
                    RuleId::RUNS_LATER,
                    Shown::text(aside.as_os_str())
                ));
            }
        }
        self.postponed.open.fetch_sub(1, SeqCst);
    }

    /// Returns each file's name and its new one.
    fn set_aside(&self, script: u32) -> Vec<(PathBuf, PathBuf)> {
        let _turn = self.postponed.between_calls();
        // No session can have put something in the way of this name.
        let suffix = format!("unapproved-{}", zapbox_store::new_id());
        let rename = |file: PathBuf| {
            let aside = file.with_added_extension(&suffix);
            self.rename_in_journal(&file, &aside)
                .then_some((file, aside))
        };
        let left = lock(&self.postponed.files).remove(&script);
        left.into_iter().flatten().filter_map(rename).collect()
    }

    /// It counts as the session's change, so that an undo takes the repository away whole.
    fn rename_in_journal(&self, from: &Path, to: &Path) -> bool {
        if paths::is_absent(from) {
            return false;
        }
        let _ = self.journal.before_move(from, to, false);
        let is_renamed = zapbox_undo::rename(from, to).is_ok();
        self.journal.after(is_renamed, false);
        is_renamed
    }

    /// For a session that is ended before its questions are put.
    pub fn set_aside_all(&self) {
        let scripts = Vec::from_iter(lock(&self.postponed.files).keys().copied());
        scripts.into_iter().for_each(|it| drop(self.set_aside(it)));
    }
}
