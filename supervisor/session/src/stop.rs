//! Ending a session from outside it.

use std::thread;
use std::time::{Duration, Instant};

use crate::config::current_project;
use crate::{Error, Folders, open_store};

/// Longer than the supervisor gives an agent to end by itself.
const PATIENCE: Duration = Duration::from_secs(10);

/// Stops the session that `prefix` names, or else the latest in this project. Waits until it is
/// gone, and returns its id.
pub fn stop(prefix: Option<&str>) -> Result<String, Error> {
    let store = open_store()?;
    let id = match prefix {
        Some(prefix) => store.find_session(prefix)?,
        None => {
            store
                .latest_session(&current_project(&Folders::find()?)?, true)?
                .id
        }
    };
    store.request_stop(&id)?;
    let asked = Instant::now();
    while store
        .session(&id)?
        .is_some_and(|session| session.status.is_live())
    {
        if asked.elapsed() > PATIENCE {
            return Err(Error::StillRunning(id));
        }
        thread::sleep(Duration::from_millis(20));
        store.close_crashed()?;
    }
    Ok(id)
}
