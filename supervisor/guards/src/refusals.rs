//! The changes outside the boundary that a session tried to make: who hears of each, and what would allow it.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use nix::unistd::{AccessFlags, access, geteuid};
use zapbox_base::{Opening, OpeningKind, Shown, paths};
use zapbox_gate::{GateHandle, RawAction, lock};
use zapbox_policy::{RuleId, Ruling, Subject};
use zapbox_profiles::Resolved;
use zapbox_sandbox::files::{Actor, MAKE_FOLDER};
use zapbox_store::ledger;

use crate::machine::Scratch;
use crate::reads::is_named_by;

/// Further paths are counted under the root folder.
const MOST_PATHS: usize = 1000;
/// The owner is interrupted this often at most. The session's end names the rest.
const MOST_NOTICES: usize = 5;
/// The verbs of the changes that need the folder around their path.
const NAMING: [&str; 4] = ["create", "remove", "rename", "edit"];

pub struct Refusals {
    gate: GateHandle,
    scratch: Arc<Scratch>,
    /// The private home.
    home: PathBuf,
    /// The starts of paths at which a refusal is expected.
    quiet: Vec<PathBuf>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Those that matter.
    refused: BTreeMap<(PathBuf, &'static str), Option<Opening>>,
    /// All, so that the ledger grows no faster than this.
    recorded: BTreeSet<(PathBuf, &'static str)>,
    announced: Vec<Opening>,
    last_told: Option<u32>,
}

impl Refusals {
    pub fn new(gate: GateHandle, scratch: Arc<Scratch>, profile: &Resolved) -> Arc<Refusals> {
        Arc::new(Refusals {
            gate,
            scratch,
            home: profile.home.path.clone(),
            quiet: profile.quiet.clone(),
            state: Mutex::default(),
        })
    }

    /// A line for each that matters, for the session's end.
    pub fn summary(&self) -> Vec<String> {
        let writable = &self.gate.policy().places().writable;
        let is_open = |path: &Path| writable.iter().any(|root| path.starts_with(root));
        let line = |((path, what), opening): (&(PathBuf, &str), &Option<Opening>)| match opening {
            Some(_) if is_open(path) => {
                format!("{}; it has been allowed since", refused(what, path))
            }
            Some(opening) => format!("{}; {} would allow it", refused(what, path), opening.flag()),
            None => format!("{}; no flag allows it", refused(what, path)),
        };
        lock(&self.state).refused.iter().map(line).collect()
    }

    /// The program sees only "Permission denied", and may go on without a word. So its first refusal
    /// that matters is explained on its standard error.
    pub(crate) fn by_broker(&self, actor: &Actor, path: &Path, what: &'static str) {
        let path = &self.in_real_home(path);
        // What would have failed outside zapbox too is news only if a command was told to do it.
        let is_owners = self.is_owners(path, what);
        let is_routine = self.is_quiet(path) || !(is_owners || is_named_by(actor, path));
        self.record(path, what, is_routine);
        if !is_routine && let Some(wording) = self.scratch.wording(actor, path) {
            self.gate.count_never(&RuleId::OUTSIDE_WRITE, wording);
        }
        if is_routine || !is_owners {
            return;
        }
        let opening = self.opening(path, what);
        self.note(path, what, &opening);
        if lock(&self.state).last_told.replace(actor.thread()) != Some(actor.thread()) {
            let line = self.explanation(path, what, &opening);
            self.scratch.tell(actor, &format!("zapbox: {line}"));
        }
    }

    /// Adds the remedy to the reason of a command that is refused before it runs. `is_edit`: a tool
    /// is to save the file, which takes a second name beside it.
    pub(crate) fn by_rule(&self, ruling: &mut Ruling, is_edit: bool) {
        let Some(Subject::Trees(trees)) = ruling.subject.as_ref() else {
            return;
        };
        let Some(path) = trees
            .first()
            .filter(|_| ruling.rule == RuleId::OUTSIDE_WRITE)
        else {
            return;
        };
        let path = &self.in_real_home(path);
        let what = match paths::is_absent(path) && trees.len() == 1 && !is_edit {
            true => MAKE_FOLDER,
            false => "edit",
        };
        if self.is_owners(path, what)
            && let Some(opening) = self.opening(path, what)
        {
            ruling.reason += &format!(" {}", self.gate.remedy(&opening));
            self.note(path, what, &Some(opening));
        }
    }

    /// Tells the owner now of what `opening` would allow, unless they have heard of that. With no
    /// known agent, the command's own errors are on their screen.
    pub(crate) fn announce(&self, opening: &Opening, line: impl FnOnce() -> String) {
        let announced = &mut lock(&self.state).announced;
        if announced.len() < MOST_NOTICES && !announced.contains(opening) {
            announced.push(opening.clone());
            self.gate.notify_soon(line(), self.scratch.agent.is_none());
        }
    }

    fn note(&self, path: &Path, what: &'static str, opening: &Option<Opening>) {
        let mut state = lock(&self.state);
        if state.refused.len() < MOST_PATHS {
            (state.refused).insert((path.to_owned(), what), opening.clone());
        }
        drop(state);
        if let Some(known) = opening {
            self.announce(known, || self.explanation(path, what, opening));
        }
    }

    fn explanation(&self, path: &Path, what: &str, opening: &Option<Opening>) -> String {
        let remedy = opening.as_ref().map(|it| self.gate.remedy(it));
        let remedy = remedy.as_deref().unwrap_or("No flag allows it");
        format!("{}. {remedy}", refused(what, path))
    }

    fn record(&self, path: &Path, what: &'static str, is_routine: bool) {
        let (mut state, key) = (lock(&self.state), (path.to_owned(), what));
        let has_room = state.recorded.len() < MOST_PATHS || state.recorded.contains(&key);
        state.recorded.extend(has_room.then_some(key));
        drop(state);
        let reason = if is_routine {
            ledger::ROUTINE
        } else {
            "outside the boundary"
        };
        let (path, what) = if has_room {
            (path, what)
        } else {
            ("/".as_ref(), "change more below")
        };
        let words = what.split(' ').map(Into::into).chain([path.into()]);
        let action = RawAction::words(ledger::Kind::Write, words.collect());
        (self.gate).record_denial(action, self.gate.project(), &RuleId::OUTSIDE_WRITE, reason);
    }

    /// A name that the private home cannot have is one of the real home.
    fn in_real_home(&self, path: &Path) -> PathBuf {
        let home = &self.gate.policy().places().home;
        (path.strip_prefix(&self.home)).map_or(path.to_owned(), |below| home.join(below))
    }

    /// Programs try this in passing, and do without it.
    fn is_quiet(&self, path: &Path) -> bool {
        let bytes = path.as_os_str().as_bytes();
        (self.quiet.iter()).any(|it| bytes.starts_with(it.as_os_str().as_bytes()))
            || path.iter().any(|name| name == "__pycache__")
    }

    /// Otherwise it would have failed outside zapbox too.
    fn is_owners(&self, path: &Path, what: &str) -> bool {
        let existing = existing_part(path);
        access(existing, AccessFlags::W_OK).is_ok()
            || (what == "chmod"
                && existing
                    .metadata()
                    .is_ok_and(|it| it.uid() == geteuid().as_raw()))
            || existing.starts_with(&self.gate.policy().places().home)
    }

    /// The narrowest that lets the change, and those that go with it, be made.
    fn opening(&self, path: &Path, what: &str) -> Option<Opening> {
        let places = self.gate.policy().places();
        let can_open = |root: &&Path| {
            let mut closed = places.secrets.iter().chain(&places.own);
            !closed.any(|closed| closed.starts_with(root) || root.starts_with(closed))
        };
        let existing = existing_part(path);
        let absent = path.ancestors().find(|it| it.parent() == Some(existing));
        let folder = absent.map_or(path.parent(), |_| Some(existing));
        let alone = absent.or((!NAMING.contains(&what)).then_some(path));
        let is_wide = |it: &Path| places.project.starts_with(it) || it.ends_with("tmp");
        let git_folder = path.ancestors().find(|it| it.ends_with(".git"));
        let choices = [
            git_folder.and_then(Path::parent).filter(|it| !is_wide(it)),
            alone.filter(|it| !NAMING.contains(&what) || *it != path),
            folder.filter(|it| !is_wide(it)),
            alone.filter(|it| !is_temporary(it)),
            folder,
            alone,
        ];
        let mut choices = choices.into_iter().flatten();
        choices.find(can_open).map(|it| OpeningKind::Write.of(it))
    }
}

fn refused(what: &str, path: &Path) -> String {
    let path = Shown::text(path.as_os_str());
    format!("refused to {what} {path}, outside the boundary")
}

fn existing_part(path: &Path) -> &Path {
    let mut above = path.ancestors();
    above.find(|it| !paths::is_absent(it)).unwrap_or(path)
}

/// A program that saves by rename picks another such name the next time.
fn is_temporary(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.contains("tmp") || name.ends_with(".lock") || (name.len() == 9 && name.starts_with("sed"))
}
