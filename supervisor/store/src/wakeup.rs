//! A wakeup: a FIFO that tells a session's supervisor, or `serve`, to look at the store again.
//!
//! A wakeup proves nothing and allows nothing, but it can ask a session to stop. Only the supervisor
//! holds the FIFO open, so it also shows whether the session is alive, without trusting a process id.

use std::fs::{self, File, OpenOptions};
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
/// The extensions of the files beside a session's wakeup: its project, a report about it, and an end
/// that is not yet recorded.
pub(crate) const PROJECT: &str = "project";
pub(crate) const REPORT: &str = "report";
pub(crate) const END: &str = "end";
/// The bytes that a wakeup carries.
const LOOK: u8 = 0;
pub(crate) const STOP: u8 = b's';

/// The listening end, which is readable once it has been woken.
pub struct Wakeup(File);

impl Wakeup {
    /// Reads all that has come, and returns whether any of it asks the session to stop.
    pub fn drain(&self) -> bool {
        let mut bytes = Vec::new();
        // It ends with an error, once nothing is left to read.
        let _ = (&self.0).read_to_end(&mut bytes);
        bytes.contains(&STOP)
    }
}

impl AsFd for Wakeup {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Store {
    /// Woken when a probe is added or settled, a notice is added, or a session begins or ends.
    pub fn serve_wakeup(&self) -> Result<Wakeup, Error> {
        self.listen(SERVE)
    }

    pub fn wake_serve(&self) {
        self.wake(SERVE);
    }

    /// Whether a `serve` holds its wakeup.
    pub fn is_served(&self) -> bool {
        self.is_listening(SERVE)
    }

    /// Holds the wakeup with this name, which is a session's id or a name that no session has.
    pub fn listen(&self, session: &str) -> Result<Wakeup, Error> {
        let path = self.wakeup_path(session);
        let open = || -> io::Result<File> {
            match mkfifo(&path, Mode::S_IRUSR | Mode::S_IWUSR) {
                Ok(()) | Err(Errno::EEXIST) => {}
                Err(cause) => return Err(cause.into()),
            }
            // Open for writing too, or it would read as closed after each wakeup.
            nonblocking_writer().read(true).open(&path)
        };
        open().map(Wakeup).map_err(file_error(&path))
    }

    pub(crate) fn remove_wakeup(&self, session: &str) {
        for extension in ["", PROJECT, REPORT, END] {
            let _ = fs::remove_file(self.wakeup_path(session).with_extension(extension));
        }
    }

    /// Within a transaction, it waits for the commit.
    pub fn wake(&self, session: &str) {
        match &mut *self.held_wakeups.borrow_mut() {
            Some(held) => held.push(session.to_owned()),
            None => wake(&self.wakeup_path(session), LOOK),
        }
    }

    pub fn is_listening(&self, session: &str) -> bool {
        is_held(&self.wakeup_path(session))
    }

    pub(crate) fn wakeup_path(&self, session: &str) -> PathBuf {
        self.folder.join(FOLDER).join(session)
    }
}

/// A full FIFO has woken its listener already, and a missing one has nobody to wake.
pub(crate) fn wake(wakeup: &Path, byte: u8) {
    let _ = nonblocking_writer()
        .open(wakeup)
        .and_then(|mut wakeup| wakeup.write(&[byte]));
}

pub(crate) fn is_held(wakeup: &Path) -> bool {
    let opened = nonblocking_writer().open(wakeup);
    !opened.is_err_and(|error| matches!(error.raw_os_error(), Some(ENXIO | ENOENT)))
}

fn nonblocking_writer() -> OpenOptions {
    File::options().write(true).custom_flags(O_NONBLOCK).clone()
}
