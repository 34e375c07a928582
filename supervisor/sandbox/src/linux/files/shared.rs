//! What sessions have made in `/tmp` and `/dev/shm`, and may therefore change.
//!
//! Each project has a list of that, so that a second run can reuse `/tmp/x`. A line is an identity,
//! or the time and the quoted path of a bind. A running session holds a shared lock on its list.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use crate::linux::binds::{Binds, Birth};
use crate::linux::lock;
use crate::linux::swept_map::SweptMap;

/// A list starts afresh at this size.
const LONGEST_LIST: u64 = 256 << 10;

#[derive(Debug)]
pub struct SharedEntries {
    /// The identity of each that this session made.
    made: Mutex<SweptMap<PathBuf, String>>,
    /// The sockets among those, whose identity we never see.
    bound: Binds,
    path: PathBuf,
    list: Option<File>,
    made_earlier: OnceLock<String>,
}

impl SharedEntries {
    /// Call it before the thread is confined: the list lies outside the boundary.
    pub fn open(path: &Path) -> SharedEntries {
        let list = File::options().append(true).create(true).open(path);
        SharedEntries {
            made: Mutex::default(),
            bound: Binds::default(),
            path: path.to_owned(),
            list: list.ok().filter(|list| list.lock_shared().is_ok()),
            made_earlier: OnceLock::new(),
        }
    }

    pub fn note_made(&self, entry: &Path) {
        if let Some(made) = identity(entry) {
            self.add_to_list(&made);
            let exists = |path: &PathBuf, made: &String| identity(path).as_ref() == Some(made);
            lock(&self.made).insert(entry.to_owned(), made, || exists);
        }
    }

    /// Call it only while nothing has this name.
    pub fn note_bound(&self, entry: &Path) {
        let began = self.bound.note(entry);
        self.add_to_list(&format!("{} {entry:?}", began.as_millis()));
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

    /// Whether it is absent, this project's, or left by a project in which no session runs.
    pub fn is_free(&self, entry: &Path) -> bool {
        let Some(identity) = identity(entry) else {
            return true;
        };
        if lock(&self.made).get(entry) == Some(&identity) {
            return true;
        }
        let (birth, quoted) = (Birth::at(entry), format!(" {entry:?}"));
        let is_bind = |line: &str| {
            let began = line.strip_suffix(&quoted).and_then(|it| it.parse().ok());
            (birth.zip(began)).is_some_and(|(birth, it)| birth.follows(Duration::from_millis(it)))
        };
        let is_in = |list: &str| list.lines().any(|line| line == identity || is_bind(line));
        let read_own = || fs::read_to_string(&self.path).unwrap_or_default();
        birth.is_some_and(|birth| self.bound.made(entry, birth))
            || is_in(self.made_earlier.get_or_init(read_own))
            || (self.idle_lists().any(|list| is_in(&list)) && {
                self.note_made(entry);
                true
            })
    }

    fn idle_lists(&self) -> impl Iterator<Item = String> {
        let beside = self.path.parent().into_iter().flat_map(fs::read_dir);
        let paths = beside.flatten().flatten().map(|entry| entry.path());
        let lists = paths.filter(|path| path.extension() == self.path.extension());
        let idle = lists
            .flat_map(File::open)
            .filter(|it| it.try_lock().is_ok());
        idle.flat_map(io::read_to_string)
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
