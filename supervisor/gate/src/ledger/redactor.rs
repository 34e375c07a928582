//! Makes text fit to be kept: scrubbed, then cut, or only hashed.

use std::ffi::OsString;
use std::path::Path;

use zapbox_base::Shown;
use zapbox_base::secrets::scrub;
use zapbox_store::ledger::Action;

/// In bytes.
const LONGEST: usize = 8 << 10;

#[derive(Clone)]
pub struct Redactor {
    /// The session's own secrets, which may look like no known kind.
    pub secrets: Vec<String>,
    /// `ledger.commands = "hash"`.
    pub hashes: bool,
}

impl Redactor {
    /// Each word is scrubbed before quoting can disguise a secret, and then the line, where a flag
    /// stands beside its value.
    pub fn command(&self, argv: &[OsString]) -> Action {
        let clean = |word: &OsString| {
            let text = word.to_string_lossy();
            match scrub(&text, &self.secrets) {
                clean if clean == text => word.clone(),
                clean => clean.into_owned().into(),
            }
        };
        let words: Vec<OsString> = argv.iter().map(clean).collect();
        self.action(&Shown::command(&words).to_string())
    }

    /// The hash is of the scrubbed text, so that a weak password cannot be guessed from it.
    pub fn action(&self, text: &str) -> Action {
        if self.hashes {
            Action::hash_of(&scrub(text, &self.secrets))
        } else {
            Action::Text(self.text(text))
        }
    }

    /// Scrubbed before it is cut, since half a key is not recognised.
    pub fn text(&self, text: &str) -> String {
        let text = scrub(text, &self.secrets);
        let (kept, rest) = text.split_at(text.floor_char_boundary(LONGEST));
        match rest.len() {
            0 => kept.to_owned(),
            more => format!("{kept} [cut: {more} more bytes]"),
        }
    }

    pub fn path(&self, path: &Path) -> String {
        self.text(&path.to_string_lossy())
    }
}
