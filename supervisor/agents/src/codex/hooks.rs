//! Hooks for one run of Codex: the user's from the command line, then zapbox's.

use serde_json::json;
use sha2::{Digest, Sha256};
use toml::{Table, Value, toml};

use crate::{Error, hook};

/// Finds `prompt` rules among the user's own. A request does not say which rule caused it, so one
/// such rule is enough to leave every request to the user.
const USER_WANTS_ASKING: &str = concat!(
    r#"grep -qs "[\"']prompt[\"']" "#,
    r#""${CODEX_HOME:-$HOME/.codex}"/rules/*.rules .codex/rules/*.rules /etc/codex/rules/*.rules"#,
);

const TIMEOUT_SECONDS: u32 = 60;

/// No hook setting has a longer dotted key, and tables nested without bound would overflow the stack.
const DEEPEST_KEY: usize = 8;

/// A point at which Codex runs hooks, in its two spellings.
struct Event {
    in_config: &'static str,
    in_trust: &'static str,
}

const PERMISSION_REQUEST: Event = Event {
    in_config: "PermissionRequest",
    in_trust: "permission_request",
};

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

    /// Answers yes when Codex would ask about a tool that `matcher` names.
    pub fn allow_requests_for(&mut self, matcher: &str) -> Result<(), Error> {
        self.add(
            &PERMISSION_REQUEST,
            matcher,
            &hook::grant_unless(USER_WANTS_ASKING),
        )
    }

    /// The value of a `-c` that sets all of them.
    pub fn into_override(mut self) -> String {
        format!(
            "hooks={}",
            self.0
                .remove("hooks")
                .unwrap_or_else(|| Table::new().into())
        )
    }

    fn add(&mut self, event: &Event, matcher: &str, command: &str) -> Result<(), Error> {
        let groups = self
            .table("hooks")?
            .entry(event.in_config)
            .or_insert(Value::Array(Vec::new()));
        let groups = groups.as_array_mut().ok_or_else(|| Error::CodexHooks {
            key: format!("hooks.{}", event.in_config),
            expected: "an array",
        })?;
        // Codex silently skips a hook unless its position is listed with the hash of its definition.
        let position = format!(
            "/<session-flags>/config.toml:{}:{}:0",
            event.in_trust,
            groups.len()
        );
        let hash = trust_hash(event, matcher, command);
        groups.push(Value::Table(toml! {
            matcher = matcher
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
        path.split_terminator('.')
            .try_fold(&mut self.0, |table, name| {
                let inner = table
                    .entry(name)
                    .or_insert(Table::new().into())
                    .as_table_mut();
                inner.ok_or_else(|| Error::CodexHooks {
                    key: path.to_owned(),
                    expected: "a table",
                })
            })
    }
}

/// Codex hashes compact JSON with the keys in order and the defaults filled in.
fn trust_hash(event: &Event, matcher: &str, command: &str) -> String {
    let definition = json!({
        "event_name": event.in_trust,
        "hooks": [{"async": false, "command": command, "timeout": TIMEOUT_SECONDS, "type": "command"}],
        "matcher": matcher,
    });
    let digest = Sha256::digest(definition.to_string());
    let hex: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    format!("sha256:{hex}")
}
