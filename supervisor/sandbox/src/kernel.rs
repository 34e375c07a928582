//! What this kernel can enforce, so that nothing is dropped quietly.

/// The oldest Landlock that lets a build rename files between folders.
const OLDEST_ABI: u32 = 2;

#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    /// The Landlock ABI, 0 for none.
    pub abi: u32,
    /// Whether the supervisor can receive the session's system calls and read their arguments.
    pub listener: bool,
    /// macOS, which has neither of the others.
    pub seatbelt: bool,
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
    /// Whether it can raise a boundary at all.
    pub fn confines(self) -> bool {
        self.seatbelt || self.has_landlock()
    }

    pub fn has_landlock(self) -> bool {
        self.abi >= OLDEST_ABI
    }

    /// Whether the kernel has it by itself. [`Kernel::missing`] also counts what the supervisor makes up for.
    pub fn gives(self, protection: Protection) -> bool {
        if self.seatbelt {
            return !matches!(protection, Protection::ExecGate | Protection::Files);
        }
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

    /// Says what is open here without the protection, and what would close it.
    pub fn without(self, protection: Protection) -> &'static str {
        use Protection::*;
        match protection {
            Truncate => "outside files can be truncated (needs Linux 6.2)",
            Signals => "outside processes can be sent signals (needs Linux 6.12)",
            AbstractSockets => "outside abstract sockets can be reached (needs Linux 6.12)",
            NamedSockets => {
                "outside unix sockets such as Docker's can be reached (needs Linux 7.1)"
            }
            ExecGate if self.seatbelt => {
                "macOS has no exec gate, so only commands found on PATH ask"
            }
            ExecGate => {
                "the exec gate is off, so only commands found on PATH ask (needs a free seccomp \
                 listener and Yama's ptrace_scope below 2)"
            }
            Files if self.seatbelt => {
                "macOS has no undo and no question about files: writing git hooks and protected \
                 paths is refused, and bulk deletes are not counted"
            }
            Files if self.listener => {
                "with --files direct there is no undo, no question about git hooks, protected paths \
                 or bulk deletes, a .env is not masked, and modes and times can be changed outside the boundary"
            }
            Files => {
                "there is no undo, no question about git hooks, protected paths or bulk deletes, a .env \
                 is not masked, and modes and times can be changed outside the boundary (needs the exec gate)"
            }
            Network => "a program that ignores the proxy reaches any host (needs the exec gate)",
            Terminals => "your other terminals can be opened (needs the exec gate)",
        }
    }

    /// What [`Kernel::missing`] leaves open, in words.
    pub fn gaps(self, broker: bool, open_network: bool) -> Vec<&'static str> {
        let missing = self.missing(broker, open_network).into_iter();
        missing.map(|protection| self.without(protection)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINUX: Kernel = Kernel {
        abi: 9,
        listener: true,
        seatbelt: false,
    };

    #[test]
    fn macos_lacks_the_exec_gate_and_the_broker_and_is_not_told_to_get_linux() {
        let macos = Kernel {
            abi: 0,
            listener: false,
            seatbelt: true,
        };
        assert!(macos.confines());
        assert_eq!(
            macos.missing(true, false),
            [Protection::ExecGate, Protection::Files]
        );
        let gaps = macos.gaps(true, false);
        assert!(
            gaps.iter()
                .all(|gap| gap.starts_with("macOS") && !gap.contains("needs"))
        );
    }

    #[test]
    fn a_taken_listener_is_not_blamed_on_a_flag() {
        let taken = Kernel {
            listener: false,
            ..LINUX
        };
        assert!(!taken.gaps(true, false).concat().contains("--files"));
        assert!(LINUX.gaps(false, false).concat().contains("--files direct"));
        assert!(LINUX.gaps(true, false).is_empty());
    }
}
