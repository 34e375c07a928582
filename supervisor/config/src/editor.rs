//! `zapbox config edit`: the user's editor works on a draft, which replaces the file if it is valid.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::file::{decode, read_bounded};
use super::{File, write};
use crate::{Error, shown};

const TEMPLATE: &str = include_str!("template.toml");

impl File<'_> {
    /// Returns whether the file changed. `editor` lets the user change a draft, and `again` is asked
    /// whether to go back to a broken one.
    pub fn edit(
        &self,
        editor: impl Fn(&Path) -> Result<(), String>,
        again: impl Fn(&Error) -> bool,
    ) -> Result<bool, Error> {
        write::refuse_in_session(self.context)?;
        let old = self.bytes()?;
        let start = match &old[..] {
            [] => TEMPLATE.as_bytes(),
            old => old,
        };
        // Not in the project or in /tmp, where a session could change it on the way.
        let draft = make_draft(&self.context.folders.config, start);
        let draft = draft.map_err(|cause| self.unwritten(cause))?;

        let revise = || loop {
            editor(&draft).map_err(|problem| self.unwritten(problem))?;
            let new = read_bounded(&draft, true).map_err(|cause| self.unwritten(cause))?;
            let text = decode(new.clone()).map_err(|problem| self.broken(problem));
            match text.and_then(|text| self.check(&text)) {
                Err(error) if again(&error) => {}
                checked => return checked.map(|()| new),
            }
        };
        let outcome = revise().and_then(|new| {
            if new == start {
                return Ok(false);
            }
            let lock = self.lock()?;
            if self.bytes()? != old {
                return Err(self.unwritten("something else changed it while you were editing"));
            }
            self.save(&lock, &new).map(|()| true)
        });
        match outcome {
            Err(error) if fs::read(&draft).is_ok_and(|typed| typed != start) => {
                let draft = shown(&draft);
                Err(Error::Setting(format!(
                    "{error}\nThe file is as it was. Your text is kept in {draft}"
                )))
            }
            outcome => {
                let _ = fs::remove_file(&draft);
                outcome
            }
        }
    }
}

fn make_draft(folder: &Path, text: &[u8]) -> io::Result<PathBuf> {
    write::make_private_folder(folder)?;
    let mut draft = tempfile::Builder::new()
        .prefix("draft-")
        .suffix(".toml")
        .tempfile_in(folder)?;
    draft.write_all(text)?;
    // The file stays from here on, so that no error and no signal loses what the user typed.
    Ok(draft.keep()?.1)
}
