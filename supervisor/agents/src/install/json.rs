//! The hook in Claude Code's or Gemini CLI's `settings.json`. Comments and layout are kept.

use std::path::Path;

use jsonc_parser::cst::{CstArray, CstObject, CstRootNode};
use jsonc_parser::{ParseOptions, json};
use serde_json::Value;

use super::Problem;
use crate::hook::{Agent, TIMEOUT_SECONDS, turn_command};

pub fn add(text: &str, agent: Agent, zapbox: &Path) -> Result<String, Problem> {
    let commands = [agent.installed_command(zapbox)?, turn_command(zapbox)?];
    let mut hooks = events(agent).iter().zip(&commands);
    hooks.try_fold(text.to_owned(), |text, (event, command)| {
        add_at(&text, agent, event, command)
    })
}

/// Takes out the hooks, and whatever that leaves empty.
pub fn remove(text: &str, agent: Agent) -> Result<String, Problem> {
    (events(agent).iter()).try_fold(text.to_owned(), |text, event| {
        remove_at(&text, agent, event)
    })
}

fn add_at(text: &str, agent: Agent, event: &str, command: &str) -> Result<String, Problem> {
    let settings = parse(text, agent)?.to_serde_value().unwrap_or_default();
    if settings["disableAllHooks"] == true {
        return Err("`disableAllHooks` is set, so the hook would never run".into());
    }
    if settings["hooksConfig"]["enabled"] == false {
        return Err("`hooksConfig.enabled` is false, so the hook would never run".into());
    }
    let mut groups = settings["hooks"][event].as_array().into_iter().flatten();
    if groups.any(|group| group["hooks"][0]["command"] == command) {
        return Ok(text.to_owned());
    }

    let root = parse(&remove_at(text, agent, event)?, agent)?;
    let groups = root
        .object_value_or_create()
        .ok_or("it is not a JSON object")?
        .object_value_or_create("hooks")
        .ok_or("`hooks` is not an object")?
        .array_value_or_create(event)
        .ok_or_else(|| format!("`hooks.{event}` is not a list"))?;
    // Gemini CLI counts in milliseconds.
    let timeout = u64::from(TIMEOUT_SECONDS) * if agent == Agent::Gemini { 1000 } else { 1 };
    groups.append(json!({
        "matcher": "*",
        "hooks": [{"type": "command", "command": command, "timeout": timeout}]
    }));
    Ok(root.to_string())
}

fn remove_at(text: &str, agent: Agent, event: &str) -> Result<String, Problem> {
    let root = parse(text, agent)?;
    let settings = root.object_value();
    let events = settings.as_ref().and_then(|all| all.object_value("hooks"));
    let groups = events.as_ref().and_then(|all| all.array_value(event));
    let (Some(settings), Some(events), Some(groups)) = (settings, events, groups) else {
        return Ok(text.to_owned());
    };
    let is_ours = |hook: Option<Value>| {
        let hook = hook.unwrap_or_default();
        agent.is_installed_command(hook["command"].as_str().unwrap_or_default())
    };
    for (group, hooks) in
        objects(&groups).filter_map(|g| Some((g.clone(), g.array_value("hooks")?)))
    {
        for hook in objects(&hooks).filter(|hook| is_ours(hook.to_serde_value())) {
            hook.remove();
            if hooks.elements().is_empty() {
                group.clone().remove();
            }
        }
    }
    if root.to_string() != text && groups.elements().is_empty() {
        events.get(event).into_iter().for_each(|list| list.remove());
        if events.properties().is_empty() {
            settings
                .get("hooks")
                .into_iter()
                .for_each(|all| all.remove());
        }
    }
    Ok(root.to_string())
}

fn objects(list: &CstArray) -> impl Iterator<Item = CstObject> {
    list.elements().into_iter().filter_map(|e| e.as_object())
}

/// The event before a tool. Gemini CLI takes no hook for one run, so it also gets the one before a turn.
fn events(agent: Agent) -> &'static [&'static str] {
    match agent {
        Agent::Gemini => &["BeforeTool", "BeforeAgent"],
        _ => &["PreToolUse"],
    }
}

/// As strict as the agent, which would ignore the hook along with a file that it cannot read.
fn parse(text: &str, agent: Agent) -> Result<CstRootNode, Problem> {
    let options = ParseOptions {
        allow_comments: agent == Agent::Gemini,
        allow_loose_object_property_names: false,
        allow_trailing_commas: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_extended_string_escapes: false,
        allow_non_finite_numbers: false,
        allow_unary_plus_numbers: false,
    };
    Ok(CstRootNode::parse(text, &options)?)
}
