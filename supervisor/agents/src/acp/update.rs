//! What an agent says of its work, and asks about it.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::LARGEST_FRAME;
use crate::json::{entries, items};

const MOST_OPEN_CALLS: usize = 64;

/// A `session/update`.
#[derive(Debug, PartialEq)]
pub enum Update<'a> {
    /// A piece of the agent's Markdown, with the id of its message if it has one.
    Text {
        text: &'a str,
        message: Option<&'a str>,
    },
    /// Some fields of a tool call, for [`ToolCalls::merge`].
    Tool(&'a Value),
    Mode(&'a str),
    /// What the agent says that its history has cost so far, in US dollars.
    Cost(f64),
    /// Known, and of no use in a chat.
    Other,
}

impl Update<'_> {
    /// `None` if it is not known.
    pub fn read(params: &Value) -> Option<Update<'_>> {
        let update = &params["update"];
        Some(match update["sessionUpdate"].as_str()? {
            "agent_message_chunk" => Update::Text {
                text: update["content"]["text"].as_str()?,
                message: update["messageId"].as_str(),
            },
            "tool_call" | "tool_call_update" => Update::Tool(update),
            "current_mode_update" => Update::Mode(update["currentModeId"].as_str()?),
            "usage_update" => (update["cost"]["amount"].as_f64())
                .filter(|amount| update["cost"]["currency"] == "USD" && (0.0..1e9).contains(amount))
                .map_or(Update::Other, Update::Cost),
            "agent_thought_chunk"
            | "user_message_chunk"
            | "plan"
            | "available_commands_update"
            | "config_option_update"
            | "session_info_update" => Update::Other,
            _ => return None,
        })
    }
}

/// All that the agent has said of one tool call.
#[derive(Debug)]
pub struct ToolCall(pub Value);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Running,
    Done,
    Failed,
}

/// A change to a file, as the agent reports it.
pub struct Edit<'a> {
    pub path: &'a str,
    /// `None` for a new file.
    pub old: Option<&'a str>,
    pub new: &'a str,
}

impl ToolCall {
    pub fn id(&self) -> &str {
        self.0["toolCallId"].as_str().unwrap_or_default()
    }

    pub fn title(&self) -> Option<&str> {
        self.0["title"].as_str()
    }

    pub fn status(&self) -> Status {
        match self.0["status"].as_str() {
            Some("completed") => Status::Done,
            Some("failed") => Status::Failed,
            _ => Status::Running,
        }
    }

    pub fn edits(&self) -> impl Iterator<Item = Edit<'_>> {
        items(&self.0["content"]).filter_map(|item| {
            Some(Edit {
                path: item["path"].as_str().filter(|_| item["type"] == "diff")?,
                old: item["oldText"].as_str(),
                new: item["newText"].as_str().unwrap_or_default(),
            })
        })
    }
}

/// The latest tool calls that have not ended, each with the bytes that it has taken on the wire.
#[derive(Default)]
pub struct ToolCalls(VecDeque<(ToolCall, usize)>);

impl ToolCalls {
    /// Lays `fields`, from a frame of `size` bytes, over what is known of the same call.
    pub fn merge(&mut self, fields: &Value, size: usize) -> &ToolCall {
        let id = &fields["toolCallId"];
        let known =
            (self.0.iter()).position(|(call, _)| !id.is_null() && call.0["toolCallId"] == *id);
        let known = known.and_then(|index| self.0.remove(index));
        let (mut call, before) = (known.filter(|(_, before)| before + size <= 2 * LARGEST_FRAME))
            .unwrap_or((ToolCall(json!({})), 0));
        for (name, value) in entries(fields) {
            if !value.is_null() && name != "rawOutput" {
                call.0[name] = value.clone();
            }
        }
        self.0.retain(|(call, _)| call.status() == Status::Running);
        while self.0.len() >= MOST_OPEN_CALLS
            || self.0.iter().map(|(_, size)| size).sum::<usize>() > LARGEST_FRAME
        {
            self.0.pop_front();
        }
        self.0.push_back((call, before + size));
        &self.0[self.0.len() - 1].0
    }
}

/// The ways to answer a `session/request_permission`.
pub struct Choices {
    pub request: Value,
    allow: Option<Value>,
    reject: Option<Value>,
}

impl Choices {
    /// By kind, since ids differ between agents. Never an "always": the gate would not be asked again.
    pub fn read(request: Value, params: &Value) -> Choices {
        let of_kind = |kind: &str| {
            let option = items(&params["options"]).find(|option| option["kind"] == kind)?;
            Some(option["optionId"].as_str()?.into())
        };
        Choices {
            request,
            allow: of_kind("allow_once"),
            reject: of_kind("reject_once"),
        }
    }

    pub fn can_allow(&self) -> bool {
        self.allow.is_some()
    }

    pub fn answer(&self, is_allowed: bool) -> Value {
        match (is_allowed, &self.allow, &self.reject) {
            (true, Some(option), _) | (false, _, Some(option)) => {
                self.outcome(json!({"outcome": "selected", "optionId": option}))
            }
            _ => self.cancelled(),
        }
    }

    pub fn cancelled(&self) -> Value {
        self.outcome(json!({"outcome": "cancelled"}))
    }

    fn outcome(&self, outcome: Value) -> Value {
        json!({"jsonrpc": "2.0", "id": self.request, "result": {"outcome": outcome}})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_keeps_what_later_updates_leave_out() {
        let mut calls = ToolCalls::default();
        calls.merge(
            &json!({"toolCallId": "a", "title": "ls", "rawInput": {}}),
            1,
        );
        calls.merge(&json!({"toolCallId": "b", "title": "pwd"}), 1);
        let call = calls.merge(
            &json!({"toolCallId": "a", "title": null, "rawInput": {"x": 1}}),
            1,
        );
        assert_eq!(
            call.0,
            json!({"toolCallId": "a", "title": "ls", "rawInput": {"x": 1}})
        );
    }

    #[test]
    fn calls_that_never_end_are_forgotten() {
        for (size, most) in [(1, MOST_OPEN_CALLS), (LARGEST_FRAME, 2)] {
            let mut calls = ToolCalls::default();
            for id in 0..200 {
                calls.merge(&json!({"toolCallId": id.to_string()}), size);
            }
            assert_eq!(calls.0.len(), most);
        }
    }

    #[test]
    fn an_always_is_never_chosen() {
        let chosen = |kinds: &[&str], is_allowed| {
            let options = Vec::from_iter(
                kinds
                    .iter()
                    .map(|kind| json!({"kind": kind, "optionId": kind})),
            );
            let choices = Choices::read(1.into(), &json!({"options": options}));
            choices.answer(is_allowed)["result"]["outcome"]["optionId"].take()
        };
        let all = ["allow_always", "reject_always", "reject_once", "allow_once"];
        assert_eq!(chosen(&all, true), "allow_once");
        assert_eq!(chosen(&all, false), "reject_once");
        assert!(chosen(&all[..2], true).is_null() && chosen(&all[..2], false).is_null());
    }
}
