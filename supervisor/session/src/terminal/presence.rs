//! Whether the owner seems to have walked away, and so should hear from the phone.

use std::time::{Duration, Instant};

use zapbox_base::time::spoken;

/// A shorter grace would take any pause between two lines of output for a wait.
const SHORTEST_GRACE: Duration = Duration::from_secs(1);

pub struct Presence {
    grace: Duration,
    started: Instant,
    last_key: Option<Instant>,
    last_output: Instant,
    /// The owner has been told of the wait that followed `last_key`.
    told: bool,
}

impl Presence {
    pub fn new(grace: Duration, now: Instant) -> Presence {
        Presence {
            grace: grace.max(SHORTEST_GRACE),
            started: now,
            last_key: None,
            last_output: now,
            told: false,
        }
    }

    pub fn saw_key(&mut self, now: Instant) {
        (self.last_key, self.told) = (Some(now), false);
    }

    pub fn saw_output(&mut self, now: Instant) {
        self.last_output = now;
    }

    /// When silence will mean that the agent waits for input; agents animate while they work.
    /// After a quick reply the owner is taken to be there, reading it.
    pub fn wait_is_due(&self) -> Option<Instant> {
        let worked_alone = self
            .last_key
            .is_none_or(|key| self.last_output >= key + self.grace / 3);
        (worked_alone && !self.told).then(|| self.last_output + self.grace)
    }

    pub fn wait_notice(&mut self, now: Instant) -> Option<String> {
        self.wait_is_due().filter(|due| *due <= now)?;
        self.told = true;
        Some(format!(
            "The agent has been quiet for {} and may be waiting for input at the terminal.",
            spoken(self.grace)
        ))
    }

    pub fn end_notice(&self, status: u8, now: Instant) -> Option<String> {
        let unattended = now - self.last_key.unwrap_or(self.started);
        (unattended >= self.grace).then(|| {
            format!(
                "The session ended after {}, with status {status}.",
                spoken(now - self.started)
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_phone_hears_of_a_wait_once_and_not_after_a_quick_reply() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut presence = Presence::new(Duration::from_secs(90), start);
        presence.saw_key(at(1));
        presence.saw_output(at(5));
        assert_eq!(presence.wait_notice(at(500)), None);
        presence.saw_key(at(500));
        presence.saw_output(at(800));
        assert_eq!(presence.wait_notice(at(889)), None);
        assert!(presence.wait_notice(at(890)).is_some());
        assert_eq!(presence.wait_notice(at(999)), None);

        assert!(presence.end_notice(0, at(1000)).is_some());
        presence.saw_key(at(1000));
        assert_eq!(presence.end_notice(0, at(1001)), None);
    }
}
