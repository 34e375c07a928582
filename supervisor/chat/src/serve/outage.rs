//! Tells a session's terminal why its probe is not on the phone, or cannot be answered there.

use std::collections::HashSet;

use zapbox_store::{Error, Probe, Store};

use super::Log;

#[derive(Default)]
pub struct OutageReport {
    /// Why the last message was not sent.
    pub sending: Option<String>,
    /// The probes whose terminal knows. Each is told once, however often we retry.
    told: HashSet<String>,
    logged: Option<String>,
}

impl OutageReport {
    /// Logs when an outage begins and ends.
    pub fn log(&mut self, receiving: Option<&str>, log: Log) {
        let now = receiving.or(self.sending.as_deref());
        if now != self.logged.as_deref() {
            log(now.unwrap_or("the chat answers again"));
            self.logged = now.map(str::to_owned);
        }
    }

    /// `receiving` is why no answer can come in, which also matters to a probe that has arrived.
    pub fn tell_terminals(
        &mut self,
        store: &Store,
        due: &[(Probe, bool)],
        receiving: Option<&str>,
    ) -> Result<(), Error> {
        self.told
            .retain(|id| due.iter().any(|(probe, _)| probe.id == *id));

        for (probe, has_arrived) in due {
            let (cause, effect) = match (has_arrived, self.sending.as_deref(), receiving) {
                (false, Some(cause), _) => (cause, "has not reached the phone"),
                (true, _, Some(cause)) => (cause, "cannot be answered from the phone"),
                _ => continue,
            };
            if self.told.insert(probe.id.clone()) {
                let id = &probe.id;
                let text = format!(
                    "{cause}. Probe {id} {effect} for now; `zapbox approve {id}` still works"
                );
                store.tell_terminal(&probe.session, &text)?;
            }
        }
        Ok(())
    }
}
