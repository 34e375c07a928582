//! What the forked children need of macOS: finding orphans, and closing descriptors.

use std::os::fd::RawFd;
use std::thread;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::PollTimeout;

use super::{libproc, signal};
use crate::os::membership::Membership;
use crate::{Process, Signal};

/// Milliseconds between two looks at the tree.
const LOOK_EVERY: u16 = 500;
/// Ends a chase after something that forks as fast as it is killed, or that cannot die.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);

/// All that the agent has started. Orphans go to launchd, so the monitor has to keep looking.
pub struct Descendants(Membership);

impl Descendants {
    pub fn of(monitor: u32) -> Descendants {
        Descendants(Membership::of(monitor))
    }

    /// Returns how soon to be called again.
    pub fn keep_track(&mut self) -> PollTimeout {
        self.0.take(Process::all());
        LOOK_EVERY.into()
    }

    pub fn kill(mut self) {
        let began = Instant::now();
        while let members @ [_, ..] = self.0.take(Process::all())
            && began.elapsed() < KILL_TIMEOUT
        {
            // It fails only when the process has just ended.
            members
                .iter()
                .for_each(|member| _ = signal(member, Signal::SIGKILL));
            thread::sleep(Duration::from_millis(1));
        }
    }
}

/// All but the standard streams. Allocates nothing.
pub fn close_spares_on_exec() -> nix::Result<()> {
    for descriptor in 3..table_size()? {
        // SAFETY: the call takes integers, and fails harmlessly for a number that is not open.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
    Ok(())
}

pub fn close_between(first: RawFd, last: RawFd) -> nix::Result<()> {
    for descriptor in first..=last.min(table_size()?) {
        // SAFETY: only the monitor calls this, and it exits without using or dropping the owners
        // of these descriptors.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}

/// Above every open descriptor, and far below the limit on them.
fn table_size() -> nix::Result<RawFd> {
    let status = libproc::status(std::process::id()).map_err(|_| Errno::last())?;
    Ok(status.pbi_nfiles.cast_signed())
}
