//! Which part of the machine a path lies in.

use std::path::{Path, PathBuf};

use super::shared::SharedEntries;
use crate::Boundary;
use crate::files::{Brokering, Home};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    /// Temp, the private home and the cache, which the kernel lets the session write.
    Direct,
    /// The rest of the boundary: reviewed, then changed by the broker.
    Brokered,
    /// What the session made, or may make, in `/tmp` and `/dev/shm`: changed by the broker.
    Shared,
    Outside,
}

#[derive(Debug)]
pub struct Areas {
    direct: Vec<PathBuf>,
    brokered: Vec<PathBuf>,
    shared: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    /// Those of `hidden` that lie in `brokered`, as in a repository of dotfiles.
    hidden_inside: Vec<PathBuf>,
    devices: Vec<PathBuf>,
    home: Home,
    entries: SharedEntries,
    /// The roots that the broker's own Landlock rules lack, and the private home's links to them.
    late: boxcar::Vec<PathBuf>,
    late_links: boxcar::Vec<(PathBuf, PathBuf)>,
}

impl Areas {
    /// Call it before the thread is confined: the list lies outside the boundary.
    pub(crate) fn new(boundary: &Boundary, brokering: &Brokering) -> Areas {
        let is_kernels = |root: &&PathBuf| brokering.leaves_to_kernel(root);
        let brokered = boundary
            .write
            .iter()
            .filter(|root| !is_kernels(root) && !brokering.shared.contains(root));
        let brokered = Vec::from_iter(brokered.cloned());
        let is_inside = |path: &&PathBuf| brokered.iter().any(|root| is_within(path, root));
        Areas {
            direct: boundary.write.iter().filter(is_kernels).cloned().collect(),
            hidden_inside: boundary.hidden.iter().filter(is_inside).cloned().collect(),
            brokered,
            devices: boundary.devices.clone(),
            home: brokering.home.clone(),
            shared: brokering.shared.clone(),
            hidden: boundary.hidden.clone(),
            entries: SharedEntries::open(&brokering.made),
            late: boxcar::Vec::new(),
            late_links: boxcar::Vec::new(),
        }
    }

    /// Adds a root that is opened in mid-session, or that is absent so far. It holds nothing hidden.
    pub fn open_late(&self, root: PathBuf, link: Option<(PathBuf, PathBuf)>) {
        link.map(|link| self.late_links.push(link));
        self.late.push(root);
    }

    pub(super) fn has_late_roots(&self) -> bool {
        !self.late.is_empty()
    }

    /// Whether a change to `path` may be one in such a root, or on the way to one.
    pub(super) fn is_late(&self, path: &Path) -> bool {
        let overlaps = |root| is_within(path, root) || is_within(root, path);
        let is_early = || self.brokered.iter().any(|root| is_within(path, root));
        (self.late.iter().any(|(_, root)| overlaps(root)) && !is_early())
            || self.late_link(path).is_some()
    }

    /// Whether the session may make or remove this name, as such a root or as a folder above one.
    /// It must never put a link there, which would lead the next session's root elsewhere.
    pub(super) fn leads_to_late_root(&self, path: &Path, is_new_folder: bool) -> bool {
        let leads = |root: &Path| root == path || (is_new_folder && is_within(root, path));
        self.late.iter().any(|(_, root)| leads(root))
    }

    fn late_link(&self, link: &Path) -> Option<&PathBuf> {
        let mut links = self.late_links.iter();
        links.find_map(|(_, (known, real))| (known == link).then_some(real))
    }

    /// Whether `path` is in a shared folder, and the session's to make or change.
    pub fn shares(&self, path: &Path) -> bool {
        self.of(path) == Area::Shared
    }

    /// Whether each change to `path` is put to the broker's judge.
    pub fn reviews(&self, path: &Path) -> bool {
        self.of(path) == Area::Brokered
    }

