//! The wall clock, as a value that a test can set.

use std::sync::Arc;
use std::time::SystemTime;

/// Deadlines go by this and not by `Instant`, so that the hours a laptop sleeps count.
#[derive(Clone)]
pub struct Clock(Arc<dyn Fn() -> SystemTime + Send + Sync>);

impl Clock {
    pub fn new(now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Clock {
        Clock(Arc::new(now))
    }

    pub fn system() -> Clock {
        Clock::new(SystemTime::now)
    }

    pub fn now(&self) -> SystemTime {
        (self.0)()
    }
}
