//! Choosing `projects_root`, for `zapbox setup` and `zapbox medium connect`.

use std::fs;
use std::path::{self, Path};

use zapbox_base::paths::resolve;
use zapbox_base::{Context, Shown};
use zapbox_config::File;
use zapbox_config::agents::AgentProfiles;

use crate::{Error, step};

/// Where people keep their projects.
const USUAL_ROOTS: &str = "~/projects ~/Projects ~/code ~/src ~/dev ~/repos";

/// The first usual folder that exists, else the most usual.
pub fn usual_root(context: &Context) -> &'static str {
    let exists = |root: &&str| context.folders.expand(root.as_ref()).is_dir();
    USUAL_ROOTS.split(' ').find(exists).unwrap_or("~/projects")
}

/// Makes the folder and sets `projects_root`, unless no session could start with it. Returns the value.
pub fn set_root(context: &Context, given: &Path) -> Result<Shown, Error> {
    let root =
        path::absolute(context.folders.expand(given)).map_err(step("find the projects root"))?;
    let written = if given.starts_with("~") { given } else { &root };
    let shown = Shown::text(written.as_os_str());
    let refusal = |why: &str| Error::from(format!("{shown} cannot be the projects root: {why}"));

    let mut closed = AgentProfiles::configured(context)?.survey(None)?.secrets;
    closed.extend(context.folders.own());
    closed.push(context.folders.cache.clone());
    let real = resolve(&root);
    if (closed.iter()).any(|closed| closed.starts_with(&real) || real.starts_with(closed)) {
        return Err(refusal(
            "it would open secrets or zapbox's own files; choose a folder that holds only projects",
        ));
    }
    let text = (written.to_str()).ok_or_else(|| refusal("its name is not UTF-8"))?;
    fs::create_dir_all(&root).map_err(|cause| refusal(&cause.to_string()))?;
    File::user(context).set("projects_root", &[text.to_owned()])?;
    Ok(shown)
}
