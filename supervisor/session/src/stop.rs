//! Ending a session from outside it.

use std::thread;
use std::time::{Duration, Instant};

use crate::{Error, open_store};

/// Longer than the supervisor gives an agent to end by itself.
const PATIENCE: Duration = Duration::from_secs(10);

/// Stops the session that `prefix` names, waits until it is gone, and returns its id.
pub fn stop(prefix: &str) -> Result<String, Error> {
    let store = open_store()?;
    let id = store.find_session(prefix)?;
    store.request_stop(&id)?;
    let asked = Instant::now();
    while store.status(&id)?.is_some_and(|status| status.is_live()) {
        if asked.elapsed() > PATIENCE {
            return Err(Error::StillRunning(id));
        }
        thread::sleep(Duration::from_millis(20));
        store.close_crashed()?;
    }
    Ok(id)
}
