//! Keeps `zapbox serve` running for as long as a session may need the phone.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;
use std::{io, thread};

use zapbox_store::Store;

use crate::open_store;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// After this many starts that left nothing running, the terminal is told.
const PATIENCE: u32 = 5;

pub fn keep_served(session: String) -> io::Result<()> {
    let watch = move || {
        let Ok(store) = open_store() else { return };
        let mut failures = 0;
        loop {
            failures = if store.is_served() || !store.is_linked() {
                0
            } else {
                failures + 1
            };
            if failures > 0 {
                let _ = ensure_serve(&store);
            }
            if failures == PATIENCE {
                let _ = store.tell_terminal(&session, "`zapbox serve` does not start, so no probe reaches the phone; run it to see why");
            }
            thread::sleep(LOOK_EVERY);
        }
    };
    thread::Builder::new().spawn(watch).map(drop)
}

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
