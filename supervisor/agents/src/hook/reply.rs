//! Answers an agent in its own dialect.

use serde_json::{Value, json};

use super::{Agent, Call, Event};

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
        let claude = |verdict, reason| {
            json!({"hookSpecificOutput": {
                "hookEventName": "PreToolUse",
                "permissionDecision": verdict,
                "permissionDecisionReason": reason,
            }})
        };
        let request = |decision: Value| json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}});
        Some(match (self.event, decision, self.agent) {
            // An explicit allow would also switch off the agent's own approvals.
            (_, Decision::Pass, _) | (Event::BeforeTool, Decision::Grant, _) => return None,
            (Event::BeforeTool, Decision::Ask(reason), Agent::Claude) => claude("ask", reason),
            // The others have no way to ask for a hook, and Codex runs the tool when told to ask.
            (_, Decision::Ask(reason), _) => {
                return self.reply(Decision::Deny(format!("{reason} {NOBODY_TO_ASK}")));
            }
            (Event::BeforeTool, Decision::Deny(reason), Agent::Claude | Agent::Codex) => {
                claude("deny", reason)
            }
            (Event::BeforeTool, Decision::Deny(reason), Agent::Gemini | Agent::Opencode) => {
                json!({"decision": "deny", "reason": reason})
            }
            (Event::PermissionRequest, Decision::Grant, _) => request(json!({"behavior": "allow"})),
            (Event::PermissionRequest, Decision::Deny(reason), _) => {
                request(json!({"behavior": "deny", "message": reason}))
            }
        })
    }
}
