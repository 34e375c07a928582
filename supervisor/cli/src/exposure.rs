//! Where sessions can write. What runs outside a session is never taken from there.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use zapbox_base::Context;
use zapbox_base::WritableFolders;
use zapbox_base::paths::resolve;
use zapbox_store::{Inspected, Store};

use crate::Error;
use crate::open_store;
use zapbox_config::Config;

pub struct Exposure {
    /// A session can change anything in these.
    writable: WritableFolders,
    /// Those, and the folders that are not writable as a whole, or not yet.
    doubtful: WritableFolders,
}

impl Exposure {
    pub fn survey(context: &Context) -> Result<Exposure, Error> {
        let mut projects = Vec::new();
        if context.folders.state.exists() {
            projects = open_store(context)?.recent_projects()?;
        }
        Exposure::of(context, &Config::load(context)?, projects)
    }

    /// Changes nothing, and does without a store that it cannot read as it is.
    pub fn glance(context: &Context, config: &Config) -> Result<Exposure, Error> {
        let projects = match Store::inspect(&context.folders.state) {
            Ok(Inspected::Current(store)) => store.recent_projects()?,
            _ => Vec::new(),
        };
        Exposure::of(context, config, projects)
    }

    fn of(context: &Context, config: &Config, projects: Vec<PathBuf>) -> Result<Exposure, Error> {
        let mut writable = [projects, config.sandbox.write.clone()].concat();
        writable.extend(config.projects_root.clone());
        writable.push(context.folders.cache.clone());

        for agent in zapbox_profiles::agents(&context.folders.config)? {
            let name = Some(agent.name.as_str());
            let survey = zapbox_profiles::survey(
                &context.folders.home,
                &context.folders.config,
                name,
                &config.agent_dirs,
                &context.env.0,
            )?;
            writable.extend(survey.state);
        }

        let mut doubtful = vec![context.temp.clone()];
        // A shell in a repository often has its virtual environment or node_modules on PATH.
        let here = context.current_dir().ok();
        let project =
            here.map(|here| zapbox_profiles::project_around(&here, &context.folders.home, None));
        doubtful.extend(project.filter(|project| project.join(".git").exists()));
        // Home is never a boundary, even with a repository of dotfiles in it.
        doubtful.retain(|folder| !context.folders.home.starts_with(resolve(folder)));

        let real = |mut paths: Vec<PathBuf>| {
            paths.sort();
            paths.dedup();
            WritableFolders::new(paths.iter().map(|path| resolve(path)).collect())
        };
        Ok(Exposure {
            doubtful: real([doubtful, writable.clone()].concat())
                .with_shared_temp(Some(&context.folders.home)),
            writable: real(writable),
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
        self.doubtful.folders().to_vec()
    }

    /// The user's PATH, without those places.
    pub fn safe_path(&self) -> OsString {
        self.doubtful.safe_path(env::var_os("PATH").as_deref())
    }

    pub fn safe_program(&self, name: &str) -> Option<PathBuf> {
        self.doubtful
            .safe_program(name.as_ref(), Some(&self.safe_path()))
    }
}
