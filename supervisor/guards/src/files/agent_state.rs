//! Changes to the agent's real state: other projects' history is refused, and what is the owner's asks.

use zapbox_gate::RawAction;
use zapbox_policy::RuleId;
use zapbox_sandbox::files::{Actor, Change, Effect, Kind};
use zapbox_store::ledger;

use super::{FileGuard, tasks};

impl FileGuard {
    /// No question is put, since an agent tidies the history of all projects as it starts.
    pub(super) fn refuses_others_history(&self, actor: &Actor, changes: &[Change]) -> bool {
        let history = &self.agent_state.history;
        let Some(change) = changes.iter().find(|it| history.is_foreign(&it.path)) else {
            return false;
        };
        let words = vec!["change".into(), change.path.clone().into()];
        let action = RawAction::words(ledger::Kind::Write, words);
        let (rule, reason) = (RuleId::OUTSIDE_WRITE, "this is another project's history");
        let is_agent = tasks::is_in_root_group(actor);
        let recorded = if is_agent { ledger::ROUTINE } else { reason };
        self.gate
            .record_denial(action, actor.cwd(), &rule, recorded);
        if !is_agent {
            (self.scratch).tell(actor, &format!("zapbox: refused ({rule}): {reason}."));
        }
        true
    }

    /// Why the change needs the owner. It follows "This".
    pub(super) fn concern_in_state(&self, change: &Change) -> Option<String> {
        let is_shared = self.agent_state.is_shared(&change.path)?;
        let has_settings = || {
            change.before.is_some_and(|it| it.size > 0)
                && self.agent_state.settings.contains(&change.path)
        };
        let concern = match change.effect {
            Effect::Put(Kind::Folder) | Effect::Metadata => return None,
            // Outside a session the agent would write wherever it leads.
            Effect::Put(Kind::Link) if !stays_below(change) => {
                "puts a link in the agent's own folder"
            }
            _ if !is_shared => "changes a file of the owner's in the agent's own folder",
            Effect::Remove | Effect::MoveAway if has_settings() => "removes the agent's settings",
            _ => return None,
        };
        Some(concern.into())
    }
}

/// Git makes such a link in each clone, to see whether it can.
fn stays_below(link: &Change) -> bool {
    let is_plain = |target: &Vec<u8>| !target.starts_with(b"/") && !target.contains(&b'.');
    link.content.as_ref().is_some_and(is_plain)
}
