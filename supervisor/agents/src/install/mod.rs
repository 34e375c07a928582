//! Saves zapbox's hook in an agent's own settings, and takes it out again.

mod json;

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Agent, Error};
pub(crate) use json::JsonHookFile;

const LARGEST_FILE: u64 = 8 << 20;
const BOM: &str = "\u{feff}";

/// Why a file's text cannot be edited.
pub type Problem = Box<dyn std::error::Error>;

/// The file that holds an agent's installed hook. An absent file is edited as an empty one.
pub trait HookFile {
    /// Its path below the agent's folder.
    fn name(&self) -> &'static str;

    /// The `text` of `file` with a hook that calls `zapbox`.
    fn add(&self, text: &str, file: &Path, zapbox: &Path) -> Result<String, Problem>;

    /// The `text` of `file` without the hook, and without whatever that leaves empty.
    fn remove(&self, text: &str, file: &Path) -> Result<String, Problem>;
}

/// An edit of one file, worked out but not yet made.
pub struct Change {
    /// With links resolved, so that a file kept among dotfiles is edited where it lies.
    pub file: PathBuf,
    /// `None` is a file that does not exist.
    pub before: Option<String>,
    pub after: Option<String>,
    backup: Backup,
}

#[derive(PartialEq)]
enum Backup {
    Make,
    Leave,
    Remove,
}

impl Change {
    /// Adds the hook, or points one that is there at this `zapbox`.
    pub fn install(agent: &dyn Agent, folder: &Path, zapbox: &Path) -> Result<Change, Error> {
        let (hook, file) = (agent.hook_file(), &folder.join(agent.hook_file().name()));
        let remove = |text: &str| edit(file, text, |text| hook.remove(text, file));
        let mut change = Change::none(file)?;
        let before = change.before.as_deref().unwrap_or_default();
        change.after = Some(edit(file, before, |text| hook.add(text, file, zapbox))?);
        // The backup stays what the file was before it first had a hook.
        if change.before.is_some() && remove(before)? == before {
            change.backup = Backup::Make;
        }
        Ok(change)
    }

    /// Removes the hook. If nothing else has changed, the file becomes what it was, byte for byte.
    pub fn uninstall(agent: &dyn Agent, folder: &Path, zapbox: &Path) -> Result<Change, Error> {
        let (hook, file) = (agent.hook_file(), &folder.join(agent.hook_file().name()));
        let add = |text: &str| edit(file, text, |text| hook.add(text, file, zapbox));
        let remove = |text: &str| edit(file, text, |text| hook.remove(text, file));
        let mut change = Change::none(file)?;
        let before = change.before.as_deref().unwrap_or_default();
        let without = remove(before)?;
        if without == before {
            return Ok(change);
        }
        let original = read(&backup_of(&change.file))?;
        let round_trip = add(original.as_deref().unwrap_or_default()).and_then(|it| remove(&it));
        if round_trip.is_ok_and(|text| text == without) {
            (change.after, change.backup) = (original, Backup::Remove);
        } else {
            change.after = Some(without);
        }
        Ok(change)
    }

    fn none(file: &Path) -> Result<Change, Error> {
        let file = file.canonicalize().unwrap_or_else(|_| file.to_owned());
        let before = read(&file)?;
        Ok(Change {
            file,
            after: before.clone(),
            before,
            backup: Backup::Leave,
        })
    }

    /// Where [`Change::apply`] saves a copy of the file as it is, if it does.
    pub fn new_backup(&self) -> Option<PathBuf> {
        (self.backup == Backup::Make).then(|| backup_of(&self.file))
    }

    pub fn apply(&self) -> Result<(), Error> {
        let permissions = fs::metadata(&self.file).ok().map(|old| old.permissions());
        let set = |path: &Path, text: &Option<String>| {
            replace(path, text.as_deref(), permissions.clone()).map_err(Error::writing(path))
        };
        // The backup is made first and removed last, so that a crash loses nothing.
        if let Some(backup) = self.new_backup() {
            set(&backup, &self.before)?;
        }
        set(&self.file, &self.after)?;
        if self.backup == Backup::Remove {
            set(&backup_of(&self.file), &None)?;
        }
        Ok(())
    }
}

/// Applies `change` to the `text` of `file`, and keeps its byte order mark.
fn edit(
    file: &Path,
    text: &str,
    change: impl FnOnce(&str) -> Result<String, Problem>,
) -> Result<String, Error> {
    let (mark, text) = text.split_at(if text.starts_with(BOM) { BOM.len() } else { 0 });
    let edited = change(text).map_err(|problem| unusable(file, problem))?;
    Ok(format!("{mark}{edited}"))
}

fn backup_of(file: &Path) -> PathBuf {
    file.with_added_extension("before-zapbox")
}

fn read(file: &Path) -> Result<Option<String>, Error> {
    let text = match fs::metadata(file) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound && !file.is_symlink() => {
            return Ok(None);
        }
        Ok(found) if !found.is_file() || found.len() > LARGEST_FILE => {
            return Err(unusable(file, "it is not a file of up to 8 MiB"));
        }
        _ => fs::read_to_string(file),
    };
    text.map(Some).map_err(|cause| unusable(file, cause))
}

/// Replaces the file in one step, or removes it. A new file is private.
fn replace(file: &Path, text: Option<&str>, permissions: Option<Permissions>) -> io::Result<()> {
    let text = match text {
        Some(text) => text,
        None if file.exists() => return fs::remove_file(file),
        None => return Ok(()),
    };
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    if let Some(permissions) = permissions {
        draft.as_file().set_permissions(permissions)?;
    }
    draft.as_file().sync_all()?;
    draft.persist(file)?;
    Ok(())
}

fn unusable(file: &Path, problem: impl ToString) -> Error {
    Error::Settings {
        path: file.to_owned(),
        problem: problem.to_string().trim_end().to_owned(),
    }
}
