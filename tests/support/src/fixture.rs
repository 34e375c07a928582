//! Small C programs that do what neither a shell nor safe Rust can.

use crate::Scratch;

/// Each is described at the top of its file in `c/`.
#[derive(Clone, Copy, Debug)]
pub enum Fixture {
    Churn,
    Client,
    Crowd,

    Exec,
    Files,
    LandlockAbi,
    Pty,
    Race,
    RandomChanges,
    Request,
    Socket,
    StaticExec,
    Syscall,
    TakeListener,
    Tcp,
    Truncate,
}

impl Scratch {
    /// Puts `fixture` in `$BIN`, under its file's name, and returns its path.
    pub fn fixture(&self, fixture: Fixture) -> String {
        macro_rules! program {
            ($name:literal $(, $flag:literal)*) => {
                self.c_program($name, include_str!(concat!("../c/", $name, ".c")), &[$($flag),*])
            };
        }
        let path = match fixture {
            Fixture::Churn => program!("churn"),
            Fixture::Client => program!("client"),
            Fixture::Crowd => program!("crowd", "-pthread"),
            Fixture::Exec => program!("exec", "-pthread", "-lrt"),
            Fixture::Files => program!("files", "-pthread"),
            Fixture::LandlockAbi => program!("landlock-abi"),
            Fixture::Pty => program!("pty", "-lutil"),
            Fixture::Race => program!("race", "-pthread"),
            Fixture::RandomChanges => program!("random-changes"),
            Fixture::Request => program!("request"),
            Fixture::Socket => program!("socket"),
            Fixture::StaticExec => program!("static-exec", "-static", "-nostdlib"),
            Fixture::Syscall => program!("syscall"),
            Fixture::TakeListener => program!("take-listener"),
            Fixture::Tcp => program!("tcp", "-pthread"),
            Fixture::Truncate => program!("truncate"),
        };
        path.display().to_string()
    }

    /// The kernel's Landlock ABI, asked without zapbox. It tells a test what to expect.
    pub fn landlock_abi(&self) -> u32 {
        let answer = self.bare([self.fixture(Fixture::LandlockAbi)]).run();
        answer.succeeds().stdout.trim().parse().expect("a number")
    }
}
