//! What a session is started with.

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::Command;

use crate::{Boundary, Kernel};

/// The agent's end of its pty.
pub struct Pty {
    pub follower: OwnedFd,
    /// Which of stdin, stdout and stderr it replaces.
    pub stdio: [bool; 3],
    /// Otherwise the agent starts in the pty's background, and stops if it wants the keyboard.
    pub foreground: bool,
}

pub struct Launch {
    /// The program, with its arguments and its whole environment. It must set no stream: on macOS
    /// another command takes its place, and those cannot be carried over.
    pub command: Command,
    /// The agent's stdin, stdout and stderr, in place of the supervisor's.
    pub pipes: Option<[OwnedFd; 3]>,
    pub kernel: Kernel,
    /// `None` leaves only the exec gate.
    pub boundary: Option<Boundary>,
    pub pty: Option<Pty>,
    /// A folder for the monitor to remove if the supervisor dies before it can.
    pub runtime: PathBuf,
}
