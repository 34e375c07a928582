//! One `serve` for each state folder, since a second poller would cut off the first.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::thread::sleep;
use std::time::Duration;

use zapbox_store::{Store, open_private_file};

const RETRY_PAUSE: Duration = Duration::from_millis(10);

/// The right to serve, until it is dropped.
pub struct ServeLock {
    serving: File,
    /// Locked by a `serve` that stays, from before its turn comes.
    staying: File,
    pub stays: bool,
}

impl ServeLock {
    /// `None` if another serves. One that stays takes over from one that does not.
    pub fn take(store: &Store, stays: bool) -> io::Result<Option<ServeLock>> {
        let open = |name| open_private_file(&store.folder().join(name));
        let lock = ServeLock {
            serving: open("serve.lock")?,
            staying: open("serve-stays.lock")?,
            stays,
        };
        if stays {
            while !is_acquired(lock.staying.try_lock())? {
                // A shared lock is only someone looking.
                if lock.another_stays()? {
                    return Ok(None);
                }
                sleep(RETRY_PAUSE);
            }
            store.wake_serve();
            lock.serving.lock()?;
        } else {
            // A holder without the wakeup is arriving or leaving. Wait to see which.
            while !is_acquired(lock.serving.try_lock())? {
                if store.is_served() {
                    return Ok(None);
                }
                sleep(RETRY_PAUSE);
            }
        }
        Ok(Some(lock))
    }

    /// Whether a `serve` that stays is waiting for this turn, or the state folder is gone.
    pub fn is_over(&self) -> io::Result<bool> {
        Ok(self.serving.metadata()?.nlink() == 0 || (!self.stays && self.another_stays()?))
    }

    fn another_stays(&self) -> io::Result<bool> {
        let is_free = is_acquired(self.staying.try_lock_shared())?;
        self.staying.unlock()?;
        Ok(!is_free)
    }
}

fn is_acquired(lock: Result<(), TryLockError>) -> io::Result<bool> {
    match lock {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(cause)) => Err(cause),
    }
}
