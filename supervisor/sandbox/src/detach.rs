//! Programs that the supervisor runs for itself, outside the boundary.

use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::signal::SigSet;
use nix::unistd::setsid;

/// Gives the program no terminal to prompt on and a process group of its own. On Linux, the kernel
/// kills it when the thread that starts it ends.
pub fn detach(command: &mut Command) {
    let steps = || {
        setsid()?;
        SigSet::empty().thread_set_mask()?;
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_pdeathsig(crate::Signal::SIGKILL)?;
        // There a socket or a pipe is marked only after it is made, and another thread may be in between.
        #[cfg(target_os = "macos")]
        crate::platform::close_spares_on_exec()?;
        Ok(())
    };
    // SAFETY: the steps are bare system calls, which neither allocate nor take a lock.
    unsafe { command.pre_exec(steps) };
}
