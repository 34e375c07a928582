//! What libproc says about processes and limits.

mod children;
mod libproc;
mod process;
mod resources;

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

pub use children::{Descendants, close_between, close_spares_on_exec};
pub use process::{Caller, below, below as search_session, listen_for_peers, peer_of, signal};
pub use resources::{machine_limits, usage_of};

/// macOS lets us trace nothing, so a pause has only signals.
#[derive(Default)]
pub struct Tracer {}

impl Tracer {
    pub fn hold(&mut self, _: &crate::Process) -> Option<usize> {
        None
    }

    pub fn collect(&mut self) -> bool {
        true
    }

    pub fn release(&mut self) -> bool {
        true
    }
}

/// A name for the controlling terminal, by which it can be polled. `/dev/tty` cannot be, here.
pub fn own_terminal() -> io::Result<PathBuf> {
    let device = libproc::status(std::process::id())?.e_tdev;
    // Terminal programs and sshd all use ptys, which are named after their minor numbers.
    let path = PathBuf::from(format!("/dev/ttys{:03}", libc::minor(device.cast_signed())));
    match fs::metadata(&path)?.rdev() as u32 == device {
        true => Ok(path),
        false => Err(io::ErrorKind::NotFound.into()),
    }
}

/// Opens the file that this process runs. Fails if another has taken its place.
pub fn open_own_file() -> io::Result<File> {
    let file = File::open(libproc::program(std::process::id())?)?;
    let (found, running) = (file.metadata()?, libproc::own_image()?);
    match (found.dev() as u32, found.ino()) == (running.vst_dev, running.vst_ino) {
        true => Ok(file),
        false => Err(io::Error::other(
            "zapbox's file was replaced after it started; start it again",
        )),
    }
}
