//! Linux: Landlock, seccomp, and the brokers behind its listener.

mod binds;
mod bpf;
mod caller;
mod confine;
mod exec;
mod files;
mod filter;
mod handlers;
mod kernel;
mod listener;
mod pinned;
mod portable;
mod ptys;
mod receivers;
mod resolve;
mod restart;
mod rules;
mod scripts;
mod signals;
mod sockets;
mod spawn;
mod swept_map;
mod threads;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use caller::{Caller, can_take_descriptors};
pub use confine::{Confined, confine_thread};
pub use files::{Areas, Closes, Watch, is_open};
pub use spawn::{HeldAgent, spawn};

/// A thread that panicked has refused its call, and left nothing half done under these locks.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
