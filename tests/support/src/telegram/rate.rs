//! How fast a bot may write to one chat. Telegram publishes only rough figures, so these are
//! a reading of them: edits count, and all topics share their group's allowance.

use std::time::{Duration, Instant};

use super::chat::ChatKind;
use super::refusal::Refusal;

#[derive(Default)]
pub(super) struct Allowance {
    spent: Vec<Instant>,
    barred_until: Option<Instant>,
}

impl Allowance {
    pub fn bar(&mut self, seconds: u64) {
        self.barred_until = Some(Instant::now() + Duration::from_secs(seconds));
    }

    pub fn spend(&mut self, kind: ChatKind) -> Result<(), Refusal> {
        let (most, window) = match kind {
            // One a second, with room for a burst.
            ChatKind::Private => (20, Duration::from_secs(10)),
            _ => (20, Duration::from_secs(60)),
        };
        let now = Instant::now();
        self.spent.retain(|&at| at + window > now);
        let full_until = (self.spent.len() >= most).then(|| self.spent[0] + window);
        if let Some(until) = full_until.max(self.barred_until).filter(|&at| at > now) {
            return Err(Refusal::retry_after((until - now).as_secs() + 1));
        }
        self.spent.push(now);
        Ok(())
    }
}
