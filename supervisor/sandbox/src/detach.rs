//! Programs that the supervisor runs for itself, outside the boundary.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use nix::errno::Errno;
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
        crate::os::close_spares_on_exec()?;
        Ok(())
    };
    // SAFETY: the steps are bare system calls, which neither allocate nor take a lock.
    unsafe { command.pre_exec(steps) };
}

/// Waits for the end of a child without collecting it, so that its id stays its own. Returns its
/// exit code, if it has one. nix has this call for Linux only.
pub fn await_exit(child: &Child) -> Option<u8> {
    let flags = libc::WEXITED | libc::WNOWAIT;
    loop {
        // SAFETY: zeroes are a valid `siginfo_t`, and the call writes one. It is about a child, so
        // it has a status.
        let (result, how, status) = unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            let result = libc::waitid(libc::P_PID, child.id(), &mut info, flags);
            (Errno::result(result), info.si_code, info.si_status())
        };
        match result {
            Err(Errno::EINTR) => {}
            _ => return (how == libc::CLD_EXITED).then_some(status as u8),
        }
    }
}
