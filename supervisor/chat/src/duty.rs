//! When `serve` sleeps, wakes and leaves.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use tokio::net::unix::pipe;
use zapbox_store::{ChatLink, Store};

use crate::turn::Turn;
use crate::{Error, step};

/// How long an idle `serve` waits for the next session, or for a second tap.
const LINGER: Duration = Duration::from_secs(3);
/// How long it keeps trying to send what ended sessions left behind. The next `serve` tries again.
const PERSIST: Duration = Duration::from_secs(120);
/// A session that is killed rings nothing, so one that leaves when idle looks this often.
const LOOK_AROUND: Duration = Duration::from_secs(5);

pub struct Duty<'a> {
    store: &'a Store,
    /// Absent while it leaves.
    bell: Option<Ear>,
    turn: Turn,
    /// Since when no session, conversation or link code has needed it.
    idle_since: Option<Instant>,
}

impl<'a> Duty<'a> {
    pub fn begin(store: &'a Store, turn: Turn) -> Result<Duty<'a>, Error> {
        Ok(Duty {
            store,
            bell: Some(Ear::new(store)?),
            turn,
            idle_since: None,
        })
    }

    /// Whether its turn is over, or nothing has needed it for long enough.
    pub fn may_leave(&mut self, has_work: bool) -> Result<bool, Error> {
        let patience = if has_work { PERSIST } else { LINGER };
        if self
            .turn
            .is_over()
            .map_err(step("check the state folder's lock"))?
        {
            return Ok(true);
        }
        if self.is_needed()? {
            self.idle_since = None;
        } else if self.idle_since.get_or_insert_with(Instant::now).elapsed() >= patience {
            // A session records itself and then looks for the bell. We let go of the bell and then
            // look for sessions, so at least one of us sees the other.
            self.bell = None;
            if !self.is_needed()? {
                return Ok(true);
            }
            self.bell = Some(Ear::new(self.store)?);
            self.store.wake_serve();
        }
        Ok(false)
    }

    fn is_needed(&self) -> Result<bool, Error> {
        let link = self.store.chat_link()?;
        if self.turn.stays || link.as_ref().is_some_and(ChatLink::awaits_code) {
            return Ok(true);
        }
        let Some(room) = link.and_then(|link| link.room()) else {
            return Ok(false);
        };
        // An open conversation has no process while it rests, and only we can hear its next message.
        Ok(!self.store.sessions(false)?.is_empty()
            || !self.store.open_conversations(room)?.is_empty()
            || !self.store.letters()?.is_empty())
    }

    /// Sleeps until the bell rings, or for at most `longest`.
    pub async fn rest(&self, longest: Option<Duration>) -> Result<(), Error> {
        let own = (!self.turn.stays).then(|| {
            if self.idle_since.is_some() {
                LINGER / 3
            } else {
                LOOK_AROUND
            }
        });
        let longest = longest
            .into_iter()
            .chain(own)
            .min()
            .unwrap_or(Duration::MAX);
        let Some(bell) = &self.bell else {
            return Ok(());
        };
        tokio::time::timeout(longest, bell.rung())
            .await
            .unwrap_or(Ok(()))
    }
}

/// The store's bell, for a runtime to wait on. It is held until this is dropped.
struct Ear(pipe::Receiver);

impl Ear {
    fn new(store: &Store) -> Result<Ear, Error> {
        let bell = store.serve_wakeup()?.as_fd().try_clone_to_owned();
        bell.and_then(pipe::Receiver::from_owned_fd)
            .map(Ear)
            .map_err(step("watch the bell"))
    }

    async fn rung(&self) -> Result<(), Error> {
        self.0.readable().await.map_err(step("watch the bell"))?;
        while self.0.try_read(&mut [0; 64]).is_ok_and(|count| count > 0) {}
        Ok(())
    }
}
