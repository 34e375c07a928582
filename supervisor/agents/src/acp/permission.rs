//! Reads the `toolCall` of an ACP permission request.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use zapbox_base::Shown;
use zapbox_policy::{ToolCall, ToolKind, is_system_shell};

use crate::UserEnv;
use crate::hook::mcp_name;
use crate::json::items;

/// A title stands in for a tool's name, which becomes part of a rule's.
const LONGEST_NAME: usize = 80;

/// What an agent asks to do.
pub enum Permission {
    /// The boundary and the hook see all of it, so it needs no question.
    Covered,
    Script {
        text: String,
        cwd: PathBuf,
    },
    Tool {
        call: ToolCall,
        input: Value,
    },
}

impl Permission {
    /// `tool_call` has been merged with what earlier updates said of it. What is not understood
    /// becomes a tool that zapbox does not confine, and so a probe.
    ///
    /// The common reading knows the habits of several agents, since one that has only a profile
    /// is often built on one of them.
    pub fn read(profile: &str, tool_call: &Value, cwd: &Path, user: &UserEnv) -> Permission {
        let agent = crate::find(profile);
        if let Some(own) = agent.and_then(|agent| agent.acp_permission(tool_call, cwd, user)) {
            return own;
        }
        let (input, paths) = (&tool_call["rawInput"], paths(tool_call, cwd));
        let mcp = mcp_name(&tool_call["_meta"]["gemini-cli"]["mcp"]);
        let kind = tool_call["kind"].as_str().filter(|_| mcp.is_none());
        let url = input["url"].as_str();
        let kind = match (kind.unwrap_or_default(), line(tool_call), url) {
            ("execute", Some(text), _) => {
                let cwd = folder(tool_call).map_or(cwd.into(), |folder| cwd.join(folder));
                return Permission::Script { text, cwd };
            }
            ("edit" | "delete" | "move", ..) if !paths.is_empty() => ToolKind::Edit(paths),
            ("read" | "search", ..) if !paths.is_empty() => ToolKind::Read(paths),
            ("fetch", _, Some(url)) => ToolKind::Fetch(url.to_owned()),
            _ => ToolKind::Other,
        };
        let input = match input {
            Value::Null => json!({"title": tool_call["title"], "content": tool_call["content"]}),
            given => given.clone(),
        };
        let (name, cwd) = (mcp.unwrap_or_else(|| name(tool_call)), cwd.to_owned());
        Permission::Tool {
            call: ToolCall { name, kind, cwd },
            input,
        }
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
    let input = &tool_call["rawInput"];
    let named = input["cwd"].as_str().or(input["workdir"].as_str());
    named.or_else(|| {
        let explanation = tool_call["content"][0]["content"]["text"].as_str()?;
        Some(explanation.strip_prefix("[in ")?.split_once(']')?.0)
    })
}

fn paths(tool_call: &Value, cwd: &Path) -> Vec<PathBuf> {
    let listed = items(&tool_call["locations"]).chain(items(&tool_call["content"]));
    let named = listed.filter_map(|entry| entry["path"].as_str());
    let mut paths: Vec<PathBuf> = named.map(|path| cwd.join(path)).collect();
    paths.sort_unstable();
    paths.dedup();
    paths
}

fn name(tool_call: &Value) -> String {
    let title = tool_call["title"].as_str();
    let name = given_name(tool_call).or(title).unwrap_or("tool");
    name[..name.floor_char_boundary(LONGEST_NAME)].to_owned()
}

pub fn given_name(tool_call: &Value) -> Option<&str> {
    let claudes = &tool_call["_meta"]["claudeCode"]["toolName"];
    tool_call["name"].as_str().or(claudes.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(agent: &str, tool_call: &Value) -> String {
        match Permission::read(
            agent,
            tool_call,
            "/app".as_ref(),
            &UserEnv::new("/nonexistent".as_ref(), &[]),
        ) {
            Permission::Covered => "covered".to_owned(),
            Permission::Script { text, cwd } => format!("{cwd:?}: {text}"),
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
