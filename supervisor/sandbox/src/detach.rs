//! Programs that the supervisor runs for itself, outside the boundary.

use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::setsid;

/// Gives the program no terminal to prompt on and a process group of its own, and has the kernel
/// kill it when the thread that starts it ends.
pub fn detach(command: &mut Command) {
    let steps = || {
        setsid()?;
        SigSet::empty().thread_set_mask()?;
        Ok(prctl::set_pdeathsig(Signal::SIGKILL)?)
    };
    // SAFETY: the steps are bare system calls, which neither allocate nor take a lock.
    unsafe { command.pre_exec(steps) };
}
