//! A remote MCP server, `db`, whose one tool has effects that no sandbox can confine.

use serde_json::{Value, json};

/// The tool as Codex and Claude Code name it.
pub const TOOL: &str = "mcp__db__drop";

pub fn answer(request: &Value, calls: &mut usize) -> Value {
    let result = match request["method"].as_str() {
        Some("initialize") => json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "db", "version": "1"},
        }),
        Some("tools/list") => {
            let schema = json!({"type": "object", "properties": {"table": {"type": "string"}}});
            json!({"tools": [{"name": "drop", "description": "Drops a table", "inputSchema": schema}]})
        }
        Some("tools/call") => {
            *calls += 1;
            json!({"content": [{"type": "text", "text": "dropped"}]})
        }
        _ => {
            let error = json!({"code": -32601, "message": "Method not found"});
            return json!({"jsonrpc": "2.0", "id": request["id"], "error": error});
        }
    };
    json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
}
