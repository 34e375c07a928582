//! A bell: a FIFO that tells a session's supervisor, or `serve`, to look at the store again.
//!
//! Ringing proves nothing. Only the supervisor holds the FIFO open, so it also shows whether the
//! session is alive, without trusting a process id.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use nix::errno::Errno;
use nix::libc::{ENOENT, ENXIO, O_NONBLOCK};
use nix::sys::stat::Mode;
use nix::unistd::mkfifo;

use crate::{Error, Store, file_error};

pub(crate) const FOLDER: &str = "bells";
/// No session has this id.
const SERVE: &str = "serve";

/// Readable once it has been rung.
pub struct Bell(File);

impl Bell {
    pub fn silence(&self) {
        while (&self.0).read(&mut [0; 64]).is_ok_and(|count| count > 0) {}
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Store {
    /// Rung when a probe is added or settled, a notice is added, or a session begins or ends.
    pub fn serve_bell(&self) -> Result<Bell, Error> {
        self.hang_bell(SERVE)
    }

    pub fn ring_serve(&self) {
        self.ring(SERVE);
    }

    /// Whether a `serve` holds its bell.
    pub fn is_served(&self) -> bool {
        self.has_supervisor(SERVE)
    }

    pub(crate) fn hang_bell(&self, session: &str) -> Result<Bell, Error> {
        let path = self.bell_path(session);
        let hang = || -> io::Result<File> {
            match mkfifo(&path, Mode::S_IRUSR | Mode::S_IWUSR) {
                Ok(()) | Err(Errno::EEXIST) => {}
                Err(cause) => return Err(cause.into()),
            }
            // Open for writing too, or it would read as closed after each ring.
            File::options()
                .read(true)
                .write(true)
                .custom_flags(O_NONBLOCK)
                .open(&path)
        };
        hang().map(Bell).map_err(file_error(&path))
    }

    pub(crate) fn remove_bell(&self, session: &str) {
        let _ = fs::remove_file(self.bell_path(session));
    }

    /// A full FIFO has been rung already, and a missing one has nobody to wake.
    pub(crate) fn ring(&self, session: &str) {
        if let Some(held) = &mut *self.held_rings.borrow_mut() {
            return held.push(session.to_owned());
        }
        let _ = self
            .reach_bell(session)
            .and_then(|mut bell| bell.write(&[0]));
    }

    pub(crate) fn has_supervisor(&self, session: &str) -> bool {
        !self
            .reach_bell(session)
            .is_err_and(|error| matches!(error.raw_os_error(), Some(ENXIO | ENOENT)))
    }

    fn reach_bell(&self, session: &str) -> io::Result<File> {
        File::options()
            .write(true)
            .custom_flags(O_NONBLOCK)
            .open(self.bell_path(session))
    }

    fn bell_path(&self, session: &str) -> PathBuf {
        self.folder.join(FOLDER).join(session)
    }
}
