//! Decides, from one limit's levels over time, whether the session is about to use it up. No I/O.

use std::time::Duration;

use zapbox_sandbox::resources::{Level, Resource};

const SHORTEST_SLEEP: Duration = Duration::from_millis(100);
pub const LONGEST_SLEEP: Duration = Duration::from_secs(1);
const GIB: u64 = 1 << 30;

pub struct Gauge {
    resource: Resource,
    /// What was free when a fall was last accounted for, or more if it has risen since.
    free: u64,
    /// What the session has lately taken, less what others took and what was given back.
    taken: u64,
    is_in_doubt: bool,
    /// After a yes, nothing asks until less than this is free.
    allowed_down_to: u64,
}

impl Gauge {
    pub fn new(resource: Resource, level: Level) -> Gauge {
        Gauge {
            resource,
            free: level.free,
            taken: 0,
            is_in_doubt: false,
            allowed_down_to: u64::MAX,
        }
    }

    /// With less than this free, the resource is running out.
    fn reserve(&self, level: Level) -> u64 {
        match self.resource {
            Resource::Disk { .. } => (level.total / 10).min(2 * GIB),
            Resource::Memory => (level.total / 10).min(GIB),
            Resource::Processes => level.total / 5,
        }
    }

    /// How soon a fast program could reach the reserve.
    fn time_to_reserve(&self, level: Level) -> Duration {
        let per_second = match self.resource {
            Resource::Disk { .. } => 2 * GIB,
            Resource::Memory => 4 * GIB,
            Resource::Processes => 5000,
        };
        let room = level.free.saturating_sub(self.reserve(level));
        Duration::from_millis(room / (per_second / 1000))
    }

    /// How long the level need not be read.
    pub fn safe_for(&self, level: Level) -> Duration {
        (self.time_to_reserve(level)).clamp(SHORTEST_SLEEP, LONGEST_SLEEP)
    }

    /// Whether it matters yet who takes what.
    pub fn is_near(&self, level: Level) -> bool {
        level.free / 2 < self.reserve(level) || self.time_to_reserve(level) < LONGEST_SLEEP
    }

    /// Less than this is no runaway, however little is left.
    fn little(&self, level: Level) -> u64 {
        (self.reserve(level) / 8).max(1)
    }

    /// Takes a new level. Returns whether to find the session's share of the fall, which is costly,
    /// so small falls add up first.
    pub fn needs_share(&mut self, level: Level) -> bool {
        if level.free / 2 > self.reserve(level) {
            self.allowed_down_to = u64::MAX;
        }
        self.taken = (self.taken).saturating_sub(level.free.saturating_sub(self.free));
        self.free = self.free.max(level.free);
        self.fall_to(level) > self.little(level) / 2 && self.is_near(level)
    }

    pub fn fall_to(&self, level: Level) -> u64 {
        self.free.saturating_sub(level.free)
    }

    /// Returns false if the fall is left for the next look. A process that is just ending shows
    /// nothing, so it takes two looks to blame another program.
    pub fn account(&mut self, level: Level, share: u64) -> bool {
        let fall = self.fall_to(level);
        let own = share.min(fall);
        self.is_in_doubt = own < fall / 2 && !self.is_in_doubt;
        if !self.is_in_doubt {
            self.free = level.free;
            let taken = self.taken.saturating_add(own).saturating_sub(fall - own);
            self.taken = taken.min(self.reserve(level));
        }
        !self.is_in_doubt
    }

    /// True if the resource is running out and the session has lately taken more than is left.
    pub fn is_runaway(&self, level: Level) -> bool {
        level.free < self.reserve(level).min(self.allowed_down_to)
            && self.taken >= level.free.max(self.little(level))
    }

    /// The owner has said yes at this level.
    pub fn allow(&mut self, level: Level) {
        *self = Gauge {
            allowed_down_to: level.free / 2,
            ..Gauge::new(self.resource, level)
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each phase takes the free MiB of a large disk to a level, with the session's share in percent.
    /// Returns the levels at which it asks, given a yes each time.
    fn asks_at(mut free: u64, phases: &[(u64, u64)]) -> Vec<u64> {
        let level = |free| Level {
            total: 500 * GIB,
            free: free << 20,
        };
        let mut gauge = Gauge::new(Resource::Disk { device: 0 }, level(free));
        let mut asked = Vec::new();
        for &(until, percent) in phases {
            while free != until {
                free = until.max(free.saturating_sub(50));
                let now = level(free);
                if gauge.needs_share(now)
                    && gauge.account(now, gauge.fall_to(now) * percent / 100)
                    && gauge.is_runaway(now)
                {
                    asked.push(free);
                    gauge.allow(level(free));
                }
            }
        }
        asked
    }

    #[test]
    fn a_runaway_asks_at_the_reserve_and_again_each_time_that_half_is_gone() {
        assert_eq!(asks_at(9000, &[(0, 100)]), [1950, 900, 300, 0]);
        assert_eq!(
            asks_at(9000, &[(1900, 100), (9000, 0), (1900, 100)]),
            [1950, 1950]
        );
    }

    #[test]
    fn what_others_took_and_a_little_of_its_own_ask_nothing() {
        assert_eq!(asks_at(9000, &[(0, 10)]), [0; 0]);
        assert_eq!(asks_at(9000, &[(2200, 100), (200, 0), (100, 100)]), [0; 0]);
        assert_eq!(asks_at(200, &[(0, 100)]), [0; 0]);
    }

    #[test]
    fn a_runaway_on_a_disk_that_others_have_nearly_filled_asks() {
        assert_eq!(asks_at(9000, &[(1050, 0), (400, 100)]), [550]);
    }
}
