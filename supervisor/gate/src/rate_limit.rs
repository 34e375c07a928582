//! Keeps an agent from wearing the owner down with questions.

use std::time::{Duration, SystemTime};

use zapbox_store::Probe;

const MOST_WAITING: usize = 20;
const MOST_DENIALS: usize = 5;
const WINDOW: Duration = Duration::from_secs(60);

/// Its text is for the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Flood {
    #[error("{MOST_WAITING} probes are waiting already; wait for their answers.")]
    TooMany,
    #[error("it was denied {MOST_DENIALS} times in the last minute; stop retrying.")]
    Repeated,
}

#[derive(Default)]
pub(crate) struct RateLimit {
    denials: Vec<(SystemTime, Probe)>,
    reported: Vec<Flood>,
}

impl RateLimit {
    /// Whether putting `probe` to the owner would be a flood.
    pub fn check(&mut self, probe: &Probe, waiting: usize, now: SystemTime) -> Option<Flood> {
        self.denials.retain(|(when, _)| now < *when + WINDOW);
        let denials = (self.denials.iter()).filter(|(_, denied)| denied.asks_the_same_as(probe));
        if denials.count() >= MOST_DENIALS {
            Some(Flood::Repeated)
        } else {
            (waiting >= MOST_WAITING).then_some(Flood::TooMany)
        }
    }

    pub fn note_denial(&mut self, probe: Probe, now: SystemTime) {
        self.denials.push((now, probe));
    }

    /// What to tell the owner, only the first time that a session floods in this way.
    pub fn notice(&mut self, flood: Flood, probe: &Probe) -> Option<String> {
        if self.reported.contains(&flood) {
            return None;
        }
        self.reported.push(flood);
        Some(match flood {
            Flood::TooMany => format!(
                "a flood of probes: while {MOST_WAITING} wait, further ones are denied without asking"
            ),
            Flood::Repeated => format!(
                "a flood of retries: a command denied {MOST_DENIALS} times in a minute is denied again without asking ({})",
                probe.rule
            ),
        })
    }
}
