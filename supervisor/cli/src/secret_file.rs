//! A file with a secret that zapbox needs and no session may have.

use std::fs::File;
use std::path::{Path, PathBuf};

use zapbox_base::Context;

use zapbox_config::agents::AgentProfiles;

use crate::Error;

/// Refuses a file that sessions could read: they know nothing of it, so only its place hides it.
pub fn open_secret_file(context: &Context, path: &Path) -> Result<File, Error> {
    let unreadable = |cause| format!("cannot read {path:?}: {cause}").into();
    let real = path.canonicalize().map_err(unreadable)?;
    let profiles = AgentProfiles::configured(context)?;
    let holds_it = |places: &[PathBuf]| places.iter().any(|place| real.starts_with(place));
    // What is closed to one agent may be another's own folder.
    let mut is_hidden = holds_it(&profiles.survey(None)?.secrets);
    for entry in &profiles.entries {
        is_hidden &= holds_it(&profiles.survey(Some(&entry.agent.name))?.secrets);
    }
    if !is_hidden && !holds_it(&context.folders.own()) {
        return Err(format!(
            "sessions could read {real:?}; move it below /run/secrets or {:?}",
            context.folders.config
        )
        .into());
    }
    File::open(&real).map_err(unreadable)
}
