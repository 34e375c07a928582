//! The system calls that a session is refused, and those that the supervisor hears of.

use libc::*;
use nix::errno::Errno;

use crate::bpf::Action::{Fail, Notify, Pretend};
use crate::bpf::{Row, Test, row};

const NAMESPACES: u32 = (CLONE_NEWUSER
    | CLONE_NEWNS
    | CLONE_NEWPID
    | CLONE_NEWNET
    | CLONE_NEWIPC
    | CLONE_NEWUTS
    | CLONE_NEWCGROUP) as u32;

pub fn refusals() -> Vec<Row> {
    let refuse = Fail(Errno::EPERM);
    // Programs treat this as an old kernel and fall back to a call that we can see.
    let absent = Fail(Errno::ENOSYS);
    let other_process = Test::has_any(0, u32::MAX);
    let new_limit = Test::has_any(2, u32::MAX);
    vec![
        // Both type into a terminal, which the owner's shell would read.
        row(SYS_ioctl, &[Test::is(1, TIOCSTI as u32)], refuse),
        row(SYS_ioctl, &[Test::is(1, TIOCLINUX as u32)], refuse),
        // A newer listener is asked first, and could let through what ours would stop.
        row(
            SYS_seccomp,
            &[
                Test::is(0, SECCOMP_SET_MODE_FILTER),
                Test::has_any(1, SECCOMP_FILTER_FLAG_NEW_LISTENER as u32),
            ],
            refuse,
        ),
        // A ring opens, connects and renames without passing any filter.
        row(SYS_io_uring_setup, &[], absent),
        row(SYS_io_uring_enter, &[], absent),
        row(SYS_io_uring_register, &[], absent),
        // A new namespace gives capabilities back, and makes a path mean one thing to the caller
        // and another to us. `clone3` hides its flags behind a pointer.
        row(SYS_clone, &[Test::has_any(0, NAMESPACES)], refuse),
        row(SYS_unshare, &[Test::has_any(0, NAMESPACES)], refuse),
        row(SYS_setns, &[], refuse),
        row(SYS_clone3, &[], absent),
        // The user's keyrings hold secrets, and are not files.
        row(SYS_keyctl, &[], refuse),
        row(SYS_add_key, &[], refuse),
        row(SYS_request_key, &[], refuse),
        // A CPU limit of zero kills a process without sending it a signal.
        row(SYS_prlimit64, &[other_process, new_limit], refuse),
        row(
            SYS_prlimit64,
            &[other_process, new_limit.in_high_half()],
            refuse,
        ),
    ]
}

/// For a Landlock that does not govern ioctls. It asks no right for an open that neither reads nor
/// writes, and the descriptor would drive any device, the owner's terminal too.
pub fn opens_for_ioctl() -> Vec<Row> {
    let neither = |flags| {
        [
            Test::has_any(flags, O_WRONLY as u32),
            Test::has_any(flags, O_RDWR as u32),
        ]
    };
    vec![
        row(SYS_openat, &neither(2), Fail(Errno::EACCES)),
        #[cfg(target_arch = "x86_64")]
        row(SYS_open, &neither(1), Fail(Errno::EACCES)),
        // It hides its flags behind a pointer. Programs fall back to `openat`.
        row(SYS_openat2, &[], Fail(Errno::ENOSYS)),
    ]
}

pub fn exec_gate() -> Vec<Row> {
    vec![
        row(SYS_execve, &[], Notify),
        row(SYS_execveat, &[], Notify),
        // ssh-agent and gpg hide their memory this way, and we could not read what they exec.
        row(
            SYS_prctl,
            &[Test::is(0, PR_SET_DUMPABLE as u32), Test::is(1, 0)],
            Pretend,
        ),
    ]
}

/// The calls that make a pty or open its other end. Creating a file is not among them.
pub fn ptys() -> Vec<Row> {
    let reopens = |flags| {
        [
            Test::has_any(flags, O_ACCMODE as u32),
            Test::has_none(flags, O_CREAT as u32),
        ]
    };
    vec![
        row(SYS_ioctl, &[Test::is(1, TIOCGPTPEER as u32)], Notify),
        row(SYS_openat, &reopens(2), Notify),
        #[cfg(target_arch = "x86_64")]
        row(SYS_open, &reopens(1), Notify),
    ]
}
