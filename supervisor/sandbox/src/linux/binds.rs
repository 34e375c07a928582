//! The paths that the session has bound unix sockets to.
//!
//! The kernel makes a socket's file after we have let `bind` proceed, so the file is known only by
//! its name and by when it was born.

use std::fs::{self, Metadata};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, UNIX_EPOCH};

use nix::time::ClockId;

use crate::linux::lock;
use crate::linux::swept_map::SweptMap;

/// A file that is born later than this is another program's, which has taken the same name.
const BIND_TAKES: Duration = Duration::from_secs(5);

/// When each bind began. All times here are counted from the epoch.
#[derive(Debug, Default)]
pub struct Binds(Mutex<SweptMap<PathBuf, Duration>>);

impl Binds {
    /// Call it only while nothing has this name. Returns the time noted.
    pub fn note(&self, path: &Path) -> Duration {
        // The clock that stamps files, which lags behind the usual one.
        let now = (ClockId::CLOCK_REALTIME_COARSE.now()).map_or(Duration::ZERO, Duration::from);
        let exists = |path: &PathBuf, began: &Duration| {
            Birth::at(path).is_some_and(|birth| birth.follows(*began))
        };
        lock(&self.0).insert(path.to_owned(), now, || exists);
        now
    }

    /// Whether a bind to any name could have made it. A server may rename its socket.
    pub fn may_have_made(&self, birth: Birth) -> bool {
        lock(&self.0).values().any(|began| birth.follows(*began))
    }

    pub fn made(&self, path: &Path, birth: Birth) -> bool {
        (lock(&self.0).get(path)).is_some_and(|began| birth.follows(*began))
    }
}

/// When a socket's file was made.
#[derive(Clone, Copy)]
pub struct Birth(Duration);

impl Birth {
    /// `None` unless `status`, which has just been read from `path`, is a socket's.
    pub fn of(path: &Path, status: &Metadata) -> Option<Birth> {
        if !status.file_type().is_socket() {
            return None;
        }
        let born = crate::born(path, status).or_else(|| status.modified().ok())?;
        Some(Birth(born.duration_since(UNIX_EPOCH).unwrap_or_default()))
    }

    pub fn at(path: &Path) -> Option<Birth> {
        Birth::of(path, &fs::symlink_metadata(path).ok()?)
    }

    /// Whether a bind that began at this time could have made it.
    pub fn follows(self, began: Duration) -> bool {
        (self.0.checked_sub(began)).is_some_and(|took| took < BIND_TAKES)
    }
}
