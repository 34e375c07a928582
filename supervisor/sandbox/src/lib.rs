//! Confines a process tree with Landlock and seccomp on Linux, and with Seatbelt on macOS.
//!
//! This is the only crate that talks to the kernel about a session. It decides nothing: it is
//! handed a [`Boundary`] to raise and an [`ExecGate`] and a [`files::FileGate`] to consult.

mod birth_time;
mod boundary;
mod children;
mod detach;
mod exec;
pub mod files;
mod kernel;
mod launch;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
mod monitor;
mod os;
mod pause;
pub mod resources;
mod runtime;
pub mod sockets;
mod terminal;
mod tree;

pub mod seatbelt;

use std::io;
use std::path::PathBuf;

#[cfg(target_os = "linux")]
use linux as platform;
#[cfg(target_os = "macos")]
use macos as platform;

pub use birth_time::born;
pub use boundary::Boundary;

pub use detach::{await_exit, detach};
pub use exec::{Exec, ExecCall, ExecGate, Name, UnconfinedJob};
pub use kernel::{Kernel, Protection};
pub use launch::{Launch, Pty};
pub use monitor::{Event, Monitor};
pub use nix::sys::signal::Signal;
pub use os::process::Process;
pub use os::{listen_for_peers, open_own_file, peer_of};
pub use pause::Pause;
pub use platform::{Confined, HeldAgent, confine_thread, spawn};
pub use runtime::remove_runtime;
pub use terminal::{Caught, Signals, Terminal};
pub use tree::Tree;

/// Exit status when zapbox itself fails.
pub const FAILED: u8 = 125;
/// Exit status when a command is refused, or cannot be run.
pub const REFUSED: u8 = 126;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "this kernel has no usable Landlock; use Linux 5.19 or later with `landlock` in its lsm= \
         list, or run unconfined with --no-sandbox"
    )]
    NoLandlock,
    #[error("cannot open {path:?} to grant it: {cause}")]
    OpenGrant { path: PathBuf, cause: io::Error },
    #[cfg(target_os = "linux")]
    #[error("cannot raise the boundary: {0}")]
    Landlock(#[from] landlock::RulesetError),
    #[error("the sandbox of macOS cannot be told about {name:?}, which {problem}; rename it")]
    Unnameable {
        name: std::ffi::OsString,
        problem: &'static str,
    },
    #[error("cannot {step}: {cause}")]
    Step {
        step: &'static str,
        cause: io::Error,
    },
}

/// Names the step that failed, for `map_err`.
fn step<E: Into<io::Error>>(step: &'static str) -> impl FnOnce(E) -> Error {
    move |cause| Error::Step {
        step,
        cause: cause.into(),
    }
}
