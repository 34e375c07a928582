//! Answers an agent in its own dialect.

use serde_json::{Value, json};

use super::{Call, Event};

#[derive(Debug, PartialEq, Eq)]
pub enum Decision {
    /// zapbox has nothing to say, and the agent goes on as it would without the hook.
    Pass,
    /// The agent need not ask.
    Grant,
    /// A rule asks, for this reason, and there is no session whose owner could.
    Ask(String),
    Deny(String),
}

const NOBODY_TO_ASK: &str = "This needs the user's approval, and outside `zapbox run` nobody can \
    be asked. Do not retry or work around it; ask the user to do it, or to start you with `zapbox run`.";

impl Call {
    /// What the hook prints, if anything.
    pub fn reply(&self, decision: Decision) -> Option<Value> {
        let request = |decision: Value| json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}});
        match (self.event, decision) {
            // An explicit allow would also switch off the agent's own approvals.
            (_, Decision::Pass) | (Event::BeforeTool, Decision::Grant) => None,
            (event, Decision::Ask(reason)) => (self.agent.ask_reply(&reason))
                .filter(|_| event == Event::BeforeTool)
                .or_else(|| self.reply(Decision::Deny(format!("{reason} {NOBODY_TO_ASK}")))),
            (Event::BeforeTool, Decision::Deny(reason)) => Some(self.agent.deny_reply(&reason)),
            (Event::PermissionRequest, Decision::Grant) => {
                Some(request(json!({"behavior": "allow"})))
            }
            (Event::PermissionRequest, Decision::Deny(reason)) => {
                Some(request(json!({"behavior": "deny", "message": reason})))
            }
        }
    }
}

/// The reply of a hook whose event is called `PreToolUse`, a form that several agents share.
pub fn pre_tool_use_reply(verdict: &str, reason: &str) -> Value {
    json!({"hookSpecificOutput": {
        "hookEventName": "PreToolUse",
        "permissionDecision": verdict,
        "permissionDecisionReason": reason,
    }})
}
