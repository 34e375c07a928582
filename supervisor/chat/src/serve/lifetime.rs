//! When `serve` sleeps, wakes and leaves.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use tokio::net::unix::pipe;
use zapbox_store::Store;

use super::lock::ServeLock;
use crate::tables::{chat_link, conversations, inbox};
use crate::{Error, step};

/// How long an idle `serve` waits for the next session, or for a second tap.
const LINGER: Duration = Duration::from_secs(3);
/// How long it keeps trying to send what ended sessions left behind. The next `serve` tries again.
const LINGER_WITH_WORK: Duration = Duration::from_secs(120);
/// A session that is killed wakes nobody, so one that leaves when idle looks this often.
const POLL_INTERVAL: Duration = Duration::from_secs(5);

pub struct Lifetime<'a> {
    store: &'a Store,
    /// Absent while it leaves.
    wakeup: Option<pipe::Receiver>,
    lock: ServeLock,
    /// Since when no session, conversation or link code has needed it.
    idle_since: Option<Instant>,
}

impl<'a> Lifetime<'a> {
    pub fn begin(store: &'a Store, lock: ServeLock) -> Result<Lifetime<'a>, Error> {
        Ok(Lifetime {
            store,
            wakeup: Some(hold_wakeup(store)?),
            lock,
            idle_since: None,
        })
    }

    /// Whether another `serve` takes over, or nothing has needed it for long enough.
    pub fn may_leave(&mut self, has_work: bool) -> Result<bool, Error> {
        let idle_limit = if has_work { LINGER_WITH_WORK } else { LINGER };
        if (self.lock.is_over()).map_err(step("check the state folder's lock"))? {
            return Ok(true);
        }
        if self.is_needed()? {
            self.idle_since = None;
        } else if self.idle_since.get_or_insert_with(Instant::now).elapsed() >= idle_limit {
            // A session records itself and then looks for the wakeup. We let go of the wakeup and then
            // look for sessions, so at least one of us sees the other.
            self.wakeup = None;
            if !self.is_needed()? {
                return Ok(true);
            }
            self.wakeup = Some(hold_wakeup(self.store)?);
            self.store.wake_serve();
        }
        Ok(false)
    }

    fn is_needed(&self) -> Result<bool, Error> {
        let link = chat_link::get(self.store)?;
        if self.lock.stays || link.as_ref().is_some_and(|link| link.awaits_code) {
            return Ok(true);
        }
        let Some(room) = link.and_then(|link| link.room()) else {
            return Ok(false);
        };
        // An open conversation has no process while it rests, and only we can hear its next message.
        Ok(!self.store.sessions(false)?.is_empty()
            || !conversations::open_in(self.store, &room)?.is_empty()
            || !inbox::unhandled(self.store)?.is_empty())
    }

    /// Sleeps until the wakeup comes, or for at most `longest`.
    pub async fn sleep(&self, longest: Option<Duration>) -> Result<(), Error> {
        let own = match self.idle_since {
            _ if self.lock.stays => Duration::MAX,
            Some(_) => LINGER / 3,
            None => POLL_INTERVAL,
        };
        let longest = longest.map_or(own, |it| it.min(own));
        if let Some(wakeup) = &self.wakeup
            && let Ok(woken) = tokio::time::timeout(longest, wakeup.readable()).await
        {
            woken.map_err(step("watch the wakeup"))?;
            while wakeup.try_read(&mut [0; 64]).is_ok_and(|count| count > 0) {}
        }
        Ok(())
    }
}

/// The store's wakeup, for a runtime to wait on. It is held until this is dropped.
fn hold_wakeup(store: &Store) -> Result<pipe::Receiver, Error> {
    let wakeup = store.serve_wakeup()?.as_fd().try_clone_to_owned();
    wakeup
        .and_then(pipe::Receiver::from_owned_fd)
        .map_err(step("watch the wakeup"))
}
