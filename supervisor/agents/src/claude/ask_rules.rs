//! The `permissions.ask` rules with which the user has told Claude Code itself to ask.

use std::path::Path;

use serde_json::Value;
use zapbox_policy::ToolKind;

use super::MANAGED;
use crate::files;
use crate::hook::{Action, Call};
use crate::json::items;

pub fn may_have_asked(call: &Call) -> bool {
    let managed = Path::new(MANAGED);
    [&call.agent_folder, &call.start.join(".claude")]
        .into_iter()
        .flat_map(|folder| ["settings.json", "settings.local.json"].map(|name| folder.join(name)))
        .chain([managed.join("managed-settings.json")])
        .chain(files::list(managed.join("managed-settings.d")))
        .any(|file| asks(&files::text(&file), call))
}

fn asks(settings: &str, call: &Call) -> bool {
    let Ok(settings) = serde_json::from_str::<Value>(settings) else {
        return settings.contains("\"ask\"");
    };
    let mut rules = items(&settings["permissions"]["ask"]).filter_map(Value::as_str);
    rules.any(|rule| call.actions.iter().any(|action| may_match(rule, action)))
}

/// Errs towards yes: a `Bash` rule may match any line that holds its first word, and a path rule
/// any command or file.
fn may_match(rule: &str, action: &Action) -> bool {
    let (tool, pattern) = rule.split_once('(').unwrap_or((rule, ""));
    match (tool.trim(), action) {
        ("Bash", Action::Script(text)) => {
            let mut words = pattern.split(|c: char| !c.is_alphanumeric());
            text.contains(words.next().unwrap_or_default())
        }
        ("Bash", Action::Tool(_)) => false,
        (
            "WebFetch" | "WebSearch",
            Action::Script(_) | Action::Tool(ToolKind::Read(_) | ToolKind::Edit(_)),
        ) => false,
        (tool, _) => !tool.starts_with("mcp__"),
    }
}
