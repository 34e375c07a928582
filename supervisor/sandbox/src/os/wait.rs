//! Collecting any child's status.

use nix::errno::Errno;
use nix::unistd::Pid;

/// On Linux, a child that was cloned with another exit signal than SIGCHLD needs a flag.
#[cfg(target_os = "linux")]
const EVERY_CHILD: libc::c_int = libc::__WALL;
#[cfg(target_os = "macos")]
const EVERY_CHILD: libc::c_int = 0;

/// nix's `waitpid` loses the status of a child that died of a real-time signal.
pub(crate) fn wait_any(flags: libc::c_int) -> nix::Result<Option<(Pid, libc::c_int)>> {
    let mut status = 0;
    // SAFETY: the call writes one integer through the pointer.
    let child = Errno::result(unsafe { libc::waitpid(-1, &mut status, flags | EVERY_CHILD) })?;
    Ok((child != 0).then(|| (Pid::from_raw(child), status)))
}
