//! A project's private home: what it shows of the real one, and keeping that up to date.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use zapbox_git::LinkedFolder;

use crate::boundary::make_folder;
use crate::cache::folder_name;
use crate::folder::Folder;
use crate::{Error, PrivateHome};

/// The part of a digest that the name of a home leaves out, since tools make sockets in it.
const DROPPED_DIGITS: usize = 16;

/// What zapbox has put in a home, by the path below it. It lies beside the home, out of a session's reach.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub project: String,
    links: BTreeSet<String>,
    copies: BTreeMap<String, String>,
}

impl Manifest {
    pub fn of(home: &Path) -> Manifest {
        let text = fs::read(home.with_extension("json")).unwrap_or_default();
        serde_json::from_slice(&text).unwrap_or_default()
    }

    fn save(&self, home: &Path) -> Result<(), Error> {
        let file = home.with_extension("json");
        let json = serde_json::to_vec(self).unwrap_or_default();
        let saved = Folder::open(parent(&file)).and_then(|homes| homes.write(last(&file), &json));
        saved.map_err(Error::at("write", &file))
    }
}

pub struct Home {
    pub path: PathBuf,
    pub folder: Folder,
    /// Each by its path below the home.
    pub links: BTreeMap<PathBuf, PathBuf>,
    pub copies: BTreeMap<PathBuf, String>,
}

/// The project whose home this one uses: for a worktree, the repository's main one.
pub fn owner_of(project: &Path) -> PathBuf {
    match LinkedFolder::find(project) {
        Some(LinkedFolder::PointsBack(git)) if git.ends_with(".git") => {
            git.with_file_name("").iter().collect()
        }
        Some(LinkedFolder::PointsBack(git)) => git,
        _ => project.to_owned(),
    }
}

/// The name of a home, from that of its project's cache folder.
pub fn name_for(cache: &str) -> &str {
    cache
        .get(..cache.len().saturating_sub(DROPPED_DIGITS))
        .unwrap_or(cache)
}

pub fn path_in(data: &Path, project: &Path) -> PathBuf {
    data.join("homes").join(name_for(&folder_name(project)))
}

/// Shows a place of the real home in a private one that is in use. Returns the link and its target,
/// unless no link is needed.
pub fn link_in_home(
    private: &Path,
    real_home: &Path,
    place: &Path,
) -> Result<Option<(PathBuf, PathBuf)>, Error> {
    let Some(mut below) = crate::view::link_for(place, real_home) else {
        return Ok(None);
    };
    if let Some(top) = below
        .iter()
        .next()
        .filter(|it| !it.as_encoded_bytes().starts_with(b"."))
    {
        below = top.as_ref();
    }
    let (mut manifest, target) = (Manifest::of(private), real_home.join(below));
    let is_linked = |it: &Path| manifest.links.contains(&*it.to_string_lossy());
    if below.ancestors().skip(1).any(is_linked) {
        return Ok(None);
    }
    let (home, link) = (Home::open(private.to_owned())?, private.join(below));
    (home.link(below, &target)).map_err(Error::at("update the private home at", &link))?;
    manifest.links.insert(below.to_string_lossy().into_owned());
    manifest.save(private)?;
    Ok(Some((link, target)))
}

impl Home {
    pub fn open(path: PathBuf) -> Result<Home, Error> {
        let folder = make_folder(&path).and_then(|()| Folder::open(&path));
        Ok(Home {
            folder: folder.map_err(Error::at("make the private home", &path))?,
            path,
            links: BTreeMap::new(),
            copies: BTreeMap::new(),
        })
    }

    /// Takes over a cache that an earlier release made. A link stays in its place, since virtual
    /// environments and scripts name it.
    pub fn carry_over(&self, cache: &Path, name: &str, below: &Path) -> io::Result<()> {
        let (old, new) = (Folder::open(cache)?, self.folder.make(parent(below))?);
        if old.find(name.as_ref()).is_err() || new.has(last(below)) {
            return Ok(());
        }
        old.rename(name.as_ref(), &new, last(below))?;
        old.link(name, &self.path.join(below))
    }

