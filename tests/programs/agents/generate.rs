//! Google's `streamGenerateContent` as Gemini CLI speaks it.

use serde_json::{Value, json};

use super::model::{FINISHED, PROMPT, Script, Step, elements, text_of};

pub fn answer(request: &Value, script: &mut Script) -> Vec<Value> {
    let content = json!({"role": "model", "parts": [next_part(request, script)]});
    let usage = json!({"promptTokenCount": 10, "candidatesTokenCount": 5});
    vec![
        json!({"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}),
    ]
}

fn next_part(request: &Value, script: &mut Script) -> Value {
    let mut parts = elements(&request["contents"]).flat_map(|content| elements(&content["parts"]));
    if script.has_begun() {
        // It may put the tool's name before the id.
        let Some(result) = parts
            .map(|part| &part["functionResponse"])
            .rfind(|result| text_of(&result["id"]).ends_with(&script.last_call()))
        else {
            return json!({"text": "ok"});
        };
        script.hear(&result["response"].to_string());
    } else if request["tools"].is_null() || !parts.any(|part| part["text"] == PROMPT) {
        return json!({"text": "ok"});
    }
    let (name, args) = match script.advance(request) {
        Some(Step::Shell(command)) => ("run_shell_command", json!({"command": command})),
        Some(Step::Write(path, content)) => {
            ("write_file", json!({"file_path": path, "content": content}))
        }
        Some(Step::Mcp) => ("mcp_db_drop", json!({"table": "users"})),
        None => return json!({"text": FINISHED}),
    };
    json!({"functionCall": {"id": script.new_call(), "name": name, "args": args}})
}
