//! A bell: a FIFO that tells a session's supervisor, or `serve`, to look at the store again.
//!
//! Ringing proves nothing and allows nothing, but it can ask a session to stop. Only the supervisor
//! holds the FIFO open, so it also shows whether the session is alive, without trusting a process id.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::libc::{ENOENT, ENXIO, O_NONBLOCK};
use nix::sys::stat::Mode;
use nix::unistd::mkfifo;

use crate::{Error, Store, file_error};

pub(crate) const FOLDER: &str = "bells";
/// No session has this id.
const SERVE: &str = "serve";
/// The extensions of the files beside a session's bell: its project, and an end that is not yet recorded.
pub(crate) const PROJECT: &str = "project";
pub(crate) const END: &str = "end";
/// The bytes that a bell is rung with.
const LOOK: u8 = 0;
pub(crate) const STOP: u8 = b's';

/// Readable once it has been rung.
pub struct Bell(File);

impl Bell {
    /// Returns whether it was rung to stop the session.
    pub fn silence(&self) -> bool {
        let mut rings = Vec::new();
        // It ends with an error, once nothing is left to read.
        let _ = (&self.0).read_to_end(&mut rings);
        rings.contains(&STOP)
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
        for extension in ["", PROJECT, END] {
            let _ = fs::remove_file(self.bell_path(session).with_extension(extension));
        }
    }

    pub(crate) fn ring(&self, session: &str) {
        match &mut *self.held_rings.borrow_mut() {
            Some(held) => held.push(session.to_owned()),
            None => ring(&self.bell_path(session), LOOK),
        }
    }

    pub(crate) fn has_supervisor(&self, session: &str) -> bool {
        is_held(&self.bell_path(session))
    }

    pub(crate) fn bell_path(&self, session: &str) -> PathBuf {
        self.folder.join(FOLDER).join(session)
    }
}

/// A full FIFO has been rung already, and a missing one has nobody to wake.
pub(crate) fn ring(bell: &Path, byte: u8) {
    let _ = reach(bell).and_then(|mut bell| bell.write(&[byte]));
}

pub(crate) fn is_held(bell: &Path) -> bool {
    !reach(bell).is_err_and(|error| matches!(error.raw_os_error(), Some(ENXIO | ENOENT)))
}

fn reach(bell: &Path) -> io::Result<File> {
    File::options()
        .write(true)
        .custom_flags(O_NONBLOCK)
        .open(bell)
}
