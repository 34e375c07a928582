//! What the gate puts in the ledger.
//!
//! Whoever decides only copies the facts into a queue. A thread of its own scrubs and writes them a
//! moment later, and an ask or the session's end writes them first, so the ledger keeps their order.

mod issuers;
mod note;
mod queue;
mod redactor;
mod writer;

use std::ffi::OsString;
use std::path::Path;

use zapbox_base::Shown;
use zapbox_policy::Ruling;
use zapbox_store::ledger::{Kind, Verdict};

pub(crate) use issuers::Issuers;
pub(crate) use note::{Deed, Note};
pub(crate) use queue::{Ask, Recorder};
pub use redactor::Redactor;
pub(crate) use writer::write_in_background;

use crate::decide::POSTURE;
use crate::hook::AGENT_PERMISSION;
use crate::{Asker, Gate};

/// The rule of a refusal that comes from the ledger itself.
const UNRECORDED: &str = "ledger:unwritable";
const OUTSIDE_WRITE: &str = "never:outside-write";

impl Gate {
    /// Records an action that no rule objects to. It must not run if this returns false.
    pub(crate) fn record_routine(&self, deed: Deed, cwd: &Path, asker: &dyn Asker) -> bool {
        let note = Note::new(deed, cwd, Verdict::Allow);
        let recorded = self.record_allowed(note);
        recorded.inspect_err(|refusal| asker.tell(refusal)).is_ok()
    }

    /// The error is the refusal to tell: nothing is allowed that cannot be recorded.
    pub(crate) fn record_allowed(&self, note: Note) -> Result<(), String> {
        self.0.desk.recorder.add(note).map_err(|note| {
            self.record_denial(
                note.deed,
                &note.cwd,
                UNRECORDED,
                "the ledger cannot be written",
            );
            self.note_refusal();
            crate::words::UNRECORDED.to_owned()
        })
    }

    /// Records a refusal that no probe settled.
    pub(crate) fn record_denial(&self, deed: Deed, cwd: &Path, rule: &str, reason: &str) {
        let note = Note::new(deed, cwd, Verdict::Deny).because(rule, reason);
        self.0.desk.recorder.add_denial(note);
    }

    /// A change to a file that was refused, such as `write` and its path.
    pub(crate) fn record_refused_change(&self, what: &str, path: &Path) {
        let words = what.split(' ').map(OsString::from).chain([path.into()]);
        let deed = Deed::words(Kind::Write, words.collect());
        let project = &self.0.scratch.project;
        self.record_denial(deed, project, OUTSIDE_WRITE, "outside the boundary");
    }

    /// Makes text fit for the state folder.
    pub fn redactor(&self) -> &Redactor {
        &self.0.desk.recorder.redactor
    }
}

/// The flag that would have answered this ruling in advance, if there is one.
pub(crate) fn quieted_by(ruling: &Ruling) -> Option<String> {
    match &ruling.scope.destination {
        Some(destination) => Some(format!("--allow-host {destination}")),
        None if ruling.scope.forced => None,
        None => flag_for(&ruling.rule),
    }
}

/// The flag of `zapbox run` that quiets a rule. None answers what the agent itself asks.
pub fn flag_for(rule: &str) -> Option<String> {
    match rule {
        POSTURE => Some("--probe no".to_owned()),
        _ if rule.starts_with(AGENT_PERMISSION) => None,
        _ => Some(format!("--approve {}", Shown::command(&[rule.into()]))),
    }
}
