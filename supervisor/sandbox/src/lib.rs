//! Confines a process tree with Landlock and seccomp.
//!
//! This is the only crate that talks to the kernel about a session. It decides nothing: it is
//! handed a [`Boundary`] to raise and an [`ExecGate`] and a [`files::FileGate`] to consult.

mod boundary;
mod bpf;
mod caller;
mod children;
mod confine;
mod detach;
mod exec;
pub mod files;
mod filter;
mod handlers;
mod kernel;
mod listener;
mod monitor;
mod portable;
mod process;
mod ptys;
mod resolve;
mod runtime;
mod signals;
pub mod sockets;
mod spawn;
mod terminal;
mod threads;
mod tree;

pub mod seatbelt;

use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use boundary::Boundary;
pub use confine::confine_thread;
pub use detach::detach;
pub use exec::{Exec, ExecGate, Name, Sighting};
pub use kernel::{Kernel, Protection};
pub use monitor::{Event, Monitor};
pub use nix::sys::signal::Signal;
pub use process::{Process, listen_for_peers, peer_of};
pub use runtime::remove_runtime;
pub use spawn::{Held, Launch, Pty, spawn};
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

/// A thread that panicked has refused its call, and left nothing half done under these locks.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Names the step that failed, for `map_err`.
fn step<E: Into<io::Error>>(step: &'static str) -> impl FnOnce(E) -> Error {
    move |cause| Error::Step {
        step,
        cause: cause.into(),
    }
}
