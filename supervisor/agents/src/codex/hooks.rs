//! Hooks for one run of Codex: the user's from the command line, then zapbox's.

use serde_json::json;
use sha2::{Digest, Sha256};
use toml::{Table, Value, toml};

use crate::Error;
use crate::hook::TIMEOUT_SECONDS;

pub const EVERY_TOOL: &str = ".*";

/// What Codex calls the file that a `-c` comes from.
const COMMAND_LINE: &str = "/<session-flags>/config.toml";

/// No hook setting has a longer dotted key, and tables nested without bound would overflow the stack.
const DEEPEST_KEY: usize = 8;

/// A point at which Codex runs hooks: its name in the configuration, and in the list of trusted hooks.
#[derive(PartialEq)]
pub struct Event(pub &'static str, &'static str);

pub const PRE_TOOL_USE: Event = Event("PreToolUse", "pre_tool_use");
pub const PERMISSION_REQUEST: Event = Event("PermissionRequest", "permission_request");
pub const USER_PROMPT_SUBMIT: Event = Event("UserPromptSubmit", "user_prompt_submit");

/// A configuration that holds only the `hooks` table. Codex adds it to the hooks in its files.
#[derive(Default)]
pub struct Hooks(Table);

impl Hooks {
    /// Applies the user's `-c key=value` as Codex would, if it concerns hooks.
    pub fn keep(&mut self, key: &str, value: &str) -> Result<(), Error> {
        let (parents, name) = key.rsplit_once('.').unwrap_or(("", key));
        if key.split('.').next() == Some("hooks") && key.split('.').count() <= DEEPEST_KEY {
            // Codex takes what is not TOML for a string.
            let value = value.parse().unwrap_or_else(|_| Value::from(value));
            self.table(parents)?.insert(name.to_owned(), value);
        }
        Ok(())
    }

    /// The value of a `-c` that sets all of them.
    pub fn into_override(mut self) -> String {
        let hooks = self.0.remove("hooks").unwrap_or(Table::new().into());
        format!("hooks={hooks}")
    }

    /// Has Codex run `command` at every such event.
    pub fn add(&mut self, event: &Event, command: &str) -> Result<(), Error> {
        let (Event(name, _), none) = (event, Value::Array(Vec::new()));
        let groups = self
            .table("hooks")?
            .entry(*name)
            .or_insert(none)
            .as_array_mut();
        let groups = groups.ok_or_else(|| wrong_type(&format!("hooks.{name}"), "an array"))?;
        let position = event.position(COMMAND_LINE, groups.len());
        let hash = event.trust_hash(command);
        groups.push(Value::Table(toml! {
            matcher = EVERY_TOOL
            hooks = [{ type = "command", command = command, timeout = TIMEOUT_SECONDS }]
        }));
        let trust = toml! {
            enabled = true
            trusted_hash = hash
        };
        self.table("hooks.state")?.insert(position, trust.into());
        Ok(())
    }

    /// The table at a dotted `path`, made if it is absent.
    fn table(&mut self, path: &str) -> Result<&mut Table, Error> {
        let mut table = &mut self.0;
        for name in path.split_terminator('.') {
            let inner = table.entry(name).or_insert(Table::new().into());
            table = inner
                .as_table_mut()
                .ok_or_else(|| wrong_type(path, "a table"))?;
        }
        Ok(table)
    }
}

fn wrong_type(key: &str, expected: &str) -> Error {
    Error::Launch(format!(
        "cannot add zapbox's hook to those given with `-c`: `{key}` must be {expected} in TOML"
    ))
}

/// Codex silently skips a hook unless its position is listed with the hash of its definition.
impl Event {
    /// How the position of each hook in a group begins.
    pub fn group(&self, file: &str, group: usize) -> String {
        format!("{file}:{}:{group}:", self.1)
    }

    /// The position of a hook that is alone in its group.
    pub fn position(&self, file: &str, group: usize) -> String {
        self.group(file, group) + "0"
    }

    /// Codex hashes compact JSON with the keys in order and the defaults filled in.
    pub fn trust_hash(&self, command: &str) -> String {
        let mut definition = json!({
            "event_name": self.1,
            "hooks": [{"async": false, "command": command, "timeout": TIMEOUT_SECONDS, "type": "command"}],
        });
        // Codex drops the matcher of an event that is not about a tool before it hashes the hook.
        if *self != USER_PROMPT_SUBMIT {
            definition["matcher"] = EVERY_TOOL.into();
        }
        let hash = hex::encode(Sha256::digest(definition.to_string()));
        format!("sha256:{hash}")
    }
}
