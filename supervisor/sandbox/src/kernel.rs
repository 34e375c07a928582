//! What this kernel can enforce, so that nothing is dropped quietly.

use std::{fmt, fs, ptr, thread};

use nix::sys::prctl;

use crate::bpf;

/// The oldest Landlock that lets a build rename files between folders.
const OLDEST_ABI: u32 = 2;

#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    /// The Landlock ABI, 0 for none.
    pub abi: u32,
    /// Whether the supervisor can receive the session's system calls and read their arguments.
    pub listener: bool,
}

/// A protection that only some kernels give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    Truncate,
    Signals,
    AbstractSockets,
    NamedSockets,
    ExecGate,
    Terminals,
    Files,
    Network,
}

impl Kernel {
    /// Asks the running kernel. `abi_cap` can only lower the answer, to try an older kernel's behaviour.
    pub fn detect(abi_cap: Option<u32>) -> Kernel {
        Kernel {
            abi: landlock_abi().min(abi_cap.unwrap_or(u32::MAX)),
            listener: may_read_descendants() && listener_is_free(),
        }
    }

    pub fn has_landlock(self) -> bool {
        self.abi >= OLDEST_ABI
    }

    /// Otherwise seccomp covers the gap, so it is no [`Protection`] to announce.
    pub(crate) fn governs_ioctls(self) -> bool {
        self.abi >= 5
    }

    pub(crate) fn governs_udp(self) -> bool {
        self.abi >= 10
    }

    /// Whether the kernel has it by itself. [`Kernel::missing`] also counts what the supervisor makes up for.
    pub fn gives(self, protection: Protection) -> bool {
        match protection {
            Protection::Truncate => self.abi >= 3,
            Protection::Signals | Protection::AbstractSockets => self.abi >= 6,
            Protection::NamedSockets => self.abi >= 9,
            Protection::ExecGate
            | Protection::Terminals
            | Protection::Files
            | Protection::Network => self.listener,
        }
    }

    /// `broker`: the session wants the file broker, which also stops truncation on any kernel.
    #[must_use]
    pub fn missing(self, broker: bool, open_network: bool) -> Vec<Protection> {
        use Protection::*;
        let brokered = broker && self.gives(Files);
        let given = |protection: &Protection| match protection {
            Files => brokered,
            Truncate if brokered => true,
            Network if open_network => true,
            Signals | AbstractSockets | NamedSockets if self.listener => true,
            other => self.gives(*other),
        };
        [
            Truncate,
            Signals,
            AbstractSockets,
            NamedSockets,
            ExecGate,
            Terminals,
            Files,
            Network,
        ]
        .into_iter()
        .filter(|protection| !given(protection))
        .collect()
    }
}

/// Says what is open without the protection, and what would close it.
impl fmt::Display for Protection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Protection::Truncate => "outside files can be truncated (needs Linux 6.2)",
            Protection::Signals => "outside processes can be sent signals (needs Linux 6.12)",
            Protection::AbstractSockets => {
                "outside abstract sockets can be reached (needs Linux 6.12)"
            }
            Protection::NamedSockets => {
                "outside unix sockets such as Docker's can be reached (needs Linux 7.1)"
            }
            Protection::ExecGate => {
                "the exec gate is off, so only commands found on PATH ask (needs a free seccomp \
                 listener and Yama's ptrace_scope below 2)"
            }
            Protection::Files => "with --files direct there is no undo, no question about git hooks, protected paths or bulk deletes, and modes and times can be changed outside the boundary",
Protection::Network => "a program that ignores the proxy reaches any host (needs the exec gate)",
Protection::Terminals => "your other terminals can be opened (needs the exec gate)",
        })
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
