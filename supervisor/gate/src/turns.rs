//! A checkpoint before each of the agent's turns, labelled with its prompt.

use zapbox_base::Shown;
use zapbox_undo::Unsaved;

use crate::{Gate, Redactor};

/// In characters.
const LONGEST_PROMPT: usize = 80;

impl Gate {
    /// Returns the checkpoint's number, and whether it is whole. `None` without the file broker.
    pub fn begin_turn(&self, prompt: &str) -> Option<(usize, Result<(), Unsaved>)> {
        let prompt = first_line(self.redactor(), prompt);
        Some((self.journal()?).checkpoint(&format!("before the turn \"{prompt}\"")))
    }

    /// The prompt goes on whatever happens here.
    pub(crate) fn hear_of_turn(&self, prompt: &str) -> bool {
        if !self.0.has_host
            && let Some((_, Err(cause))) = self.begin_turn(prompt)
        {
            (self.0.desk).notify(format!(
                "the checkpoint before this turn is not whole: {cause}"
            ));
        }
        true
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
