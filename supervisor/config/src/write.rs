//! Replaces a configuration file: under a lock, only with valid text, and all at once.

use std::fs::{self, DirBuilder, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;
use toml_edit::DocumentMut;
use zapbox_base::Context;
use zapbox_base::paths::resolve;

use super::file::LARGEST;
use super::{Config, File, parse};
use crate::Error;

/// Bounded, because a session can hold a lock on the project's folder.
const LOCK_WAIT: Duration = Duration::from_secs(30);
pub const PRIVATE: u32 = 0o600;
/// A project's file is meant to be shared.
const SHARED: u32 = 0o644;

impl File<'_> {
    /// Edits the file as TOML. The old text may have a bad value, as long as the new has none.
    pub(super) fn change<T>(
        &self,
        edit: impl FnOnce(&mut DocumentMut) -> Result<T, String>,
    ) -> Result<T, Error> {
        let lock = self.lock()?;
        let old = self.read()?;
        let document =
            parse::document(&old, self.context).map_err(|problem| self.broken(problem))?;
        let mut document = document.into_mut();
        let before = document.to_string();
        let outcome = edit(&mut document).map_err(Error::Setting)?;
        let mut new = document.to_string();
        self.check(&new)?;
        if new != before {
            if old.contains("\r\n") {
                new = new.replace("\r\n", "\n").replace('\n', "\r\n");
            }
            self.save(&lock, new.as_bytes())?;
        }
        Ok(outcome)
    }

    /// Whether a session could start with this text in the file.
    pub(super) fn check(&self, text: &str) -> Result<(), Error> {
        Config::default().merge(self, text, false).map(drop)
    }

    /// The folder is locked, since the file itself is replaced.
    pub(super) fn lock(&self) -> Result<fs::File, Error> {
        refuse_in_session(self.context)?;
        let made = match self.project {
            None => make_private_folder(folder_of(&self.path)),
            Some(_) => Ok(()),
        };
        (made.and_then(|()| lock(folder_of(&self.target())))).map_err(|cause| self.unwritten(cause))
    }

    pub(super) fn save(&self, _lock: &fs::File, bytes: &[u8]) -> Result<(), Error> {
        if bytes.len() > LARGEST {
            return Err(self.unwritten("it is larger than the limit of 1 MiB"));
        }
        let mode = self.project.map_or(PRIVATE, |_| SHARED);
        replace(&self.target(), bytes, mode).map_err(|cause| self.unwritten(cause))
    }

    /// The user's file is often a link into a dotfiles folder, and stays one.
    fn target(&self) -> PathBuf {
        match self.project {
            None => resolve(&self.path),
            Some(_) => self.path.clone(),
        }
    }

    pub(super) fn unwritten(&self, cause: impl std::fmt::Display) -> Error {
        Error::Setting(format!("cannot change {self}: {cause}"))
    }
}

/// Only a better message: it is the sandbox that closes these files to a session.
pub fn refuse_in_session(context: &Context) -> Result<(), Error> {
    let refusal = "a session cannot change rules or trust; the owner can, outside it";
    match context.is_in_session() {
        true => Err(Error::Setting(refusal.into())),
        false => Ok(()),
    }
}

pub fn make_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// A reader, or a crash, finds the old file or the new one and never a part.
pub fn replace(target: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let mut draft = NamedTempFile::new_in(folder_of(target))?;
    draft.write_all(bytes)?;
    let written = draft.as_file();
    written.set_permissions(Permissions::from_mode(mode))?;
    written.sync_all()?;
    draft.persist(target)?;
    Ok(())
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

pub(super) fn lock(folder: &Path) -> io::Result<fs::File> {
    let folder = fs::File::open(folder)?;
    let start = Instant::now();
    loop {
        match folder.try_lock() {
            Ok(()) => return Ok(folder),
            Err(TryLockError::Error(cause)) => return Err(cause),
            Err(TryLockError::WouldBlock) if start.elapsed() > LOCK_WAIT => {
                return Err(io::Error::other("another process keeps its folder locked"));
            }
            Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(5)),
        }
    }
}
