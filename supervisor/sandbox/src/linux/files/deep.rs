//! Files deeper than PATH_MAX. The kernel cannot say where one is, and unlike a folder it has no
//! `..` to climb. So the broker keeps the last such names that the session used, and tries them.
//!
//! A kept name is only a hint. It counts if it leads to the pinned object now, through no link, and
//! the session could then have used that name itself.

use std::collections::VecDeque;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2, readlinkat};
use nix::sys::stat::fstat;

use super::pins::{PinnedName, PinnedObject};
use super::{Before, calls, lock};
use crate::linux::listener::Call;
use crate::linux::pinned::PIN;
use crate::linux::resolve::{MOST_LINKS, Start};

const MOST_NAMES: usize = 64;
const PATH_MAX: usize = libc::PATH_MAX as usize;
/// This many of the longest names fit in one path.
const NAMES_AT_ONCE: usize = 15;

/// The newest first.
#[derive(Default)]
pub struct DeepNames(Mutex<VecDeque<PathBuf>>);

impl DeepNames {
    /// Keeps `path` if it is deep. Returns whether that is news.
    pub fn note(&self, path: &Path) -> bool {
        if path.as_os_str().len() < PATH_MAX {
            return false;
        }
        let mut names = lock(&self.0);
        let position = names.iter().position(|name| name == path);
        names.remove(position.unwrap_or(MOST_NAMES - 1));
        names.push_front(path.to_owned());
        position.is_none()
    }

    /// Notes the name in `call`, and each that links lead to from there. Returns whether any is news.
    pub fn learn_from(&self, call: &Call) -> bool {
        let find =
            |start: Start, path: &Path| PinnedName::find(call.caller, start, path).ok().flatten();
        let first = calls::subject(call).and_then(|(at, path)| find(Start::Callers(at), &path));
        let entries = std::iter::successors(first, |entry| {
            let target = readlinkat(&entry.folder, entry.name.as_os_str()).ok()?;
            find(Start::Ours(entry.folder.as_fd()), target.as_ref())
        });
        let paths = entries.take(MOST_LINKS + 1).flat_map(|entry| entry.path());
        paths.filter(|path| self.note(path)).count() > 0
    }

    /// [`PinnedObject::locate`], at any depth.
    pub fn locate(&self, object: &PinnedObject) -> nix::Result<(PathBuf, Before)> {
        match object.locate() {
            Err(Errno::ENAMETOOLONG) => {}
            located => return located,
        }
        let status = Before::from(fstat(&object.0)?);
        let leads_there = |name: &&PathBuf| {
            let found = pin_without_links(name).and_then(|pin| fstat(pin).ok());
            found.is_some_and(|found| status.is_same_object(found.into()))
        };
        let name = lock(&self.0).iter().find(leads_there).cloned();
        Ok((name.ok_or(Errno::ENAMETOOLONG)?, status))
    }
}

pub fn pin_without_links(path: &Path) -> Option<OwnedFd> {
    let how = OpenHow::new()
        .flags(PIN | OFlag::O_NOFOLLOW)
        .resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
    let mut here: Option<OwnedFd> = None;
    for names in Vec::from_iter(path).chunks(NAMES_AT_ONCE) {
        let base = here.as_ref().map_or(AT_FDCWD, AsFd::as_fd);
        here = Some(openat2(base, &PathBuf::from_iter(names), how).ok()?);
    }
    here
}
