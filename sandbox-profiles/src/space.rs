//! The room that the private homes take, and the part of it that is only a cache.

use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use zapbox_base::{Folders, paths};

use crate::Error;
use crate::catalog::Catalog;
use crate::home::{Manifest, name_for};
use crate::places::Places;

pub struct ProjectSpace {
    /// `None` for the cache of a project that has had no session since it got a private home.
    pub project: Option<PathBuf>,
    pub folder: PathBuf,
    caches: Vec<PathBuf>,
}

/// What an earlier release kept among its caches, and that cannot be downloaded again as it was.
const INSTALLED: [&str; 2] = ["uv-tools", "uv-python"];

pub fn project_spaces(folders: &Folders) -> Result<Vec<ProjectSpace>, Error> {
    let profile = Catalog::load(&folders.config, "".as_ref(), None)?.session;
    let places = Places::new(&folders.home, &[], &profile.places);
    let cached = Vec::from_iter(profile.cached.iter().filter_map(|it| places.below_home(it)));
    let list = |folder: &Path| {
        let entries = paths::entries(folder)
            .into_iter()
            .map(|name| folder.join(name));
        Vec::from_iter(entries.filter(|path| is_folder(path)))
    };
    let mut spaces = Vec::from_iter(list(&folders.data.join("homes")).into_iter().map(|home| {
        ProjectSpace {
            project: Some(Manifest::of(&home).project.into()),
            // A link on the way could lead to the owner's own.
            caches: (cached.iter().map(|below| home.join(below)))
                .filter(|it| paths::resolve(it) == *it)
                .collect(),
            folder: home,
        }
    }));
    for cache in list(&folders.cache.join("projects")) {
        let name = cache.file_name().unwrap_or_default().to_string_lossy();
        let mut caches = list(&cache);
        caches.retain(|it| !INSTALLED.iter().any(|name| it.ends_with(name)));
        match spaces
            .iter_mut()
            .find(|it| it.folder.ends_with(name_for(&name)))
        {
            Some(space) => space.caches.extend(caches),
            None => spaces.push(ProjectSpace {
                project: None,
                folder: cache,
                caches,
            }),
        }
    }
    spaces.sort_by(|a, b| a.folder.cmp(&b.folder));
    Ok(spaces)
}

impl ProjectSpace {
    /// The bytes of its caches, and of all else.
    pub fn sizes(&self) -> (u64, u64) {
        let mut counted = HashSet::new();
        let mut size = |folder: &Path| {
            let mut bytes = 0;
            walk(folder, |_, file| {
                if counted.insert((file.dev(), file.ino())) {
                    bytes += file.blocks() * 512;
                }
            });
            bytes
        };
        let cached = self.caches.iter().map(|cache| size(cache)).sum();
        (cached, size(&self.folder))
    }

    /// Call it only while none of the project's sessions runs, since one could swap a folder for a link.
    pub fn clean(&self) -> Result<(), Error> {
        for cache in self.caches.iter().filter(|cache| is_folder(cache)) {
            // Go makes its modules read-only.
            walk(cache, |path, file| {
                if file.is_dir() {
                    let _ = fs::set_permissions(path, Permissions::from_mode(0o700));
                }
            });
            fs::remove_dir_all(cache).map_err(Error::at("remove", cache))?;
        }
        Ok(())
    }
}

fn is_folder(path: &Path) -> bool {
    paths::kind(path) == Some(paths::Kind::Folder)
}

fn walk(top: &Path, mut visit: impl FnMut(&Path, &fs::Metadata)) {
    let mut ahead = vec![top.to_owned()];
    while let Some(path) = ahead.pop() {
        if let Ok(file) = path.symlink_metadata() {
            visit(&path, &file);
            let entries = if file.is_dir() {
                paths::entries(&path)
            } else {
                Vec::new()
            };
            ahead.extend(entries.into_iter().map(|name| path.join(name)));
        }
    }
}
