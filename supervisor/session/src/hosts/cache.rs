//! Each package manager's last answer, in zapbox's state, where no session can write it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use zapbox_base::HostRule;

use super::managers::Manager;
use super::query::ProgramQuery;

const VERSION: u32 = 1;

/// The stamp misses some changes, such as another version behind a version manager's shim.
const LIFETIME: Duration = Duration::from_hours(24);

/// Hosts alone: a URL may hold a password.
#[derive(Serialize, Deserialize)]
struct CachedHosts {
    version: u32,
    stamp: String,
    hosts: Vec<String>,
}

pub struct Cache {
    file: PathBuf,
    /// A digest of all that the answer is known to depend on.
    stamp: String,
}

impl Cache {
    /// `is_closed` tells the files that the package manager is not let read.
    pub fn of(
        manager: &Manager,
        query: &ProgramQuery,
        folder: &Path,
        is_closed: impl Fn(&Path) -> bool,
    ) -> Cache {
        let mut digest = Sha256::new();
        let settings = manager
            .settings
            .iter()
            .filter_map(|template| query.place(template));
        for path in settings.chain([query.program.to_owned()]) {
            let file = fs::metadata(&path).ok().filter(|_| !is_closed(&path));
            let change = file.map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()));
            digest.update(format!("{path:?} {change:?}\n"));
        }
        for (name, value) in query.env {
            let lower = name.to_string_lossy().to_lowercase();
            if manager
                .variables
                .iter()
                .any(|start| lower.starts_with(start))
            {
                digest.update(format!("{name:?} {value:?}\n"));
            }
        }
        Cache {
            file: folder.join(manager.program).with_extension("json"),
            stamp: hex::encode(digest.finalize()),
        }
    }

    /// `None` unless there is an answer that still holds.
    pub fn read(&self, now: SystemTime) -> Option<Vec<HostRule>> {
        let written = fs::metadata(&self.file).ok()?.modified().ok()?;
        let age = now.duration_since(written).ok()?;
        let answer: CachedHosts = serde_json::from_slice(&fs::read(&self.file).ok()?).ok()?;
        if answer.version != VERSION || answer.stamp != self.stamp || age > LIFETIME {
            return None;
        }
        answer.hosts.iter().map(|host| host.parse().ok()).collect()
    }

    /// A failure only means asking again. `temp` must be on the same file system.
    pub fn write(self, hosts: &[HostRule], temp: &Path) {
        let answer = CachedHosts {
            version: VERSION,
            stamp: self.stamp,
            hosts: hosts.iter().map(HostRule::to_string).collect(),
        };
        if let Ok(draft) = tempfile::NamedTempFile::new_in(temp)
            && serde_json::to_writer(&draft, &answer).is_ok()
        {
            let _ = draft.persist(self.file);
        }
    }
}
