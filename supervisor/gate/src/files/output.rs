//! Build output, which is neither journaled nor counted as a loss.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Mutex;
use std::{fs, io};

use zapbox_policy::Policy;

use crate::{lock, world};

/// Each folder is looked at once, before the session first changes anything in it. So a
/// CACHEDIR.TAG that the session plants does not take a folder out of the journal.
#[derive(Default)]
pub struct BuildOutput(Mutex<Known>);

#[derive(Default)]
struct Known {
    folders: HashMap<OsString, bool>,
    /// How many were left when the removed ones were last forgotten.
    lasting: usize,
}

/// Fewer folders than this are not worth looking through.
const FEW: usize = 256;

impl BuildOutput {
    /// Keeps memory level while folders come and go. One that still exists keeps its answer.
    pub fn forget_removed_folders(&self) {
        let Known { folders, lasting } = &mut *lock(&self.0);
        if folders.len() >= FEW.max(2 * *lasting) {
            let is_gone = |cause: io::Error| cause.kind() == io::ErrorKind::NotFound;
            folders.retain(|folder, _| !fs::symlink_metadata(folder).is_err_and(is_gone));
            *lasting = folders.len();
        }
    }

    /// Whether `folder` is build output, or lies in some.
    pub fn is(&self, folder: &Path, policy: &Policy) -> bool {
        let known = &mut lock(&self.0).folders;
        if let Some(answer) = known.get(folder.as_os_str()) {
            return *answer;
        }
        let places = policy.places();
        let root = places.projects_root.as_ref().unwrap_or(&places.project);
        // A project may itself be called `build`, and a branch too has a folder of its name.
        let inside = folder.ancestors().take_while(|above| {
            above.starts_with(root) && *above != root && *above != places.project
        });
        let mut inside: Vec<&Path> = inside.collect();
        inside.truncate(
            inside.len() - usize::from(!inside.is_empty() && !folder.starts_with(&places.project)),
        );
        let from_top = inside
            .into_iter()
            .rev()
            .take_while(|above| !above.ends_with(".git"));
        let answer = from_top.into_iter().any(|above| {
            *known
                .entry(above.into())
                .or_insert_with(|| is_top_of_output(above, &places.build_output))
        });
        known.insert(folder.into(), answer);
        answer
    }
}

fn is_top_of_output(folder: &Path, names: &[String]) -> bool {
    match names.iter().find(|name| folder.ends_with(name)) {
        // Nobody keeps sources in `__pycache__` or `.venv`, and there can be hundreds of those.
        Some(name) if name.contains(['.', '_']) => true,
        Some(_) => world::is_untracked(folder),
        None => folder.join("CACHEDIR.TAG").is_file() && world::is_untracked(folder),
    }
}
