//! Keeps `zapbox serve` running for as long as a session may need the phone.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{io, thread};

use zapbox_base::{Context, Folders};
use zapbox_store::Store;

use crate::{ChatTables, open_store};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// After this many looks that found nothing running, the terminal is told.
const LOOKS_BEFORE_NOTICE: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A `serve` that has run for this long did not fail to start.
const STARTED_WELL: Duration = Duration::from_secs(10);

pub fn keep_running(context: Context, session: String, chat: ChatTables) -> io::Result<()> {
    let watch = move || {
        let Ok(store) = open_store(&context) else {
            return;
        };
        let (mut starter, mut failures) = (ServeStarter::default(), 0);
        loop {
            let is_missing = (chat.is_linked)(&store)
                && !starter.ensure(&context.folders, &store).unwrap_or(false);
            failures = if is_missing { failures + 1 } else { 0 };
            if failures == LOOKS_BEFORE_NOTICE {
                let _ = store.tell_terminal(&session, "`zapbox serve` does not start, so no probe reaches the phone; run it to see why");
            }
            thread::sleep(LOOK_EVERY);
        }
    };
    thread::Builder::new().spawn(watch).map(drop)
}

/// Starts `zapbox serve` in the background, and waits twice as long after each start that fails.
#[derive(Default)]
pub struct ServeStarter {
    last_start: Option<Instant>,
    pause: Duration,
}

impl ServeStarter {
    /// Returns whether one was running already. Of several that start at once, one stays.
    pub fn ensure(&mut self, folders: &Folders, store: &Store) -> io::Result<bool> {
        let since_start = self.last_start.map_or(Duration::MAX, |time| time.elapsed());
        let is_served = store.is_served();
        if is_served && since_start >= STARTED_WELL {
            self.pause = Duration::ZERO;
        } else if !is_served && since_start >= self.pause {
            self.last_start = Some(Instant::now());
            self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
            spawn_serve(folders)?;
        }
        Ok(is_served)
    }
}

fn spawn_serve(folders: &Folders) -> io::Result<()> {
    let mut serve = crate::own_command(folders)?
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
