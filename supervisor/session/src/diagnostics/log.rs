//! A private file that only grows, and only so far.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

pub struct Log {
    path: PathBuf,
    length: usize,
}

impl Log {
    /// In bytes. What comes later is not kept.
    pub const LARGEST: usize = 1 << 20;

    /// Neither the file nor its folder is made until there is something to keep.
    pub fn new(path: PathBuf) -> Log {
        Log { path, length: 0 }
    }

    /// A log that cannot be written is no reason to end the session.
    pub fn add(&mut self, bytes: &[u8]) {
        let bytes = &bytes[..bytes.len().min(Log::LARGEST - self.length)];
        self.length += bytes.len();
        if !bytes.is_empty() {
            let _ = self.append(bytes);
        }
    }

    fn append(&self, bytes: &[u8]) -> io::Result<()> {
        let folder = self.path.parent().unwrap_or(&self.path);
        zapbox_config::make_private_folder(folder)?;
        open(&self.path)?.write_all(bytes)
    }
}

pub(super) fn open(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.append(true).create(true).mode(0o600).open(path)
}
