//! `floor:rm-rf`: whether all that it removes is the session's own, and whether undo keeps the rest.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use zapbox_base::{Shown, paths};
use zapbox_policy::{RuleId, Ruling, Subject};

use crate::FileGuard;
use crate::files::Keeping;
use crate::machine::{MOST_ENTRIES, Scratch, is_born_since};

/// Keeps the allowance `floor:rm-rf:own` in the owner's configuration.
pub type SaveOwn = Box<dyn Fn() -> Result<(), String> + Send + Sync>;

pub struct Removals {
    pub scratch: Arc<Scratch>,
    /// `None` without the file broker. Nothing then tells the session's files from the owner's.
    pub files: Option<Arc<FileGuard>>,
    pub save_own: SaveOwn,
}

/// What a look at every entry has found.
#[derive(Default)]
struct Found {
    has_others_work: bool,
    /// The first place of which undo keeps nothing.
    unkept: Option<PathBuf>,
}

impl Removals {
    /// For a command that is about to run. It replaces what an earlier call has found.
    pub(super) fn describe(&self, ruling: &mut Ruling) {
        if ruling.rule != RuleId::RM_RF {
            return;
        }
        let found = match &ruling.subject {
            Some(Subject::Trees(trees)) => self.look_through(trees),
            _ => None,
        };
        ruling.scope.is_own = found.as_ref().is_some_and(|it| !it.has_others_work);
        ruling.details = match found.map(|it| it.unkept) {
            _ if ruling.scope.is_own => {
                Some("All that it removes is absent, disposable or made in this session.".into())
            }
            _ if self.files.is_none() => Some(NO_UNDO.into()),
            Some(None) => Some("`zapbox undo` can bring it back.".into()),
            Some(Some(unkept)) => Some(format!(
                "Undo does not keep {}, so that cannot be taken back.",
                Shown::text(unkept.as_os_str())
            )),
            None => None,
        };
    }

    /// For a whole command line. Its earlier steps may change the targets, so nothing is said of them.
    pub(super) fn describe_in_line(&self, ruling: &mut Ruling) {
        if ruling.rule == RuleId::RM_RF && self.files.is_none() {
            ruling.details = Some(NO_UNDO.into());
        }
    }

    /// It follows no link, as `rm` follows none. `None` if some of it cannot be seen.
    fn look_through(&self, trees: &[PathBuf]) -> Option<Found> {
        let (mut found, mut ahead, mut room) = (Found::default(), trees.to_vec(), MOST_ENTRIES);
        ahead.retain(|tree| !tree.starts_with(&self.scratch.temp));
        while let Some(path) = ahead.pop() {
            let status = match fs::symlink_metadata(&path) {
                _ if paths::depends_on_caller(&path) => return None,
                Ok(status) => status,
                Err(_) if paths::is_absent(&path) => continue,
                Err(_) => return None,
            };
            let files = self.files.as_ref()?;
            // An old file keeps its time of birth when it is moved or linked into a new folder.
            let is_new = is_born_since(&path, &status, self.scratch.session_start);
            let keeping = match self.is_reviewed(&path) {
                true => files.keeping(&path, status.is_dir()),
                false => Keeping::Unreviewed,
            };
            found.has_others_work |= match keeping {
                Keeping::Disposable => false,
                Keeping::Unreviewed => !is_new,
                Keeping::Journaled => !(is_new && files.journal().is_own(&path)),
                Keeping::AgentState => true,
            };
            if keeping != Keeping::Journaled {
                found.unkept.get_or_insert(path.clone());
            }
            // The journal has whatever was moved into a disposable folder.
            if status.is_dir() && (keeping != Keeping::Disposable || files.journal().has(&path)) {
                for entry in fs::read_dir(&path).ok()? {
                    room = room.checked_sub(1)?;
                    ahead.push(entry.ok()?.path());
                }
            }
        }
        Some(found)
    }

    fn is_reviewed(&self, path: &Path) -> bool {
        (self.scratch.areas.as_ref()).is_some_and(|areas| areas.reviews(path))
    }
}

const NO_UNDO: &str = "This session has no undo, so it cannot be taken back.";
