//! Ending a session from outside it.

use std::thread;
use std::time::{Duration, Instant};

use zapbox_base::Context;
use zapbox_config::current_project;
use zapbox_store::Running;

use crate::{Error, open_store};

/// Longer than the supervisor gives an agent to end by itself.
const STOP_TIMEOUT: Duration = Duration::from_secs(10);
/// A supervisor that is still there by then is suspended, and has not recorded the request.
const UNHEARD_AFTER: Duration = Duration::from_secs(6);

/// Stops the session that `prefix` names, or else the latest in this project. Waits until it is
/// gone, and returns its id.
pub fn stop(context: &Context, prefix: Option<&str>) -> Result<String, Error> {
    zapbox_store::limit_lock_waits();
    let running = match prefix {
        Some(prefix) => Running::named(&context.folders.state, prefix)?,
        None => Running::latest_in(&context.folders.state, &current_project(context)?),
    };
    let Some(running) = running else {
        return stop_through_database(prefix, context);
    };
    let mut record_at = Some(Instant::now() + UNHEARD_AFTER);
    await_end(&running.id, || {
        running.request_stop();
        if record_at.take_if(|time| *time <= Instant::now()).is_some() {
            // So that it is listed as stopping. It ends whether or not this works.
            let _ = open_store(context).map(|store| store.record_stop(&running.id));
        }
        Ok(running.is_alive())
    })
}

/// Reaches a session that an older zapbox started, or else says why there is nothing to stop.
fn stop_through_database(prefix: Option<&str>, context: &Context) -> Result<String, Error> {
    let store = open_store(context)?;
    let id = match prefix {
        Some(prefix) => store.find_session(prefix)?,
        None => store.latest_session(&current_project(context)?, true)?.id,
    };
    store.request_stop(&id)?;
    await_end(&id, || {
        store.close_crashed()?;
        Ok(store.session(&id)?.is_some_and(|it| it.status.is_live()))
    })
}

fn await_end(id: &str, mut is_alive: impl FnMut() -> Result<bool, Error>) -> Result<String, Error> {
    let asked = Instant::now();
    while is_alive()? {
        if asked.elapsed() > STOP_TIMEOUT {
            return Err(Error::StillRunning(id.to_owned()));
        }
        thread::sleep(Duration::from_millis(20));
    }
    Ok(id.to_owned())
}
