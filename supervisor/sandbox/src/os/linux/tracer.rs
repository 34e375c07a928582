//! Holds threads still with ptrace. Nothing of theirs is read or changed.

use std::collections::HashMap;
use std::{fs, ptr};

use libc::{c_int, c_long};
use nix::errno::Errno;
use nix::sys::wait::{Id, WaitPidFlag, waitid};

use crate::Process;
use crate::os::wait::wait_any;

/// Whatever a held thread was about to start is born held.
const OPTIONS: c_int =
    libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK | libc::PTRACE_O_TRACECLONE;

/// Each traced thread. One that has halted has the signal that it was about to get, or 0.
#[derive(Default)]
pub struct Tracer(HashMap<c_int, Option<c_int>>);

impl Tracer {
    /// Returns how many of its threads were not yet held, or `None` if one cannot be traced.
    pub fn hold(&mut self, process: &Process) -> Option<usize> {
        let mut new = 0;
        let tasks = fs::read_dir(format!("/proc/{}/task", process.pid));
        for task in tasks.into_iter().flatten().flatten() {
            let thread = task.file_name().to_str()?.parse().ok()?;
            if self.0.contains_key(&thread) {
                continue;
            }
            // Seizing fails for one that was born held, and interrupting for one that is not ours.
            let _ = ptrace(libc::PTRACE_SEIZE as _, thread, OPTIONS);
            if ptrace(libc::PTRACE_INTERRUPT as _, thread, 0).is_ok() {
                self.0.insert(thread, None);
                new += 1;
            } else if !has_ended(&task) {
                return None;
            }
        }
        Some(new)
    }

    /// Takes the kernel's reports, which hands the dead on to their parents. Returns whether all have halted.
    pub fn collect(&mut self) -> bool {
        // Only this thread's own: the supervisor's children are not for it to collect.
        while let Ok(Some((thread, status))) = wait_any(libc::WNOHANG | libc::__WNOTHREAD) {
            if libc::WIFSTOPPED(status) {
                let is_signal = status >> 16 == 0;
                let signal = if is_signal { libc::WSTOPSIG(status) } else { 0 };
                self.0.insert(thread.as_raw(), Some(signal));
            } else {
                self.0.remove(&thread.as_raw());
            }
        }
        self.0.values().all(Option::is_some)
    }

    /// Lets go of those that have halted, as only they can be. Returns whether none is left.
    pub fn release(&mut self) -> bool {
        self.collect();
        self.0.retain(|thread, halted| {
            let detach = |signal| ptrace(libc::PTRACE_DETACH as _, *thread, signal);
            halted.map(detach).is_none()
        });
        // A child that was born held may not have been reported yet. This look takes no report.
        let flags =
            libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | libc::__WALL | libc::__WNOTHREAD;
        let flags = WaitPidFlag::from_bits_retain(flags);
        let is_empty = waitid(Id::All, flags) == Err(Errno::ECHILD);
        if is_empty {
            self.0.clear();
        }
        is_empty
    }
}

fn has_ended(task: &fs::DirEntry) -> bool {
    let stat = fs::read(task.path().join("stat")).unwrap_or_default();
    let after_name = stat.rsplit(|byte| *byte == b')').next().unwrap_or_default();
    matches!(after_name.get(1), None | Some(b'Z' | b'X'))
}

fn ptrace(request: c_long, thread: c_int, data: c_int) -> nix::Result<c_long> {
    let (thread, data) = (c_long::from(thread), c_long::from(data));
    // SAFETY: the requests in this file take `data` as a number, and use no address.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_ptrace, request, thread, ptr::null::<u8>(), data)
    })
}
