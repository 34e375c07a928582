//! Turns an ACP permission request into a question for the gate.

use std::path::Path;

use serde_json::Value;
use zapbox_agents::shown_input;
use zapbox_agents::{UserEnv, acp};
use zapbox_base::Context;
use zapbox_guards::{Permission, Stage};
use zapbox_policy::Script;

pub fn permission(context: &Context, agent: &str, tool_call: &Value, cwd: &Path) -> Permission {
    let stage = if zapbox_agents::find(agent).is_some_and(|agent| agent.has_hook_over_acp()) {
        Stage::RequestAfterHook
    } else {
        Stage::RequestAlone
    };
    let mut env = context.env.0.clone();
    match acp::Permission::read(
        agent,
        tool_call,
        cwd,
        &UserEnv::new(&context.folders.home, &env),
    ) {
        acp::Permission::Covered => Permission::Covered,
        acp::Permission::Script { text, cwd } => {
            // The session's other variables differ from ours, so they count as unknown.
            env.retain(|(name, _)| name == "HOME");
            let script = Script {
                text,
                cwd,
                env: env.into_iter().collect(),
            };
            Permission::Script { script, stage }
        }
        acp::Permission::Tool { call, input } => {
            let input = shown_input(&call.kind, &input);
            Permission::Tool { call, input, stage }
        }
    }
}