    /// Makes the links and the copies, and removes those that are no longer wanted. A link that
    /// `is_others` stays, since another session may be using it.
    pub fn update(
        &mut self,
        project: &Path,
        is_others: impl Fn(&Path) -> bool,
    ) -> Result<(), Error> {
        // What lies below a link is shown by it already.
        let linked = BTreeSet::from_iter(self.links.keys().cloned());
        let is_shown = |below: &Path| below.ancestors().skip(1).any(|it| linked.contains(it));
        self.links.retain(|below, _| !is_shown(below));
        self.copies
            .retain(|below, _| !is_shown(below) && !linked.contains(below));

        let text = |path: &Path| path.to_string_lossy().into_owned();
        let old = Manifest::of(&self.path);
        let others = old.links.iter().filter(|below| is_others(below.as_ref()));
        let new = Manifest {
            project: text(project),
            links: (self.links.keys().map(|below| text(below)))
                .chain(others.cloned())
                .collect(),
            copies: (self.copies.iter())
                .map(|(below, copy)| (text(below), copy.clone()))
                .collect(),
        };
        for below in old.links.difference(&new.links) {
            let _ = self.unlink(below.as_ref());
        }
        let dropped = old.copies.keys().filter(|it| !new.copies.contains_key(*it));
        for below in dropped.map(Path::new) {
            if let Ok(folder) = self.folder.find(parent(below))
                && folder.read(last(below)).as_ref() == old.copies.get(&text(below))
            {
                folder.remove(last(below));
            }
        }
        let failed = |below: &Path| {
            let path = self.path.join(below);
            move |cause| Error::at("update the private home at", &path)(cause)
        };
        for (below, target) in &self.links {
            self.link(below, target).map_err(failed(below))?;
        }
        for (below, copy) in &self.copies {
            self.copy(below, old.copies.get(&text(below)), copy)
                .map_err(failed(below))?;
        }
        if new != old {
            new.save(&self.path)?;
        }
        Ok(())
    }

    /// What sessions have under that name is set aside for as long as the link is there.
    fn link(&self, below: &Path, target: &Path) -> io::Result<()> {
        if self.folder.links_to(below, target) {
            return Ok(());
        }
        let (folder, name) = (self.folder.make(parent(below))?, last(below));
        if folder.has(name) && !folder.is_link(name) {
            folder.rename(name, &folder, &set_aside(&folder, name))?;
        }
        folder.link(name, target)
    }

    fn unlink(&self, below: &Path) -> io::Result<()> {
        let (folder, name) = (self.folder.find(parent(below))?, last(below));
        if folder.is_link(name) {
            folder.remove(name);
            folder.rename(&aside_name(name), &folder, name)?;
        }
        Ok(())
    }

    /// What sessions have changed stays until the owner's file changes. Then what they appended does.
    fn copy(&self, below: &Path, old: Option<&String>, new: &String) -> io::Result<()> {
        let (folder, name) = (self.folder.make(parent(below))?, last(below));
        if old == Some(new) && folder.is_file(name) {
            return Ok(());
        }
        let now = folder.read(name).unwrap_or_default();
        let appended = match now.strip_prefix(new) {
            Some(appended) if old.is_none_or(|old| !old.starts_with(new)) => appended,
            _ => now
                .strip_prefix(old.map_or("", String::as_str))
                .unwrap_or_default(),
        };
        if folder.find(name.as_ref()).is_ok() {
            folder.rename(name, &folder, &set_aside(&folder, name))?;
        }
        folder.write(name, [new, appended].concat().as_bytes())
    }
}

impl PrivateHome {
    /// Its link to this file of the agent's, if that folder is put together from parts.
    pub fn link_to(&self, real: &Path) -> Option<PathBuf> {
        let real = zapbox_base::paths::resolve(real);
        (self.shared.iter()).find_map(|(link, target)| (*target == real).then(|| link.clone()))
    }

    /// Puts a file of the project's own in the place of one of its links, until the next session starts.
    pub fn replace_link(&mut self, link: &Path, content: &[u8]) -> io::Result<()> {
        self.shared.remove(link);
        let below = link.strip_prefix(&self.path).map_err(io::Error::other)?;
        let folder = Folder::open(&self.path)?.find(parent(below))?;
        // The last session's.
        folder.remove(aside_name(last(below)));
        folder.write(last(below), content)
    }
}

/// A name that is free.
fn set_aside(folder: &Folder, name: &OsStr) -> OsString {
    let mut names = std::iter::successors(Some(aside_name(name)), |name| Some(aside_name(name)));
    names.find(|name| !folder.has(name)).unwrap_or_default()
}

fn aside_name(name: &OsStr) -> OsString {
    [".set-aside-".as_ref(), name].into_iter().collect()
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn last(path: &Path) -> &OsStr {
    path.file_name().unwrap_or_default()
}
