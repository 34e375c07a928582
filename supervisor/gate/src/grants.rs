//! What an answer leaves behind, so that one action is one question.
//!
//! One command passes several layers: a wrapper script, the shim, the exec gate, and git again
//! when it expands an alias. All of them are the process that was answered, or its descendants.
//! The same command run again is another process, and so a new question.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use zapbox_sandbox::Process;

/// After a refusal a PATH search goes straight on to the next match. A later try asks anew.
const PATH_SEARCH: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Grants {
    approved: Vec<(Process, Vec<OsString>)>,
    refused: Vec<(Process, Vec<OsString>, Instant)>,
}

impl Grants {
    pub fn approve(&mut self, holder: Process, action: Vec<OsString>) {
        self.approved.retain(|(holder, _)| holder.is_alive());
        self.approved.push((holder, action));
    }

    pub fn covers(&self, caller: Process, action: &[OsString]) -> bool {
        let mut holders = self
            .approved
            .iter()
            .filter(|(_, approved)| approved == action);
        holders.any(|(holder, _)| caller.lineage().any(|ancestor| ancestor == *holder))
    }

    pub fn refuse(&mut self, caller: Process, action: Vec<OsString>) {
        self.refused
            .retain(|(.., when)| when.elapsed() < PATH_SEARCH);
        self.refused.push((caller, action, Instant::now()));
    }

    pub fn just_refused(&self, caller: Process, action: &[OsString]) -> bool {
        self.refused.iter().any(|(process, refused, when)| {
            *process == caller && refused == action && when.elapsed() < PATH_SEARCH
        })
    }
}
