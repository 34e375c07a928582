//! Which project a session from the chat works in. It is always a folder below `projects_root`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use zapbox_base::{Folders, Shown, paths};
use zapbox_config::{Config, nearest};
use zapbox_session::Error;
use zapbox_store::Store;

use crate::page::shown;
use crate::tables::{ChatSetting, activity, settings};

/// How many projects a message names.
const LISTED: usize = 30;

pub struct Choice {
    /// With its links resolved.
    pub path: PathBuf,
    pub why: &'static str,
}

/// The default, else the most recent, the only one, or the first alphabetically.
///
/// Before the first session there is no store, and nothing for it to remember.
pub fn default_choice(
    folders: &Folders,
    config: &Config,
    store: Option<&Store>,
) -> Result<Choice, Error> {
    let root = Root::of(folders, config)?;
    let because = |why, path| Ok(Choice { path, why });
    let default = store.map_or(Ok(None), |store| settings::get(store, ChatSetting::Project))?;
    if let Some(name) = default.as_ref().or(config.chat.project.as_ref()) {
        // Falling back would put an agent to work in a project that the owner did not mean.
        let gone = |cause| Error::Project(format!("the default project is unusable: {cause}"));
        return because("the default", root.find(name).map_err(gone)?);
    }
    let recent = store.map_or(Ok(Vec::new()), activity::recent_projects)?;
    if let Some(path) = recent.iter().find_map(|path| root.holds(path)) {
        return because("the most recent", path);
    }
    let mut all = root.list().into_iter();
    match (all.next(), all.next()) {
        (Some((_, path)), None) => because("the only one", path),
        (Some((_, path)), Some(_)) => because("the first alphabetically", path),
        (None, _) => {
            let advice = format!(
                "there is no project in {}; make a folder there",
                shown(root.path)
            );
            Err(Error::Project(advice))
        }
    }
}

/// `projects_root`, and the projects in it.
pub(crate) struct Root<'a> {
    path: PathBuf,
    folders: &'a Folders,
}

impl<'a> Root<'a> {
    pub fn of(folders: &'a Folders, config: &Config) -> Result<Root<'a>, Error> {
        let written = config.projects_root.as_ref().ok_or_else(|| {
            let advice = "projects_root is not set, and the chat starts sessions nowhere else; \
                on the machine, run `zapbox config set projects_root ~/projects`";
            Error::Project(advice.into())
        })?;
        let path = written.canonicalize().map_err(|cause| {
            let shown = Shown::text(written.as_os_str());
            Error::Project(format!("cannot use projects_root, {shown}: {cause}"))
        })?;
        Ok(Root { path, folders })
    }

    /// Where `path` really is, if that is a folder below the root.
    fn holds(&self, path: &Path) -> Option<PathBuf> {
        let home = &self.folders.home;
        let real = zapbox_profiles::find_project(Some(path), &self.path, home, Some(&self.path));
        real.ok().filter(|real| *real != self.path)
    }

    /// A phone's keyboard changes case, so that counts only where two names differ in nothing else.
    pub fn find(&self, name: &str) -> Result<PathBuf, Error> {
        if let Some(path) = self.holds(&self.folders.expand(Path::new(name))) {
            return Ok(path);
        }
        let (all, lower) = (self.list(), name.to_lowercase());
        let mut alike = all.iter().filter(|(one, _)| one.to_lowercase() == lower);
        if let (Some((_, path)), None) = (alike.next(), alike.next()) {
            return Ok(path.clone());
        }
        let advice = match nearest(name, all.iter().map(|(one, _)| (&**one, &**one))) {
            Some(meant) => format!("did you mean {}?", Shown::text(meant.as_ref())),
            None => format!("the projects are: {}", self.names()),
        };
        Err(Error::Project(format!(
            "\"{}\" is not a folder under projects_root ({}); {advice}",
            Shown::text(name.as_ref()),
            Shown::text(self.path.as_os_str())
        )))
    }

    /// The root's own folders, but for hidden ones, in alphabetical order.
    fn list(&self) -> Vec<(String, PathBuf)> {
        let project = |name: OsString| {
            let name = name.into_string().ok().filter(|it| !it.starts_with('.'))?;
            self.holds(&self.path.join(&name)).map(|path| (name, path))
        };
        let mut all = Vec::from_iter(paths::entries(&self.path).into_iter().filter_map(project));
        all.sort_by_cached_key(|(name, _)| (name.to_lowercase(), name.clone()));
        all
    }

    /// On one line, safe to show.
    pub fn names(&self) -> String {
        let all = self.list();
        let names = Vec::from_iter(all.iter().take(LISTED).map(|it| shown(&it.0))).join(", ");
        match all.len() {
            0 => "none".into(),
            1..=LISTED => names,
            count => format!("{names} and {} more", count - LISTED),
        }
    }
}
