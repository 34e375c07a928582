//! Keeps the end of a child from failing its parent's trapped call.
//!
//! Until we have received a call, a signal can end it with `EINTR`, which a real `open` never
//! gives. Shells, make and Perl catch `SIGCHLD` without `SA_RESTART` while they open files, so
//! their handlers get that flag. No other handler does: a program may count on being interrupted.

use std::fs;
use std::os::unix::fs::FileExt;

use crate::linux::listener::Call;

const PROGRAMS: [&str; 9] = [
    "perl", "dash", "ash", "busybox", "zsh", "ksh", "mksh", "make", "gmake",
];
const RESTART: u64 = libc::SA_RESTART as u64;

/// For `rt_sigaction(SIGCHLD, action, ...)`. The action is the C library's own copy, on its stack.
pub fn handle(call: Call) {
    let action = call.args[1];
    if let Ok([handler, flags]) = call.caller.memory().words(action)
        && handler > libc::SIG_IGN as u64
        && flags & RESTART == 0
        && is_listed(call.caller.thread)
        && let Ok(memory) = call.caller.open_memory()
        && call.is_waiting()
    {
        let _ = memory.write_all_at(&(flags | RESTART).to_ne_bytes(), action + 8);
    }
    call.proceed();
}

fn is_listed(thread: u32) -> bool {
    let program = fs::read_link(format!("/proc/{thread}/exe")).unwrap_or_default();
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    // Its version may follow, as in `perl5.36.0`.
    PROGRAMS.contains(&name.trim_end_matches(|it: char| !it.is_ascii_alphabetic()))
}
