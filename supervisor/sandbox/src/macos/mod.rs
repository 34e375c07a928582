//! macOS: Seatbelt, and what libproc says about processes. No call of a session can be trapped.

mod absent;
mod children;
mod libproc;
mod process;
mod resources;
mod spawn;

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

pub use absent::{Areas, Closes, Exec, Peers, StartingProgram, Tracer, Watch, is_open};
pub use children::{Descendants, close_between, close_spares_on_exec};
pub use process::{Caller, below, below as search_session, listen_for_peers, peer_of, signal};
pub use resources::{machine_limits, usage_of};
pub use spawn::{Confined, HeldAgent, confine, confine_thread, spawn};

pub use crate::seatbelt::Profile as Confinement;

use crate::Kernel;

impl Kernel {
    /// Every macOS has Seatbelt. Were `sandbox-exec` missing, the agent would not start.
    pub fn detect(_landlock_cap: Option<u32>) -> Kernel {
        Kernel {
            abi: 0,
            listener: false,
            seatbelt: true,
        }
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
