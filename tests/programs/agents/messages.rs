//! Anthropic's Messages API as Claude Code and opencode speak it.

use serde_json::{Value, json};

use super::mcp;
use super::model::{FINISHED, PROMPT, Script, Step, elements, text_of};

pub fn answer(request: &Value, script: &mut Script) -> Vec<Value> {
    let (block, delta, stop_reason) = next_block(request, script);
    let usage = json!({"input_tokens": 10, "output_tokens": 5});
    // Claude Code joins messages that share an id.
    let id = format!("msg_{}", fastrand::u64(..));
    let message = json!({"id": id, "type": "message", "role": "assistant", "model": request["model"], "content": [], "usage": usage});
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
    let offers = |name| elements(&request["tools"]).any(|tool| tool["name"] == name);
    let opencode = offers("bash");
    if script.has_begun() {
        let Some(result) = contents
            .flat_map(elements)
            .find(|block| block["tool_use_id"] == script.last_call())
        else {
            return say("ok");
        };
        script.hear(&text_of(&result["content"]));
    } else if !contents.any(|content| {
        text_of(content)
            .lines()
            .any(|line| line.trim_matches('"') == PROMPT)
    }) || !(opencode || offers("Bash"))
    {
        return say("ok");
    }
    let (name, input) = match script.advance(request) {
        Some(Step::Shell(command)) if opencode => {
            ("bash", json!({"command": command, "description": "a step"}))
        }
        Some(Step::Write(path, content)) if opencode => {
            ("write", json!({"filePath": path, "content": content}))
        }
        Some(Step::Mcp) => (mcp::TOOL, json!({"table": "users"})),
        Some(Step::Shell(command)) => ("Bash", json!({"command": command})),
        Some(Step::Write(path, content)) => {
            ("Write", json!({"file_path": path, "content": content}))
        }
        None => return say(FINISHED),
    };
    (
        json!({"type": "tool_use", "id": script.new_call(), "name": name, "input": {}}),
        json!({"type": "input_json_delta", "partial_json": input.to_string()}),
        "tool_use",
    )
}

fn say(text: &str) -> Block {
    (
        json!({"type": "text", "text": ""}),
        json!({"type": "text_delta", "text": text}),
        "end_turn",
    )
}
