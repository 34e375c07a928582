//! Whether a file is open, and when it is closed. Closing is not trapped.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};

use crate::files::Access;
use crate::linux::pinned::link_to;

pub use nix::sys::inotify::WatchDescriptor as Watch;

/// Whether anyone holds `file` so, apart from this read-only descriptor. The kernel grants a lease
/// only if nobody does. `None` where leases are off, or the file is another user's.
pub fn is_open(file: &File, access: Access) -> Option<bool> {
    const F_SETSIG: libc::c_int = 10;
    let lease = match access {
        Access::Writing => libc::F_RDLCK,
        Access::Any => libc::F_WRLCK,
    };
    // An open in between would send us SIGIO, which kills. SIGURG does nothing.
    let steps = [
        (F_SETSIG, libc::SIGURG),
        (libc::F_SETLEASE, lease),
        (libc::F_SETLEASE, libc::F_UNLCK),
    ];
    let leased = steps.into_iter().try_for_each(|(command, value)| {
        // SAFETY: both commands take an integer.
        Errno::result(unsafe { libc::fcntl(file.as_raw_fd(), command, value) }).map(drop)
    });
    match leased {
        Ok(()) => Some(false),
        Err(Errno::EAGAIN) => Some(true),
        Err(_) => None,
    }
}

/// Reports each time that a writer, whoever it is, closes a watched file.
pub struct Closes(Inotify);

impl Closes {
    pub fn new() -> io::Result<Closes> {
        Ok(Closes(Inotify::init(
            InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK,
        )?))
    }

    /// All names of one file share a watch.
    pub fn watch(&self, file: &File) -> io::Result<Watch> {
        // The kernel joins equal events that follow each other. An open keeps two closes apart.
        let events = AddWatchFlags::IN_CLOSE_WRITE | AddWatchFlags::IN_OPEN;
        Ok(self.0.add_watch(&link_to(file.as_fd()), events)?)
    }

    pub fn unwatch(&self, watch: Watch) {
        let _ = self.0.rm_watch(watch);
    }

    /// The closes since the last call. `None` stands for some that the kernel has dropped.
    pub fn take(&self) -> Vec<Option<Watch>> {
        // A read has room for 256 events, so after a much shorter one there is no need for another.
        let mut closes = Vec::new();
        while let Ok(events) = self.0.read_events() {
            for event in &events {
                if event.mask.contains(AddWatchFlags::IN_CLOSE_WRITE) {
                    closes.push(Some(event.wd));
                } else if event.mask.contains(AddWatchFlags::IN_Q_OVERFLOW) {
                    closes.push(None);
                }
            }
            if events.len() < 64 {
                break;
            }
        }
        closes
    }

    /// Returns when there may be something to take.
    pub fn wait(&self, longest: Duration) {
        let timeout = PollTimeout::try_from(longest).unwrap_or(PollTimeout::MAX);
        let _ = poll(
            &mut [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)],
            timeout,
        );
    }
}
