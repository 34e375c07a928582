//! What we ask of an agent, and what its replies say.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::Call;
use crate::json::items;

const VERSION: u64 = 1;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

/// What an agent offers beyond the protocol's core.
#[derive(Clone, Copy, Debug, Default)]
pub struct Capabilities {
    resumes: bool,
    loads: bool,
    forks: bool,
    pub steers: bool,
    pub sees_images: bool,
}

impl Capabilities {
    /// From the reply to [`Call::initialize`]. `None` if the agent speaks another version.
    pub fn read(reply: &Value) -> Option<Capabilities> {
        let offered = &reply["agentCapabilities"];
        (reply["protocolVersion"] == VERSION).then(|| Capabilities {
            resumes: offered["sessionCapabilities"]["resume"].is_object(),
            loads: offered["loadSession"] == true,
            forks: offered["sessionCapabilities"]["fork"].is_object(),
            steers: reply["_meta"]["steering"]["supported"] == true,
            sees_images: offered["promptCapabilities"]["image"] == true,
        })
    }

    pub fn opens(self, origin: Origin) -> bool {
        match origin {
            Origin::New => true,
            Origin::Resume(_) => self.resumes,
            Origin::Load(_) => self.loads,
            Origin::Fork(_) => self.forks,
        }
    }
}

/// Where a session's history comes from. Each id is the agent's own.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    New,
    Resume(&'a str),
    /// Like a resume, but the agent replays the history as updates.
    Load(&'a str),
    Fork(&'a str),
}

/// The reply to [`Call::open`].
pub struct Opened {
    pub session: String,
    /// The id of the configuration option that holds the model.
    pub model_option: String,
    pub models: Vec<String>,
}

impl Opened {
    pub fn read(origin: Origin, reply: &Value) -> Option<Opened> {
        let session = match origin {
            Origin::Resume(session) | Origin::Load(session) => session,
            Origin::New | Origin::Fork(_) => reply["sessionId"].as_str()?,
        };
        let option = items(&reply["configOptions"]).find(|option| option["category"] == "model");
        let option = option.unwrap_or(&Value::Null);
        // The choices come flat, or in groups.
        let choices = items(&option["options"]).flat_map(|one| items(&one["options"]).chain([one]));
        let models = choices.filter_map(|choice| choice["value"].as_str());
        Some(Opened {
            session: session.to_owned(),
            model_option: option["id"].as_str().unwrap_or("model").to_owned(),
            models: models.map(str::to_owned).collect(),
        })
    }
}

/// A part of a prompt.
pub struct Block(Value);

impl Block {
    pub fn text(text: &str) -> Block {
        Block(json!({"type": "text", "text": text}))
    }

    pub fn file(name: &str, path: &Path) -> Block {
        let path = percent_encode(path.as_os_str().as_bytes(), ESCAPED);
        Block(json!({"type": "resource_link", "name": name, "uri": format!("file://{path}")}))
    }

    /// `None` unless it is in a format that the models read.
    pub fn image(bytes: &[u8]) -> Option<Block> {
        let kind = match bytes {
            [0xff, 0xd8, 0xff, ..] => "image/jpeg",
            [0x89, b'P', b'N', b'G', ..] => "image/png",
            [b'G', b'I', b'F', b'8', ..] => "image/gif",
            [b'R', b'I', b'F', b'F', ..] if bytes.get(8..12) == Some(b"WEBP") => "image/webp",
            _ => return None,
        };
        let data = BASE64_STANDARD.encode(bytes);
        let image = json!({"type": "image", "mimeType": kind, "data": data});
        Some(Block(image))
    }
}

impl Call {
    /// Offers neither files nor terminals: we would be acting for the agent outside its sandbox.
    pub fn initialize() -> Call {
        let client = json!({"name": "zapbox", "version": env!("CARGO_PKG_VERSION")});
        Call {
            method: "initialize",
            params: json!({"protocolVersion": VERSION, "clientCapabilities": {}, "clientInfo": client}),
        }
    }

    pub fn open(origin: Origin, cwd: &Path, meta: Option<&Value>) -> Call {
        let params = json!({"cwd": cwd.to_string_lossy(), "mcpServers": []});
        let mut call = match origin {
            Origin::New => Call {
                method: "session/new",
                params,
            },
            Origin::Resume(session) => Call::about(session, "session/resume", params),
            Origin::Load(session) => Call::about(session, "session/load", params),
            Origin::Fork(session) => Call::about(session, "session/fork", params),
        };
        if let Some(meta) = meta {
            call.params["_meta"] = meta.clone();
        }
        call
    }

    pub fn set_option(session: &str, option: &str, value: &str) -> Call {
        let params = json!({"configId": option, "value": value});
        Call::about(session, "session/set_config_option", params)
    }

    /// For agents that are older than [`Call::set_option`].
    pub fn set_model(session: &str, model: &str) -> Call {
        Call::about(session, "session/set_model", json!({"modelId": model}))
    }

    pub fn set_mode(session: &str, mode: &str) -> Call {
        Call::about(session, "session/set_mode", json!({"modeId": mode}))
    }

    pub fn prompt(session: &str, blocks: Vec<Block>) -> Call {
        let mut call = Call::about(session, "session/prompt", json!({}));
        call.params["prompt"] = blocks.into_iter().map(|block| block.0).collect();
        call
    }

    /// Adds to the running turn. If that has just ended, the agent is not to start one by itself.
    pub fn steer(session: &str, blocks: Vec<Block>) -> Call {
        let mut call = Call::prompt(session, blocks);
        call.method = "_session/steering";
        call.params["_meta"] = json!({"steering": {"idleBehavior": "promptRequired"}});
        call
    }

    pub fn cancel(session: &str) -> Call {
        Call::about(session, "session/cancel", json!({}))
    }

    fn about(session: &str, method: &'static str, mut params: Value) -> Call {
        params["sessionId"] = session.into();
        Call { method, params }
    }
}

/// Whether the reply to [`Call::steer`] says that the agent has the message.
pub fn is_steered(reply: &Value) -> bool {
    reply["outcome"] != "promptRequired" && reply["outcome"] != "failed"
}

/// From the reply to [`Call::prompt`]: why the turn ended early, if it did.
pub fn early_stop_reason(reply: &Value) -> Option<&'static str> {
    match reply["stopReason"].as_str()? {
        "cancelled" => Some("the agent broke it off"),
        "max_tokens" => Some("the model reached its limit of tokens"),
        "max_turn_requests" => Some("the agent reached its limit of requests"),
        "refusal" => Some("the model refused to go on"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn models_are_found_flat_and_in_groups() {
        let choices = json!([{"value": "a"}, {"group": "g", "options": [{"value": "b"}]}]);
        let reply =
            json!({"configOptions": [{"id": "m", "category": "model", "options": choices}]});
        let opened = Opened::read(Origin::Resume("s"), &reply).unwrap();
        assert_eq!(opened.model_option, "m");
        assert_eq!(opened.models, ["a", "b"]);
        assert!(Opened::read(Origin::New, &reply).is_none());
    }

    #[test]
    fn a_path_stays_one_path_in_a_link() {
        let link = Block::file("x", Path::new("/t/a b#c.txt"));
        assert_eq!(link.0["uri"], "file:///t/a%20b%23c.txt");
    }
}
