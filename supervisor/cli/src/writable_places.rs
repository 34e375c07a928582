//! Where sessions can write. What runs outside a session is never taken from there.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use zapbox_base::paths::resolve;
use zapbox_base::{Context, WritableFolders};
use zapbox_config::Config;
use zapbox_config::agents::AgentProfiles;
use zapbox_shim::search;
use zapbox_store::Store;

use crate::{Error, open_store};

pub struct WritablePlaces {
    /// A session can change anything in these.
    writable: WritableFolders,
    /// Those, and the folders that are not writable as a whole, or not yet.
    doubtful: WritableFolders,
    /// The user's PATH.
    path: Option<OsString>,
}

impl WritablePlaces {
    /// Fails unless both the configuration and the store can be read, since each names such places.
    pub fn load(context: &Context) -> Result<WritablePlaces, Error> {
        let may_exist = context.folders.state.try_exists().unwrap_or(true);
        let store = may_exist.then(|| open_store(context)).transpose()?;
        WritablePlaces::new(context, &Config::load(context)?, store.as_ref())
    }

    /// `store` is `None` only if no session has ever run.
    pub fn new(
        context: &Context,
        config: &Config,
        store: Option<&Store>,
    ) -> Result<WritablePlaces, Error> {
        let projects = store.map_or(
            Ok(Vec::new()),
            zapbox_chat::tables::activity::recent_projects,
        )?;
        let mut writable = [projects, config.sandbox.write.clone()].concat();
        writable.extend(config.projects_root.clone());
        writable.extend([
            context.folders.cache.clone(),
            context.folders.data.join("homes"),
        ]);

        let profiles = AgentProfiles::load(context, &config.agent_dirs)?;
        for entry in &profiles.entries {
            writable.extend(profiles.survey(Some(&entry.agent.name))?.state);
        }

        let mut doubtful = vec![context.temp.clone()];
        // A shell in a repository often has its virtual environment or node_modules on PATH.
        let here = context.current_dir().ok();
        let project =
            here.map(|here| zapbox_profiles::project_around(&here, &context.folders.home, &[]));
        doubtful.extend(project.filter(|project| project.join(".git").exists()));
        // Home is never a boundary, even with a repository of dotfiles in it.
        doubtful.retain(|folder| !context.folders.home.starts_with(resolve(folder)));

        let real = |mut paths: Vec<PathBuf>| {
            paths.sort();
            paths.dedup();
            WritableFolders::new(paths.iter().map(|path| resolve(path)).collect())
        };
        Ok(WritablePlaces {
            doubtful: real([doubtful, writable.clone()].concat())
                .with_shared_temp(Some(&context.folders.home)),
            writable: real(writable),
            path: context.env.get("PATH").map(OsString::from),
        })
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        self.writable.could_change(path)
    }

    pub fn is_safe_to_search(&self, folder: &Path) -> bool {
        !self.doubtful.could_change(folder)
    }

    /// Every place that is not safe to search.
    pub fn places(&self) -> Vec<PathBuf> {
        self.doubtful.folders().cloned().collect()
    }

    /// The user's PATH, without those places.
    pub fn safe_path(&self) -> OsString {
        self.doubtful.safe_path(self.path.as_deref())
    }

    /// The programs of this name on the user's PATH that no session could have put there.
    pub fn safe_programs(&self, name: &'static str) -> impl Iterator<Item = PathBuf> {
        let found = search::programs(name.as_ref(), self.path.as_deref());
        found.filter(|program| self.is_safe_to_search(program))
    }

    pub fn safe_program(&self, name: &str) -> Option<PathBuf> {
        self.doubtful
            .safe_program(name.as_ref(), Some(&self.safe_path()))
    }
}
