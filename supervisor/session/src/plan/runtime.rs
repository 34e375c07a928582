//! A session's runtime folder: the gate's socket, which the session cannot replace, and its TMPDIR.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// A socket's whole path has about 100 bytes, and programs make sockets in TMPDIR.
const LONGEST_BASE: usize = 50;

/// Removed, with all in it, when dropped.
pub struct RuntimeFolder {
    pub folder: PathBuf,
    /// By the file system's own clock: a file born earlier is not the session's.
    pub born: SystemTime,
}

impl RuntimeFolder {
    /// `boundary` is where the session will write, and so no place for this folder.
    pub fn create(session: &str, temp: &Path, boundary: &[PathBuf]) -> io::Result<RuntimeFolder> {
        let preferred = temp.canonicalize().ok().filter(|base| {
            base.as_os_str().len() <= LONGEST_BASE
                && !boundary.iter().any(|it| base.starts_with(it))
        });
        let make = |base: PathBuf| {
            let folder = base.join(format!("zapbox-{session}"));
            DirBuilder::new()
                .mode(0o700)
                .create(&folder)
                .map(|()| folder)
        };
        let folder = preferred
            .and_then(|base| make(base).ok())
            .map_or_else(|| make(Path::new("/tmp").canonicalize()?), Ok)?;
        let mut runtime = RuntimeFolder {
            folder,
            born: SystemTime::now(),
        };
        // File times advance in ticks. From Linux 6.13, a change to a file whose times have been
        // read is stamped exactly, and no later file is stamped before it.
        fs::metadata(&runtime.folder)?;
        DirBuilder::new().mode(0o700).create(runtime.temp())?;
        let changed = fs::metadata(&runtime.folder)?;
        runtime.born = SystemTime::UNIX_EPOCH
            + Duration::new(changed.ctime() as u64, changed.ctime_nsec() as u32);
        Ok(runtime)
    }

    pub fn temp(&self) -> PathBuf {
        self.folder.join("tmp")
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.join("gate")
    }
}

impl Drop for RuntimeFolder {
    fn drop(&mut self) {
        zapbox_sandbox::remove_runtime(&self.folder);
    }
}
