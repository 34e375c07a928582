//! What the forked children need of Linux: a hold on orphans, and closing descriptors.

use std::os::fd::RawFd;
use std::thread;
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::PollTimeout;
use nix::sys::prctl;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::search::all_and_newborn;
use crate::os::wait::wait_any;
use crate::{Error, step};

pub fn adopt_orphans() -> Result<(), Error> {
    prctl::set_child_subreaper(true).map_err(step("adopt orphans"))
}

/// All that the agent has started. The kernel keeps track, for a process that adopts orphans.
pub struct Descendants;

impl Descendants {
    pub fn of(_monitor: u32) -> Descendants {
        Descendants
    }

    /// Returns how soon to be called again.
    pub fn keep_track(&mut self) -> PollTimeout {
        PollTimeout::NONE
    }

    /// Kills our children until none is left. Their orphans become our children in turn, and only a
    /// child's id is safe to signal: it cannot be reused until we have reaped it.
    pub fn kill(self) {
        loop {
            match wait_any(libc::WNOHANG) {
                Ok(Some(_)) | Err(Errno::EINTR) => {}
                Ok(None) => {
                    let own = std::process::id();
                    for child in all_and_newborn().filter(|process| process.parent == own) {
                        let _ = kill(Pid::from_raw(child.pid as i32), Signal::SIGKILL);
                    }
                    thread::sleep(Duration::from_millis(1));
                }
                Err(_) => return,
            }
        }
    }
}

/// All but the standard streams.
pub fn close_spares_on_exec() -> nix::Result<()> {
    close_range(3, RawFd::MAX, libc::CLOSE_RANGE_CLOEXEC)
}

pub fn close_between(first: RawFd, last: RawFd) -> nix::Result<()> {
    close_range(first, last, 0)
}

fn close_range(first: RawFd, last: RawFd, flags: libc::c_uint) -> nix::Result<()> {
    // SAFETY: only forked children call this, and they exec or `_exit` without using or dropping
    // the owners of these descriptors.
    Errno::result(unsafe { libc::syscall(libc::SYS_close_range, first, last, flags) }).map(drop)
}
