//! Build output, which is neither journaled nor counted as a loss.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Mutex;

use zapbox_policy::Policy;

use crate::{lock, world};

/// Each folder is looked at once, before the session first changes anything in it. So a
/// CACHEDIR.TAG that the session plants does not take a folder out of the journal.
#[derive(Default)]
pub struct BuildOutput(Mutex<HashMap<OsString, bool>>);

impl BuildOutput {
    /// Whether `folder` is build output, or lies in some.
    pub fn is(&self, folder: &Path, policy: &Policy) -> bool {
        let mut known = lock(&self.0);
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
