//! Turns an ACP permission request into a question for the gate.

use std::env;
use std::path::Path;

use serde_json::Value;
use zapbox_agents::shown_input;
use zapbox_agents::{UserEnv, acp};
use zapbox_guards::{Permission, Stage};
use zapbox_policy::Script;

pub fn permission(agent: &str, tool_call: &Value, cwd: &Path) -> Permission {
    let stage = if zapbox_agents::find(agent).is_some_and(|agent| agent.has_hook_over_acp()) {
        Stage::RequestAfterHook
    } else {
        Stage::RequestAlone
    };
    let (home, mut env) = (
        env::home_dir().unwrap_or_default(),
        Vec::from_iter(env::vars_os()),
    );
    match acp::Permission::read(agent, tool_call, cwd, &UserEnv::new(&home, &env)) {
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
