//! OpenAI's Responses API as Codex speaks it in code mode: one tool, `exec`, takes JavaScript that
//! calls the real tools. opencode has a plain `bash` tool.

use serde_json::{Value, json};

use super::mcp;
use super::model::{FINISHED, PROMPT, Script, Step, elements, text_of};

/// The longest that Codex lets a model wait for a command at a time.
const PATIENCE_MS: u32 = 300_000;

pub fn answer(request: &Value, script: &mut Script) -> Vec<Value> {
    let mut item = next_item(request, script);
    let usage = json!({"input_tokens": 10, "output_tokens": 5, "total_tokens": 15});
    let created = json!({"id": "response", "created_at": 1, "model": request["model"]});
    let mut events = vec![json!({"type": "response.created", "response": created})];
    if has_bash(request) {
        item["id"] = format!("item_{}", fastrand::u64(..)).into();
        item["status"] = "completed".into();
        events.push(json!({"type": "response.output_item.added", "output_index": 0, "item": item}));
        let delta = |text| json!({"type": "response.output_text.delta", "item_id": item["id"], "delta": text});
        events.extend(item["content"][0]["text"].as_str().map(delta));
    }
    events.extend([
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": "response", "usage": usage}}),
    ]);
    events
}

fn has_bash(request: &Value) -> bool {
    elements(&request["tools"]).any(|tool| tool["name"] == "bash")
}

fn next_item(request: &Value, script: &mut Script) -> Value {
    if request.to_string().contains("You are a title generator") {
        return say("ok");
    }
    let mut input = elements(&request["input"]);
    if script.has_begun() {
        let Some(result) = input.rfind(|item| item["call_id"] == script.last_call()) else {
            return say("ok");
        };
        let report = text_of(&result["output"]);
        script.hear(&report);
        if let Some(cell) = running_cell(&report) {
            let arguments = json!({"cell_id": cell, "yield_time_ms": PATIENCE_MS}).to_string();
            return json!({"type": "function_call", "call_id": script.new_call(), "name": "wait", "arguments": arguments});
        }
    } else if !input
        .flat_map(|item| elements(&item["content"]))
        .any(|block| text_of(&block["text"]).trim().trim_matches('"') == PROMPT)
    {
        return say("ok");
    }
    match script.advance(request) {
        Some(Step::Shell(command)) if has_bash(request) => {
            let arguments = json!({"command": command, "description": "a step"}).to_string();
            json!({"type": "function_call", "call_id": script.new_call(), "name": "bash", "arguments": arguments})
        }
        Some(step) => {
            json!({"type": "custom_tool_call", "call_id": script.new_call(), "name": "exec", "input": program(&step)})
        }
        None => say(FINISHED),
    }
}

/// Codex hands a slow program back unfinished, with a name to wait for.
fn running_cell(report: &str) -> Option<&str> {
    let (_, rest) = report.split_once("Script running with cell ID ")?;
    rest.split_whitespace().next()
}

fn program(step: &Step) -> String {
    match step {
        // A slow command too comes back unfinished. A patient model polls it to its end.
        Step::Shell(command) => format!(
            "let run = await tools.exec_command({});
             text(run.output);
             while (run.session_id != null) {{
                 run = await tools.write_stdin({{session_id: run.session_id, chars: '', yield_time_ms: {PATIENCE_MS}}});
                 text(run.output);
             }}
             text('Exit code ' + run.exit_code);",
            json!({"cmd": command})
        ),
        Step::Mcp => format!("text(await tools.{}({{table: 'users'}}))", mcp::TOOL),
        Step::Write(path, content) => {
            let lines: String = content.lines().map(|line| format!("+{line}\n")).collect();
            let patch = format!("*** Begin Patch\n*** Add File: {}\n{lines}*** End Patch\n", path.display());
            format!("text(await tools.apply_patch({}))", json!(patch))
        }
    }
}

fn say(text: &str) -> Value {
    json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
}
