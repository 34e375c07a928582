//! Reads the `toolCall` of an ACP permission request as a question for the gate.

use std::env;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use zapbox_agents::hook::{Action, Agent, Call, Silence};
use zapbox_base::Shown;
use zapbox_gate::{Permission, Stage};
use zapbox_policy::{Script, ToolCall, ToolKind, is_system_shell};

use zapbox_session::hook::shown_input;

/// A title stands in for a tool's name, which becomes part of a rule's.
const LONGEST_NAME: usize = 80;

/// `tool_call` has been merged with what earlier updates said of it. What is not understood
/// becomes a tool that zapbox does not confine, and so a probe.
pub fn permission(agent: &str, tool_call: &Value, cwd: &Path) -> Permission {
    let (agent, input) = (agent.parse().ok(), &tool_call["rawInput"]);
    if agent == Some(Agent::Claude)
        && let Some(call) = as_hooked(tool_call, cwd)
    {
        return of_claude(call);
    }
    // By default opencode asks about any folder outside the project. The boundary answers that.
    if agent == Some(Agent::Opencode) && is_about_folder(tool_call) {
        return Permission::Covered;
    }
    let stage = match agent {
        Some(Agent::Claude | Agent::Codex | Agent::Opencode) => Stage::RequestAfterHook,
        Some(Agent::Gemini) | None => Stage::RequestAlone,
    };
    let paths = paths(tool_call, cwd);
    let kind = tool_call["kind"]
        .as_str()
        .filter(|_| mcp_name(tool_call).is_none());
    let kind = match (
        kind.unwrap_or_default(),
        line(tool_call),
        input["url"].as_str(),
    ) {
        ("execute", Some(line), _) => {
            let cwd = folder(tool_call).map_or(cwd.into(), |folder| cwd.join(folder));
            return script(line, cwd, stage);
        }
        ("edit" | "delete" | "move", ..) if !paths.is_empty() => ToolKind::Edit(paths),
        ("read" | "search", ..) if !paths.is_empty() => ToolKind::Read(paths),
        ("fetch", _, Some(url)) => ToolKind::Fetch(url.to_owned()),
        _ => ToolKind::Other,
    };
    let described = json!({"title": tool_call["title"], "content": tool_call["content"]});
    tool(
        name(tool_call),
        kind,
        if input.is_null() { &described } else { input },
        cwd,
        stage,
    )
}

/// opencode's request does not name its cause, and a tool's arguments can take any shape. So the
/// input must hold nothing else, and opencode itself must have put the folder in `locations`.
fn is_about_folder(tool_call: &Value) -> bool {
    const KEYS: [&str; 6] = [
        "parentDir",
        "filepath",
        "directories",
        "patterns",
        "command",
        "description",
    ];
    let input = &tool_call["rawInput"];
    let folder = input["parentDir"]
        .as_str()
        .or(input["directories"][0].as_str());
    let mut keys = input.as_object().into_iter().flat_map(|input| input.keys());
    let mut locations = tool_call["locations"].as_array().into_iter().flatten();
    tool_call["kind"] == "other"
        && keys.all(|key| KEYS.contains(&key.as_str()))
        && folder.is_some_and(|folder| locations.any(|it| it["path"] == folder))
}

/// Claude Code's adapter passes on the very name and arguments that the hook saw.
fn as_hooked(tool_call: &Value, cwd: &Path) -> Option<Call> {
    let payload = json!({
        "hook_event_name": "PermissionRequest",
        "cwd": cwd.to_str()?,
        "tool_name": given_name(tool_call)?,
        "tool_input": tool_call["rawInput"],
    });
    Call::read(Agent::Claude, payload.to_string().as_bytes()).ok()
}

fn of_claude(mut call: Call) -> Permission {
    if Silence::Confined.covers(&call) {
        return Permission::Covered;
    }
    let stage = Stage::RequestAfterHook;
    match call.actions.pop().unwrap_or(Action::Tool(ToolKind::Other)) {
        Action::Script(line) => script(line, call.cwd, stage),
        Action::Tool(kind) => tool(call.tool, kind, &call.input, &call.cwd, stage),
    }
}

fn script(text: String, cwd: PathBuf, stage: Stage) -> Permission {
    // The session's other variables differ from ours, so they count as unknown.
    let env = env::vars_os().filter(|(name, _)| name == "HOME").collect();
    Permission::Script {
        script: Script { text, cwd, env },
        stage,
    }
}

fn tool(name: String, kind: ToolKind, input: &Value, cwd: &Path, stage: Stage) -> Permission {
    let input = shown_input(&kind, input);
    Permission::Tool {
        call: ToolCall {
            name,
            kind,
            cwd: cwd.to_owned(),
        },
        input,
        stage,
    }
}

