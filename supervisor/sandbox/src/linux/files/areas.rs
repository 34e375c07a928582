//! Which part of the machine a path lies in.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use crate::Boundary;
use crate::files::{Brokering, Home};
use crate::linux::binds::{Binds, Birth};
use crate::linux::lock;
use crate::linux::swept_map::SweptMap;

/// The list of what sessions made starts afresh at this size.
const LONGEST_LIST: u64 = 256 << 10;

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
    /// The identity of each entry directly in a shared folder that this session made.
    made: Mutex<SweptMap<PathBuf, String>>,
    /// The sockets among those, whose identity we never see.
    bound: Binds,
    /// The same for this project's earlier sessions, so that a second run can reuse `/tmp/x`.
    /// A line is an identity, or the time and the quoted path of a bind.
    list: Option<File>,
    made_earlier: OnceLock<String>,
}

impl Areas {
    /// Call it before the thread is confined: the list lies outside the boundary.
    pub(crate) fn new(boundary: &Boundary, brokering: &Brokering) -> Areas {
        let list = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&brokering.made)
            .ok();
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
            made: Mutex::default(),
            bound: Binds::default(),
            list,
            made_earlier: OnceLock::new(),
        }
    }

    /// Whether `path` is in a shared folder, and the session's to make or change.
    pub fn shares(&self, path: &Path) -> bool {
        self.of(path) == Area::Shared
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
        } else if within(&self.brokered) {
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
        let real = self.home.links.get(link)?;
        (self.of(real) == Area::Brokered).then_some(real)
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
            || (is_in_home && self.home.links.contains_key(path))
            || self
                .hidden_inside
                .iter()
                .any(|hidden| is_within(hidden, path))
    }

    /// Records that the session has just put something at `path`.
    pub(super) fn note_made(&self, path: &Path) {
        if self.is_shared_entry(path)
            && let Some(made) = identity(path)
        {
            self.add_to_list(&made);
            let exists = |path: &PathBuf, made: &String| identity(path).as_ref() == Some(made);
            lock(&self.made).insert(path.to_owned(), made, || exists);
        }
    }

    /// Records that the session is about to bind a socket to `path`, where nothing is.
    pub(super) fn note_bound(&self, path: &Path) {
        if self.is_shared_entry(path) {
            let began = self.bound.note(path);
            self.add_to_list(&format!("{} {path:?}", began.as_millis()));
        }
    }

    /// If this fails, the next session takes the file for another program's.
    fn add_to_list(&self, line: &str) {
        if let Some(mut list) = self.list.as_ref() {
            if list.metadata().is_ok_and(|list| list.len() > LONGEST_LIST) {
                let _ = list.set_len(0);
            }
            let _ = list.write_all(format!("{line}\n").as_bytes());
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
        if self.hidden.iter().any(|hidden| is_within(hidden, entry)) {
            return false;
        }
        let Some(identity) = identity(entry) else {
            return true;
        };
        let is_made = lock(&self.made).get(entry) == Some(&identity);
        is_made || self.is_bound(entry) || self.made_earlier().lines().any(|made| made == identity)
    }

    fn is_bound(&self, entry: &Path) -> bool {
        let Some(birth) = Birth::at(entry) else {
            return false;
        };
        let quoted = format!(" {entry:?}");
        self.bound.made(entry, birth)
            || (self.made_earlier().lines())
                .filter_map(|line| line.strip_suffix(&quoted)?.parse().ok())
                .any(|began| birth.follows(Duration::from_millis(began)))
    }

    fn made_earlier(&self) -> &str {
        self.made_earlier.get_or_init(|| {
            let mut text = String::new();
            if let Some(mut list) = self.list.as_ref() {
                let _ = list.rewind().and_then(|()| list.read_to_string(&mut text));
            }
            text
        })
    }
}

/// An inode's number is soon reused; with its birth time it is not.
fn identity(path: &Path) -> Option<String> {
    let status = fs::symlink_metadata(path).ok()?;
    let born = crate::born(path, &status).and_then(|born| born.duration_since(UNIX_EPOCH).ok());
    Some(format!(
        "{} {} {}",
        status.dev(),
        status.ino(),
        born.unwrap_or_default().as_nanos()
    ))
}

/// `Path::starts_with` for paths that the kernel wrote, at a tenth of its cost.
fn is_within(path: &Path, root: &Path) -> bool {
    let below = path
        .as_os_str()
        .as_encoded_bytes()
        .strip_prefix(root.as_os_str().as_encoded_bytes());
    matches!(below, Some([] | [b'/', ..]))
}
