//! The API's errors.

use serde_json::{Value, json};

#[derive(Debug)]
pub(super) struct Refusal {
    pub status: u16,
    pub description: String,
    parameters: Option<Value>,
    /// Whether only a faulty client could have earned it.
    pub is_violation: bool,
}

impl Refusal {
    pub fn new(status: u16, description: impl Into<String>) -> Self {
        Self {
            status,
            description: description.into(),
            parameters: None,
            is_violation: false,
        }
    }

    /// A request that the state of the chat rules out.
    pub fn bad(cause: &str) -> Self {
        Self::new(400, format!("Bad Request: {cause}"))
    }

    /// A request that is wrong whatever the state of the chat.
    pub fn malformed(cause: &str) -> Self {
        Self::bad(cause).violation()
    }

    pub fn violation(mut self) -> Self {
        self.is_violation = true;
        self
    }

    pub fn retry_after(seconds: u64) -> Self {
        Self {
            parameters: Some(json!({"retry_after": seconds})),
            ..Self::new(429, format!("Too Many Requests: retry after {seconds}"))
        }
    }

    pub fn migrated(to: i64) -> Self {
        Self {
            parameters: Some(json!({"migrate_to_chat_id": to})),
            ..Self::bad("group chat was upgraded to a supergroup chat")
        }
    }

    pub fn other_poller() -> Self {
        let description = "Conflict: terminated by other getUpdates request; \
            make sure that only one bot instance is running";
        Self::new(409, description)
    }

    pub fn json(&self) -> Value {
        let mut body =
            json!({"ok": false, "error_code": self.status, "description": self.description});
        if let Some(parameters) = &self.parameters {
            body["parameters"] = parameters.clone();
        }
        body
    }
}
