//! Anthropic's Messages API as Claude Code, opencode and others speak it.

use serde_json::{Value, json};

use super::mcp;
use super::model::{FINISHED, PROMPT, Script, Step, elements, text_of};

/// What each agent calls its shell.
const SHELLS: [&str; 4] = ["Bash", "bash", "run_shell_command", "run_commands"];
/// Cline goes on until this tool is called.
const CLINES_LAST: &str = "submit_and_exit";

pub fn answer(request: &Value, script: &mut Script) -> Vec<Value> {
    let (block, delta, stop_reason) = next_block(request, script);
    let usage = json!({"input_tokens": 10, "output_tokens": 5});
    // Claude Code joins messages that share an id.
    let id = format!("msg_{}", fastrand::u64(..));
    let message = json!({"id": id, "type": "message", "role": "assistant", "model": request["model"], "content": [], "stop_reason": null, "usage": usage});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

/// An empty block, the delta that fills it, and why the message ends.
type Block = (Value, Value, &'static str);

fn next_block(request: &Value, script: &mut Script) -> Block {
    let mut contents = elements(&request["messages"]).map(|message| &message["content"]);
    let tool = |name: &str| elements(&request["tools"]).find(|tool| tool["name"] == name);
    let shell = SHELLS.into_iter().find_map(tool);
    let opencode = tool("bash").is_some();
    if script.has_begun() {
        let Some(result) = contents
            .flat_map(elements)
            .find(|block| block["tool_use_id"] == script.last_call())
        else {
            return say("ok");
        };
        script.hear(&text_of(&result["content"]));
    } else if !contents.any(|content| text_of(content).lines().any(is_prompt)) {
        return say("ok");
    }
    // aider has no tools, and takes its edits from the text.
    let Some(shell) = shell else {
        let is_aider = request.to_string().contains("SEARCH/REPLACE");
        return match is_aider.then(|| script.advance(request)).flatten() {
            Some(Step::Write(path, content)) => say(&format!(
                "{}\n```\n<<<<<<< SEARCH\n=======\n{content}>>>>>>> REPLACE\n```",
                path.display()
            )),
            _ => say("ok"),
        };
    };
    let (name, input) = match script.advance(request) {
        Some(Step::Shell(command)) => (shell["name"].as_str().unwrap(), input_for(shell, &command)),
        Some(Step::Write(path, content)) if opencode => {
            ("write", json!({"filePath": path, "content": content}))
        }
        Some(Step::Mcp) => (mcp::TOOL, json!({"table": "users"})),
        Some(Step::Write(path, content)) => {
            ("Write", json!({"file_path": path, "content": content}))
        }
        None if tool(CLINES_LAST).is_some() => {
            (CLINES_LAST, json!({"summary": FINISHED, "verified": true}))
        }
        None => return say(FINISHED),
    };
    (
        json!({"type": "tool_use", "id": script.new_call(), "name": name, "input": {}}),
        json!({"type": "input_json_delta", "partial_json": input.to_string()}),
        "tool_use",
    )
}

/// Some agents quote it, or put a tag around it.
fn is_prompt(line: &str) -> bool {
    line.trim_matches('"') == PROMPT || line.contains(&format!(">{PROMPT}<"))
}

fn input_for(shell: &Value, command: &str) -> Value {
    let value = |name| match name {
        "command" | "cmd" => json!(command),
        "commands" => json!([command]),
        "timeout" => json!(120),
        _ => json!("a step"),
    };
    let required = elements(&shell["input_schema"]["required"]).filter_map(Value::as_str);
    required.map(|name| (name, value(name))).collect()
}

fn say(text: &str) -> Block {
    (
        json!({"type": "text", "text": ""}),
        json!({"type": "text_delta", "text": text}),
        "end_turn",
    )
}
