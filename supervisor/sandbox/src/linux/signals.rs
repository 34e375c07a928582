//! Keeps signals inside the session, on kernels whose Landlock cannot.
//!
//! The target is a number in a register, which cannot change after we have read it.

use nix::errno::Errno;
use nix::unistd::{Pid, getpgid};

use crate::Process;
use crate::linux::listener::Call;

pub fn handle(call: Call, monitor: u32) {
    // `fcntl(F_SETOWN)` names who gets SIGIO.
    let target = call.args[if call.number == libc::SYS_fcntl { 2 } else { 0 }] as i32;
    match admit(target, monitor) {
        Ok(()) => call.proceed(),
        Err(errno) => call.fail(errno),
    }
}

fn admit(target: i32, monitor: u32) -> nix::Result<()> {
    let member = match target {
        // Its own group. A group never reaches beyond its terminal session, and the agent's is new.
        0 => return Ok(()),
        -1 => return Err(Errno::EPERM),
        1.. => Process::find(target as u32).ok(),
        _ => Process::all().find(|process| {
            getpgid(Some(Pid::from_raw(process.pid as i32)))
                .is_ok_and(|group| group.as_raw() == target.wrapping_neg())
        }),
    };
    let is_inside = member
        .ok_or(Errno::ESRCH)?
        .lineage()
        .any(|process| process.parent == monitor);
    if is_inside { Ok(()) } else { Err(Errno::EPERM) }
}
