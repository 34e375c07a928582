//! When the next message may go.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// A chat that asks for more is asked again after this long.
const LONGEST_HOLD: Duration = Duration::from_secs(60 * 60);

/// A chat takes this many messages in any stretch of this length.
#[derive(Clone, Copy)]
pub struct RateLimit {
    pub messages: usize,
    pub per: Duration,
}

impl RateLimit {
    /// The least time between two edits of one progress message.
    pub fn edit_pause(self) -> Duration {
        self.per / 6
    }
}

/// How many quarters of a chat's limit a message may fill. What is left is for those above it.
#[derive(Clone, Copy)]
pub enum Share {
    Progress = 2,
    Ordinary = 3,
    Probe = 4,
}

/// Ever longer pauses between failed attempts.
#[derive(Default)]
pub struct Backoff {
    pub failures: u32,
}

impl Backoff {
    pub fn fail(&mut self) -> Duration {
        let pause = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(self.failures));
        self.failures = self.failures.saturating_add(1);
        pause.min(LONGEST_PAUSE)
    }
}

#[derive(Default)]
pub struct RateLimiter {
    /// Newest first.
    sent: VecDeque<Instant>,
    held_until: Option<Instant>,
    retry_at: Option<Instant>,
    backoff: Backoff,
}

impl RateLimiter {
    /// How long a message must wait from `now`.
    pub fn wait(&self, limit: RateLimit, share: Share, now: Instant) -> Duration {
        let share = limit.messages * share as usize / 4;
        let has_room = self.sent.get(share - 1).map(|sent| *sent + limit.per);
        let turn = has_room.max(self.held_until).max(self.retry_at);
        turn.map_or(Duration::ZERO, |turn| turn.saturating_duration_since(now))
    }

    pub fn count(&mut self, limit: RateLimit, now: Instant) {
        self.sent.push_front(now);
        self.sent.truncate(limit.messages);
    }

    /// The chat asked for a pause. Nothing shortens it.
    pub fn hold(&mut self, time: Duration, now: Instant) {
        self.held_until = Some(now + time.clamp(FIRST_PAUSE, LONGEST_HOLD));
    }

    pub fn is_held(&self, now: Instant) -> bool {
        self.held_until > Some(now)
    }

    pub fn fail(&mut self, now: Instant) {
        self.retry_at = Some(now + self.backoff.fail());
    }

    /// Ends the pause that failures have earned.
    pub fn clear_failures(&mut self) {
        (self.retry_at, self.backoff) = Default::default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: RateLimit = RateLimit {
        messages: 20,
        per: Duration::from_secs(60),
    };

    #[test]
    fn no_stretch_holds_more_than_the_limit() {
        let (mut limiter, mut now, mut sent) = (RateLimiter::default(), Instant::now(), Vec::new());
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..500 {
            now += Duration::from_millis(random.u64(..3000));
            now += limiter.wait(
                LIMIT,
                [Share::Progress, Share::Ordinary, Share::Probe][random.usize(..3)],
                now,
            );
            limiter.count(LIMIT, now);
            sent.push(now);
        }
        assert!(sent.windows(21).all(|sent| sent[20] - sent[0] >= LIMIT.per));
    }

    #[test]
    fn the_last_quarter_is_kept_for_probes() {
        let (mut limiter, now) = (RateLimiter::default(), Instant::now());
        (0..15).for_each(|_| limiter.count(LIMIT, now));
        assert_eq!(limiter.wait(LIMIT, Share::Ordinary, now), LIMIT.per);
        assert_eq!(limiter.wait(LIMIT, Share::Probe, now), Duration::ZERO);
    }

    #[test]
    fn a_hold_outlasts_cleared_failures() {
        let (mut limiter, now) = (RateLimiter::default(), Instant::now());
        (0..100).for_each(|_| limiter.fail(now));
        assert_eq!(limiter.wait(LIMIT, Share::Probe, now), LONGEST_PAUSE);
        limiter.hold(Duration::from_secs(3), now);
        limiter.clear_failures();
        assert_eq!(
            limiter.wait(LIMIT, Share::Probe, now),
            Duration::from_secs(3)
        );
    }
}
