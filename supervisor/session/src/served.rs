//! Starts `zapbox serve` for whoever needs it.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::{io, thread};

use zapbox_store::Store;

/// Starts one in the background unless one is running. Of several that start at once, one stays.
pub fn ensure_serve(store: &Store) -> io::Result<()> {
    if store.is_served() {
        return Ok(());
    }
    let mut serve = crate::own_command()?
        .args(["serve", "--when-needed"])
        .current_dir("/")
        // It outlives its starter, so it takes no part in that one's job or pipes.
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    thread::Builder::new().spawn(move || serve.wait()).map(drop)
}
