//! A checkpoint before each of the agent's turns, labelled with its prompt.

use zapbox_policy::Shown;
use zapbox_store::Unsaved;

use crate::{Gate, Redactor};

/// In characters.
const LONGEST_PROMPT: usize = 80;

impl Gate {
    /// Does nothing without the file broker. After an error the checkpoint is there, but not whole.
    pub fn begin_turn(&self, prompt: &str) -> Result<(), Unsaved> {
        let Some(journal) = self.journal() else {
            return Ok(());
        };
        let prompt = first_line(self.redactor(), prompt);
        journal.checkpoint(&format!("the turn \"{prompt}\""))
    }

    /// The prompt goes on whatever happens here.
    pub(crate) fn hear_of_turn(&self, prompt: &str) -> bool {
        if !self.0.has_host
            && let Err(cause) = self.begin_turn(prompt)
        {
            (self.0.desk).notify(format!(
                "the checkpoint before this turn is not whole: {cause}"
            ));
        }
        true
    }
}

/// Scrubbed before it is cut, since half a key is not recognised.
fn first_line(redactor: &Redactor, prompt: &str) -> Shown {
    // An owner who keeps no commands in the ledger wants no prompts kept either.
    let text = redactor.text(if redactor.hashes { "..." } else { prompt });
    let mut line = text.trim().lines().next().unwrap_or_default().to_owned();
    if let Some((end, _)) = line.char_indices().nth(LONGEST_PROMPT) {
        line.replace_range(end.., "...");
    }
    Shown::text(line.as_ref())
}
