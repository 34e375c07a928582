//! What `/proc` and the kernel say about processes and limits.

mod cgroups;
mod children;
mod process;
pub mod procfs;
mod resources;
mod search;
mod tracer;

use std::fs::File;
use std::io;
use std::path::PathBuf;

pub use children::{Descendants, adopt_orphans, close_between, close_spares_on_exec};
pub use process::{below, listen_for_peers, peer_of, signal};
pub use resources::{machine_limits, usage_of};
pub use search::search_session;
pub use tracer::Tracer;

/// A name for the controlling terminal, by which it can be polled.
pub fn own_terminal() -> io::Result<PathBuf> {
    Ok("/dev/tty".into())
}

/// Opens the file that this process runs, even if another has taken its place.
pub fn open_own_file() -> io::Result<File> {
    File::open("/proc/self/exe")
}
