//! Which folder is the project.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::Error;

/// The resolved project: `explicit`, else the git top level, else `cwd`.
/// Refuses `/`, home, a folder above home and one outside `projects_root`.
pub fn find_project(
    explicit: Option<&Path>,
    cwd: &Path,
    home: &Path,
    projects_root: &[PathBuf],
) -> Result<PathBuf, Error> {
    let home = fs::canonicalize(home).unwrap_or_else(|_| home.to_owned());
    let real =
        |root: &PathBuf| fs::canonicalize(root).map_err(Error::at("find projects_root", root));
    let roots = Result::<Vec<_>, _>::from_iter(projects_root.iter().map(real))?;

    let named = explicit.map_or_else(|| cwd.to_owned(), |folder| cwd.join(folder));
    let mut project = fs::canonicalize(&named).map_err(Error::at("find the project", &named))?;
    let metadata = fs::metadata(&project).map_err(Error::at("find the project", &named))?;
    if !metadata.is_dir() {
        return Err(Error::at("work in", &named)(io::ErrorKind::NotADirectory));
    }
    if explicit.is_none() {
        project = project_around(&project, &home, &roots);
    }

    if home.starts_with(&project) {
        let what = match project.parent() {
            None => "the root folder",
            Some(_) if project == home => "your home folder",
            Some(_) => "above your home folder",
        };
        return Err(Error::WideProject {
            path: project,
            what,
        });
    }
    if !is_below(&project, &roots) {
        return Err(Error::OutsideProjectsRoot { project, roots });
    }
    Ok(project)
}

/// With no roots, every folder is.
fn is_below(folder: &Path, roots: &[PathBuf]) -> bool {
    roots.is_empty() || roots.iter().any(|root| folder.starts_with(root))
}

/// The git top level, else `folder` itself. All the paths are resolved, and need not exist.
pub fn project_around(folder: &Path, home: &Path, roots: &[PathBuf]) -> PathBuf {
    let nearest = folder
        .ancestors()
        .find_map(|above| fs::metadata(above).ok());
    let owner = nearest.map(|metadata| metadata.uid());
    // A dotfiles repository in home, or somebody else's in /tmp, is not this folder's project.
    let top_level = folder
        .ancestors()
        .take_while(|above| !home.starts_with(above))
        .take_while(|above| is_below(above, roots))
        .find(|above| {
            fs::symlink_metadata(above.join(".git")).is_ok_and(|git| Some(git.uid()) == owner)
        });
    top_level.unwrap_or(folder).to_owned()
}
