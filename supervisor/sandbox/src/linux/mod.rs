//! Linux: Landlock, seccomp, and the brokers behind its listener.

mod binds;
mod bpf;
mod caller;
mod cgroups;
mod children;
mod confine;
mod exec;
mod files;
mod filter;
mod handlers;
mod kernel;
mod listener;
mod pinned;
mod portable;
mod process;
mod procfs;
mod ptys;
mod resolve;
mod resources;
mod rules;
mod scripts;
mod search;
mod signals;
mod sockets;
mod spawn;
mod swept_map;
mod threads;
mod tracer;

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use caller::Caller;
pub use children::{Descendants, adopt_orphans, close_between, close_spares_on_exec};
pub use confine::{Confined, confine, confine_thread};
pub use exec::{Exec, StartingProgram};
pub use files::{Areas, Closes, Watch, is_open};
pub use landlock::RulesetCreated as Confinement;
pub use process::{below, listen_for_peers, peer_of, signal};
pub use resources::{machine_limits, usage_of};
pub use search::search_session;
pub use sockets::Peers;
pub use spawn::{HeldAgent, spawn};
pub use tracer::Tracer;

/// A name for the controlling terminal, by which it can be polled.
pub fn own_terminal() -> io::Result<PathBuf> {
    Ok("/dev/tty".into())
}

/// Opens the file that this process runs, even if another has taken its place.
pub fn open_own_file() -> io::Result<File> {
    File::open("/proc/self/exe")
}

/// A thread that panicked has refused its call, and left nothing half done under these locks.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
