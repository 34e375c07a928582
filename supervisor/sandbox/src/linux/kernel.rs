//! Asks the running kernel what it can enforce.

use std::{fs, ptr, thread};

use nix::sys::prctl;

use super::bpf;
use crate::Kernel;

impl Kernel {
    /// `abi_cap` can only lower the answer, to try an older kernel's behaviour.
    pub fn detect(abi_cap: Option<u32>) -> Kernel {
        Kernel {
            abi: landlock_abi().min(abi_cap.unwrap_or(u32::MAX)),
            listener: may_read_descendants() && listener_is_free(),
            seatbelt: false,
        }
    }

    /// Otherwise seccomp covers the gap, so it is no [`Protection`] to announce.
    pub(crate) fn governs_ioctls(self) -> bool {
        self.abi >= 5
    }

    pub(crate) fn governs_udp(self) -> bool {
        self.abi >= 10
    }
}

fn landlock_abi() -> u32 {
    const ASK_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the call takes no attributes and only returns a number.
    let abi = unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            ptr::null::<u8>(),
            0usize,
            ASK_VERSION,
        )
    };
    u32::try_from(abi).unwrap_or(0)
}

/// Yama's scopes 2 and 3 hide even a descendant's memory.
fn may_read_descendants() -> bool {
    fs::read("/proc/sys/kernel/yama/ptrace_scope")
        .map_or(true, |scope| !matches!(scope[..], [b'2' | b'3', ..]))
}

/// A chain of filters has one listener. Under an inherited filter the only way to know whether it
/// is taken is to try, which a throwaway thread can do because filters belong to threads.
fn listener_is_free() -> bool {
    // SAFETY: this option takes no arguments and only returns the calling thread's mode.
    if unsafe { libc::prctl(libc::PR_GET_SECCOMP) } == 0 {
        return true;
    }
    let attempt = || {
        prctl::set_no_new_privs().is_ok()
            && bpf::Filter::compile(&[]).install_with_listener().is_ok()
    };
    thread::Builder::new()
        .spawn(attempt)
        .is_ok_and(|thread| thread.join().unwrap_or(false))
}
