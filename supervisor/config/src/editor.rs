//! `zapbox config edit`: the user's editor works on a draft, which replaces the file if it is valid.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use zapbox_base::{Environment, Shown};

use super::file::{decode, read_bounded};
use super::{File, write};
use crate::Error;

const TEMPLATE: &str = include_str!("template.toml");

impl File<'_> {
    /// Returns whether the file changed. `again` is asked whether to go back to a broken draft.
    pub fn edit(&self, again: impl Fn(&Error) -> bool) -> Result<bool, Error> {
        write::refuse_in_session(self.context)?;
        let old = self.bytes()?;
        let start = match &old[..] {
            [] => TEMPLATE.as_bytes(),
            old => old,
        };
        // Not in the project or in /tmp, where a session could change it on the way.
        let draft = make_draft(&self.context.folders.config, start);
        let draft = draft.map_err(|cause| self.unwritten(cause))?;

        let outcome = self.revise(&draft, again).and_then(|new| {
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
                let draft = Shown::text(draft.as_os_str());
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

    /// Runs the editor until the draft is valid, or the user gives up.
    fn revise(&self, draft: &Path, again: impl Fn(&Error) -> bool) -> Result<Vec<u8>, Error> {
        loop {
            run_editor(draft, &self.context.env).map_err(|problem| self.unwritten(problem))?;
            let new = read_bounded(draft, true).map_err(|cause| self.unwritten(cause))?;
            let text = decode(new.clone()).map_err(|problem| self.broken(problem));
            match text.and_then(|text| self.check(&text)) {
                Ok(()) => return Ok(new),
                Err(error) if again(&error) => {}
                Err(error) => return Err(error),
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

/// As git does it: the variable is a shell command, and the file's name is its last argument.
fn run_editor(draft: &Path, env: &Environment) -> Result<(), String> {
    let named = env.non_empty("VISUAL").or(env.non_empty("EDITOR"));
    let mut script = named.map_or("vi".into(), OsString::from);
    let editor = Shown::text(&script);
    script.push(" \"$1\"");
    let mut shell = Command::new("/bin/sh");
    match shell.arg("-c").arg(script).arg("sh").arg(draft).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!(
            "`{editor}` failed ({status}); EDITOR names the editor"
        )),
        Err(cause) => Err(format!("cannot start `{editor}`: {cause}")),
    }
}
