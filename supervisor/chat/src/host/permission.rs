//! Turns an ACP permission request into a question for the gate.

use std::path::Path;

use serde_json::Value;
use zapbox_agents::{UserEnv, acp, shown_input};
use zapbox_base::Context;
use zapbox_guards::{Permission, Stage};
use zapbox_policy::Script;

pub fn permission(context: &Context, agent: &str, tool_call: &Value, cwd: &Path) -> Permission {
    let stage = match zapbox_agents::find(agent) {
        Some(agent) if agent.has_hook_over_acp() => Stage::RequestAfterHook,
        _ => Stage::RequestAlone,
    };
    let user = UserEnv::new(&context.folders.home, &context.env.0);
    match acp::Permission::read(agent, tool_call, cwd, &user) {
        acp::Permission::Covered => Permission::Covered,
        acp::Permission::Script { text, cwd } => {
            // The session's other variables differ from ours, so they count as unknown.
            let home = context.env.0.iter().filter(|(name, _)| name == "HOME");
            let env = home.cloned().collect();
            let script = Script { text, cwd, env };
            Permission::Script { script, stage }
        }
        acp::Permission::Tool { call, input } => {
            let input = shown_input(&call.kind, &input);
            Permission::Tool { call, input, stage }
        }
    }
}
