//! Whether a session could have written a file. What runs outside a session is never taken from there.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, fs};

use zapbox_shim::search;

use crate::GrowingList;
use crate::paths::{MOST_LINKS, resolve};

/// Every session may make new files in these.
const SHARED_TEMP: [&str; 2] = ["/tmp", "/dev/shm"];

/// Resolved folders in which a session can make or change files.
#[derive(Clone, Debug)]
pub struct WritableFolders {
    boundary: GrowingList<PathBuf>,
    temp: Vec<PathBuf>,
}

impl WritableFolders {
    /// `folders` are resolved.
    pub fn new(folders: Vec<PathBuf>) -> WritableFolders {
        WritableFolders::following(&folders.into_iter().collect())
    }

    /// It takes in what is added to `boundary` later.
    pub fn following(boundary: &GrowingList<PathBuf>) -> WritableFolders {
        let (boundary, temp) = (boundary.clone(), Vec::new());
        WritableFolders { boundary, temp }
    }

    /// Adds the machine's temp folders, except one that holds `home`, which is never a boundary.
    pub fn with_shared_temp(mut self, home: Option<&Path>) -> WritableFolders {
        let shared = SHARED_TEMP.iter().map(|folder| resolve(folder.as_ref()));
        let is_boundary = |folder: &PathBuf| !home.is_some_and(|home| home.starts_with(folder));
        self.temp = shared.filter(is_boundary).collect();
        self
    }

    pub fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.boundary.iter().chain(&self.temp)
    }

    /// Whether a session could change the file, or replace a link on the way to it. A relative path
    /// could lead anywhere.
    pub fn could_change(&self, path: &Path) -> bool {
        !path.is_absolute() || self.leads_through(path, &mut { MOST_LINKS })
    }

    /// As [`Self::could_change`], for a path with no links in it. It does not look at the disk.
    pub fn contains_resolved(&self, path: &Path) -> bool {
        self.folders().any(|folder| path.starts_with(folder))
    }

    /// The value of `PATH` without the folders that a session could change, or that hold shims.
    pub fn safe_path(&self, path: Option<&OsStr>) -> OsString {
        let safe_part = |path: &OsStr| {
            let folders = env::split_paths(path).filter(|folder| self.is_safe_to_search(folder));
            env::join_paths(folders).ok().filter(|it| !it.is_empty())
        };
        // An empty PATH would mean the current folder.
        (path.and_then(safe_part))
            .or_else(|| safe_part(search::DEFAULT_PATH.as_ref()))
            .unwrap_or("/dev/null".into())
    }

    /// The first program called `name` on `path` that no session could have written.
    pub fn safe_program(&self, name: &OsStr, path: Option<&OsStr>) -> Option<PathBuf> {
        search::programs(name, path).find(|it| {
            it.parent()
                .is_some_and(|folder| self.is_safe_to_search(folder))
                && !self.could_change(it)
        })
    }

    fn is_safe_to_search(&self, folder: &Path) -> bool {
        !self.could_change(folder) && !folder.join(search::MARKER).exists()
    }

    fn leads_through(&self, path: &Path, links_left: &mut usize) -> bool {
        path.ancestors().any(|step| {
            if self.contains_resolved(&resolve(step)) {
                return true;
            }
            let (Ok(target), Some(parent)) = (fs::read_link(step), step.parent()) else {
                return false;
            };
            let Some(left) = links_left.checked_sub(1) else {
                return true;
            };
            *links_left = left;
            self.leads_through(&resolve(parent).join(target), links_left)
        })
    }
}
