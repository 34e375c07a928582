//! Where sessions can write. The service runs outside the sandbox, so it runs nothing from there.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::config::Config;
use crate::folders::resolved;
use crate::{Error, Folders, open_store};

/// As many as the kernel follows.
const MOST_LINKS: usize = 40;

pub struct Exposure {
    /// A session can change anything in these.
    writable: Vec<PathBuf>,
    /// Not writable as a whole, or not yet, but no place to search for programs.
    doubtful: Vec<PathBuf>,
}

impl Exposure {
    pub fn survey(folders: &Folders) -> Result<Exposure, Error> {
        let config = Config::load(folders)?;
        let mut writable = config.sandbox.write;
        writable.extend(config.projects_root);
        writable.push(folders.cache.clone());
        let variables: Vec<_> = env::vars_os().collect();
        for agent in zapbox_profiles::agents(&folders.config)? {
            let name = Some(agent.name.as_str());
            let survey = zapbox_profiles::survey(
                &folders.home,
                &folders.config,
                name,
                &config.agent_dirs,
                &variables,
            )?;
            writable.extend(survey.state);
        }
        if folders.state.exists() {
            let sessions = open_store()?.sessions(true)?;
            writable.extend(sessions.into_iter().map(|session| session.project));
        }

        let mut doubtful = vec![env::temp_dir(), "/tmp".into(), "/dev/shm".into()];
        // A shell in a repository often has its virtual environment or node_modules on PATH.
        let here = env::current_dir().ok();
        let project = here.map(|here| zapbox_profiles::project_around(&here, &folders.home, None));
        doubtful.extend(project.filter(|project| project.join(".git").exists()));
        // Home is never a boundary, even with a repository of dotfiles in it.
        doubtful.retain(|folder| !folders.home.starts_with(resolved(folder)));

        let real = |mut paths: Vec<PathBuf>| {
            paths.sort();
            paths.dedup();
            paths.iter().map(|path| resolved(path)).collect()
        };
        Ok(Exposure {
            writable: real(writable),
            doubtful: real(doubtful),
        })
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        passes_through(path, &self.writable, &mut { MOST_LINKS })
    }

    pub fn is_safe_to_search(&self, folder: &Path) -> bool {
        folder.is_absolute()
            && !self.is_writable(folder)
            && !passes_through(folder, &self.doubtful, &mut { MOST_LINKS })
    }
}

/// Whether any step on the way to `path` lies in one of `roots`: a link there could be replaced.
fn passes_through(path: &Path, roots: &[PathBuf], links_left: &mut usize) -> bool {
    path.ancestors().any(|step| {
        let real = resolved(step);
        if roots.iter().any(|root| real.starts_with(root)) {
            return true;
        }
        let (Ok(target), Some(parent)) = (fs::read_link(step), step.parent()) else {
            return false;
        };
        let Some(left) = links_left.checked_sub(1) else {
            return true;
        };
        *links_left = left;
        passes_through(&resolved(parent).join(target), roots, links_left)
    })
}
