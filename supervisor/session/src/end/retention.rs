//! How long what sessions leave in the state folder is kept.

use std::path::PathBuf;
use std::time::Duration;

use zapbox_base::Clock;
use zapbox_gate::Gate;

use crate::{ChatTables, Error, diagnostics};

pub struct Retention {
    pub state: PathBuf,
    /// For journals and diagnostics.
    pub undo: Duration,
    pub ledger: Duration,
    pub chat: ChatTables,
}

impl Retention {
    /// Removes what has been kept for long enough. Call it when the session has ended.
    pub fn prune(&self, gate: &Gate, clock: &Clock) -> Result<(), Error> {
        zapbox_undo::Journals(self.state.join(zapbox_store::JOURNALS))
            .prune(self.undo, clock.now());
        diagnostics::prune(&self.state, self.undo, clock.now());
        Ok(gate.prune_ledger(self.ledger, self.chat.forget)?)
    }
}
