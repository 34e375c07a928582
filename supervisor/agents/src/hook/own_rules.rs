//! The rules with which the user has told the agent itself to ask.
//!
//! A permission request does not say what caused it. Where such a rule may have, the request
//! becomes a probe, so that zapbox never answers a question that the user wanted.

use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::Value;
use zapbox_policy::ToolKind;

use super::{Action, Agent, Call};

pub fn may_have_asked(call: &Call) -> bool {
    let own = call.agent.folder(&env::home_dir().unwrap_or_default());
    match call.agent {
        Agent::Claude => {
            let managed = Path::new("/etc/claude-code");
            let files = [own, call.start.join(".claude")]
                .into_iter()
                .flat_map(|folder| ["settings.json", "settings.local.json"].map(|n| folder.join(n)))
                .chain([managed.join("managed-settings.json")])
                .chain(files_in(managed.join("managed-settings.d")));
            texts(files).any(|settings| claude_asks(&settings, call))
        }
        Agent::Codex => {
            let folders = call.cwd.ancestors().map(|folder| folder.join(".codex"));
            let folders = folders.chain([own, "/etc/codex".into()]);
            let is_script = |action: &Action| matches!(action, Action::Script(_));
            call.actions.iter().any(is_script)
                && texts(folders.flat_map(|folder| files_in(folder.join("rules"))))
                    .any(|rules| rules.contains("\"prompt\"") || rules.contains("'prompt'"))
        }
        Agent::Gemini | Agent::Opencode => true,
    }
}

fn files_in(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

fn texts(files: impl Iterator<Item = PathBuf>) -> impl Iterator<Item = String> {
    files
        .filter(|file| file.is_file())
        .filter_map(|file| fs::read_to_string(file).ok())
}

fn claude_asks(settings: &str, call: &Call) -> bool {
    let Ok(settings) = serde_json::from_str::<Value>(settings.trim_start_matches('\u{feff}'))
    else {
        return settings.contains("\"ask\"");
    };
    let rules = settings["permissions"]["ask"].as_array().into_iter();
    rules
        .flatten()
        .filter_map(Value::as_str)
        .any(|rule| call.actions.iter().any(|action| may_match(rule, action)))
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