    /// The area of the object at `path`.
    pub(super) fn of(&self, path: &Path) -> Area {
        let within = |roots: &[PathBuf]| roots.iter().any(|root| is_within(path, root));
        if within(&self.direct) {
            if within(&self.home.journaled) {
                Area::Brokered
            } else {
                Area::Direct
            }
        } else if within(&self.hidden_inside) {
            Area::Outside
        } else if within(&self.brokered) || self.late.iter().any(|(_, it)| is_within(path, it)) {
            Area::Brokered
        } else if self
            .shared_entry(path)
            .is_some_and(|entry| self.is_free(entry))
        {
            Area::Shared
        } else {
            Area::Outside
        }
    }

    /// Whether the session may give something this name.
    pub(crate) fn may_make(&self, path: &Path) -> bool {
        self.of_name(path) != Area::Outside
    }

    /// The area of the name `path`. A root's own name belongs to the folder around it.
    pub(super) fn of_name(&self, path: &Path) -> Area {
        match self.of(path) {
            Area::Shared => Area::Shared,
            _ if self.is_fixed(path) => Area::Outside,
            Area::Brokered if self.is_scratch(path) => Area::Brokered,
            area if path.parent().is_some_and(|folder| self.of(folder) == area) => area,
            _ => Area::Outside,
        }
    }

    pub(super) fn is_scratch(&self, path: &Path) -> bool {
        self.direct.iter().any(|root| is_within(path, root))
    }

    pub(super) fn has_device(&self, path: &Path) -> bool {
        self.is_scratch(path) || self.devices.iter().any(|device| is_within(path, device))
    }

    /// The brokered file that a link of the private home leads to.
    pub(super) fn behind_link(&self, link: &Path) -> Option<&Path> {
        let real = self.home.links.get(link).or_else(|| self.late_link(link))?;
        (self.of(real) == Area::Brokered || self.leads_to_late_root(real, true)).then_some(real)
    }

    /// Whether the name must stay as it is. A folder that moved would take a secret out of sight.
    fn is_fixed(&self, path: &Path) -> bool {
        let is_visible = || {
            !path
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        let is_in_home = is_within(path, &self.home.path);
        (is_in_home
            && path.parent() == Some(&self.home.path)
            && is_visible()
            && !self.home.visible.iter().any(|it| it == path))
            || (is_in_home
                && (self.home.links.contains_key(path) || self.late_link(path).is_some()))
            || self
                .hidden_inside
                .iter()
                .any(|hidden| is_within(hidden, path))
    }

    /// Records that the session has just put something at `path`.
    pub(super) fn note_made(&self, path: &Path) {
        if self.is_shared_entry(path) {
            self.entries.note_made(path);
        }
    }

    /// Records that the session is about to bind a socket to `path`, where nothing is.
    pub(super) fn note_bound(&self, path: &Path) {
        if self.is_shared_entry(path) {
            self.entries.note_bound(path);
        }
    }

    fn is_shared_entry(&self, path: &Path) -> bool {
        self.shared_entry(path) == Some(path)
    }

    /// The entry of a shared folder that `path` is, or lies in.
    fn shared_entry<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.ancestors().find(|entry| {
            entry
                .parent()
                .is_some_and(|folder| self.shared.iter().any(|shared| shared == folder))
        })
    }

    fn is_free(&self, entry: &Path) -> bool {
        // A home or a configuration folder may lie in /tmp, and need not exist yet.
        !self.hidden.iter().any(|hidden| is_within(hidden, entry)) && self.entries.is_free(entry)
    }
}

/// `Path::starts_with` for paths that the kernel wrote, at a tenth of its cost.
fn is_within(path: &Path, root: &Path) -> bool {
    let below = path
        .as_os_str()
        .as_encoded_bytes()
        .strip_prefix(root.as_os_str().as_encoded_bytes());
    matches!(below, Some([] | [b'/', ..]))
}