/// The command line, from a string, a list of words or, as Gemini CLI has it, the title.
fn line(tool_call: &Value) -> Option<String> {
    match &tool_call["rawInput"]["command"] {
        Value::String(line) => Some(line.clone()),
        Value::Array(words) => {
            let words: Vec<&str> = words.iter().map(Value::as_str).collect::<Option<_>>()?;
            Some(match words[..] {
                // Only a shell's name may be left out of what the owner is shown.
                [shell, "-c" | "-lc", line] if is_system_shell(shell.as_ref()) => line.to_owned(),
                _ => Shown::command(&words.iter().map(Into::into).collect::<Vec<_>>()).to_string(),
            })
        }
        _ => tool_call["title"].as_str().map(str::to_owned),
    }
}

/// Where the command will run, if the agent says. Gemini CLI says it as `[in FOLDER] (why)`.
fn folder(tool_call: &Value) -> Option<&str> {
    let named = ["cwd", "workdir"]
        .iter()
        .find_map(|key| tool_call["rawInput"][key].as_str());
    named.or_else(|| {
        let explanation = tool_call["content"][0]["content"]["text"].as_str()?;
        Some(explanation.strip_prefix("[in ")?.split_once(']')?.0)
    })
}

fn paths(tool_call: &Value, cwd: &Path) -> Vec<PathBuf> {
    let listed = ["locations", "content"]
        .iter()
        .filter_map(|key| tool_call[key].as_array());
    let named = listed.flatten().filter_map(|entry| entry["path"].as_str());
    let mut paths: Vec<PathBuf> = named.map(|path| cwd.join(path)).collect();
    paths.sort_unstable();
    paths.dedup();
    paths
}

fn name(tool_call: &Value) -> String {
    mcp_name(tool_call).unwrap_or_else(|| {
        let name = given_name(tool_call)
            .or(tool_call["title"].as_str())
            .unwrap_or("tool");
        name[..name.floor_char_boundary(LONGEST_NAME)].to_owned()
    })
}

fn given_name(tool_call: &Value) -> Option<&str> {
    tool_call["name"]
        .as_str()
        .or(tool_call["_meta"]["claudeCode"]["toolName"].as_str())
}

/// Gemini CLI's MCP tools get the name that its hook gives them, so that one rule fits both.
fn mcp_name(tool_call: &Value) -> Option<String> {
    let mcp = &tool_call["_meta"]["gemini-cli"]["mcp"];
    Some(format!(
        "mcp__{}__{}",
        mcp["server_name"].as_str()?,
        mcp["tool_name"].as_str()?
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(agent: &str, tool_call: &Value) -> String {
        match permission(agent, tool_call, "/app".as_ref()) {
            Permission::Covered => "covered".to_owned(),
            Permission::Script { script, .. } => format!("{:?}: {}", script.cwd, script.text),
            Permission::Tool { call, .. } => format!("{} {:?}", call.name, call.kind),
        }
    }

    #[test]
    fn a_command_is_found_however_the_agent_gives_it() {
        let explained = json!([{"content": {"text": "[in src] (to tidy up)"}}]);
        for (tool_call, expected) in [
            (
                json!({"kind": "execute", "title": "Tidy", "rawInput": {"command": "rm a", "cwd": "/b"}}),
                r#""/b": rm a"#,
            ),
            (
                json!({"kind": "execute", "rawInput": {"command": ["bash", "-lc", "rm a"]}}),
                r#""/app": rm a"#,
            ),
            (
                json!({"kind": "execute", "rawInput": {"command": ["./x.sh", "-c", "ls"]}}),
                r#""/app": ./x.sh -c ls"#,
            ),
            (
                json!({"kind": "execute", "rawInput": {"command": ["rm", "a; b"]}}),
                r#""/app": rm 'a; b'"#,
            ),
            (
                json!({"kind": "execute", "title": "rm a", "content": explained}),
                r#""/app/src": rm a"#,
            ),
        ] {
            assert_eq!(read("gemini", &tool_call), expected);
        }
    }

    #[test]
    fn what_is_not_understood_is_an_unconfined_tool() {
        for tool_call in [
            json!(null),
            json!([7]),
            json!({"kind": "edit", "locations": [{"path": 7}]}),
            json!({"kind": "execute", "rawInput": {"command": [7]}}),
        ] {
            for agent in ["claude", "codex", "gemini", "opencode", "another"] {
                assert_eq!(read(agent, &tool_call), "tool Other", "{tool_call}");
            }
        }
    }

    #[test]
    fn only_opencodes_question_about_a_folder_is_left_to_the_boundary() {
        let request = |input: Value, locations: Value| json!({"kind": "other", "title": "T", "rawInput": input, "locations": locations});
        let there = || json!([{"path": "/tmp"}]);
        for input in [
            json!({"filepath": "/tmp/a", "parentDir": "/tmp"}),
            json!({"command": "ls /tmp", "directories": ["/tmp"], "patterns": ["/tmp/*"]}),
        ] {
            assert_eq!(
                read("opencode", &request(input.clone(), there())),
                "covered"
            );
            assert_eq!(read("another", &request(input.clone(), there())), "T Other");
            // A tool whose arguments only look the same.
            assert_eq!(read("opencode", &request(input, json!([]))), "T Other");
        }
        let listing_files = json!({"parentDir": "/tmp", "files": [{"filePath": "/tmp"}]});
        assert_eq!(
            read("opencode", &request(listing_files, there())),
            "T Other"
        );
    }
}
