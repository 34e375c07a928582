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
                root.shown()
            );
            Err(Error::Project(advice))
        }
    }
}

/// `projects_root`, and the projects in it.
pub(crate) struct Root<'a> {
    paths: Vec<PathBuf>,
    folders: &'a Folders,
}

impl<'a> Root<'a> {
    pub fn of(folders: &'a Folders, config: &Config) -> Result<Root<'a>, Error> {
        if config.projects_root.is_empty() {
            let advice = "projects_root is not set, and the chat starts sessions nowhere else; \
                on the machine, run `zapbox config set projects_root ~/projects`";
            return Err(Error::Project(advice.into()));
        }
        let real = |written: &PathBuf| {
            written.canonicalize().map_err(|cause| {
                let shown = Shown::text(written.as_os_str());
                Error::Project(format!("cannot use projects_root, {shown}: {cause}"))
            })
        };
        let paths = config
            .projects_root
            .iter()
            .map(real)
            .collect::<Result<_, _>>()?;
        Ok(Root { paths, folders })
    }

    fn shown(&self) -> String {
        Vec::from_iter(self.paths.iter().map(shown)).join(", ")
    }

    /// Where `path` really is, if that is a folder below a root. A name is looked for in each, in order.
    fn holds(&self, path: &Path) -> Option<PathBuf> {
        let find = |root: &PathBuf| {
            zapbox_profiles::find_project(Some(path), root, &self.folders.home, &self.paths).ok()
        };
        (self.paths.iter().filter_map(find)).find(|real| !self.paths.contains(real))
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
            self.shown()
        )))
    }

    /// The roots' own folders, but for hidden ones, in alphabetical order.
    fn list(&self) -> Vec<(String, PathBuf)> {
        let project = |root: &Path, name: OsString| {
            let name = name.into_string().ok().filter(|it| !it.starts_with('.'))?;
            self.holds(&root.join(&name)).map(|path| (name, path))
        };
        let mut all = Vec::new();
        for root in &self.paths {
            all.extend(
                paths::entries(root)
                    .into_iter()
                    .filter_map(|name| project(root, name)),
            );
        }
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
