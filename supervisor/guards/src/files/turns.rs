//! A checkpoint before each of the agent's turns, labelled with its prompt.

use zapbox_base::Shown;
use zapbox_gate::Redactor;
use zapbox_undo::Unsaved;

use super::FileGuard;

/// In characters.
const LONGEST_PROMPT: usize = 80;

impl FileGuard {
    /// Returns the checkpoint's number, and whether it is whole.
    pub fn begin_turn(&self, prompt: &str) -> (usize, Result<(), Unsaved>) {
        let prompt = first_line(self.gate.redactor(), prompt);
        self.journal
            .checkpoint(&format!("before the turn \"{prompt}\""))
    }

    /// For a turn that a hook reports.
    pub(crate) fn note_turn(&self, prompt: &str) {
        if let (_, Err(cause)) = self.begin_turn(prompt) {
            let line = format!("the checkpoint before this turn is not whole: {cause}");
            self.gate.notify(line);
        }
    }
}

/// Scrubbed before it is cut, since half a key is not recognised.
pub(crate) fn first_line(redactor: &Redactor, prompt: &str) -> Shown {
    // An owner who keeps no commands in the ledger wants no prompts or messages kept either.
    let text = redactor.text(if redactor.hashes { "..." } else { prompt });
    let mut line = text.trim().lines().next().unwrap_or_default().to_owned();
    if let Some((end, _)) = line.char_indices().nth(LONGEST_PROMPT) {
        line.replace_range(end.., "...");
    }
    Shown::text(line.as_ref())
}
