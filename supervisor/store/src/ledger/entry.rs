//! What the ledger can say. These names are the JSON of `zapbox log --json`.

use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq)]
pub struct LedgerEntry {
    /// Kept to the millisecond.
    pub time: SystemTime,
    /// Empty for the ledger's own entries.
    pub session: String,
    pub event: Event,
}

impl LedgerEntry {
    pub fn now(session: &str, event: Event) -> LedgerEntry {
        LedgerEntry {
            time: SystemTime::now(),
            session: session.to_owned(),
            event,
        }
    }
}

/// An entry in its place in the chain.
#[derive(Clone, Debug, PartialEq)]
pub struct Numbered {
    pub seq: u64,
    pub hash: String,
    pub entry: LedgerEntry,
}

/// Its texts are scrubbed before they come here, and are not escaped for display.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "lowercase")]
pub enum Event {
    Start {
        agent: String,
        project: String,
        argv: Action,
        protections: Vec<String>,
        missing: Vec<String>,
        /// A hash of the rules and the profile.
        policy: String,
        /// As `--probe`: `yes` or `no`.
        posture: String,
        version: String,
    },
    End {
        /// `None` if the supervisor died.
        status: Option<u8>,
        /// After a crash, until the crash was noticed.
        seconds: u64,
        files_changed: Option<u64>,
    },
    /// Settled with no probe.
    Action {
        kind: Kind,
        action: Action,
        cwd: String,
        verdict: Verdict,
        rule: Option<String>,
        /// Why the rule did not ask: the allowance that covered it, or why it was denied unasked.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
        /// Repeats within a batch share an entry.
        count: u64,
    },
    Ask {
        probe: String,
        kind: Kind,
        action: Action,
        cwd: String,
        rule: String,
        /// What would quiet it.
        allowance: Option<String>,
    },
    /// A denial's reason is not kept: it is free text, and could hold a secret.
    Answer {
        probe: String,
        rule: String,
        verdict: Verdict,
        /// `approved`, `denied`, `expired`, `withdrawn` or `covered`.
        outcome: String,
        by: Option<String>,
        medium: Option<String>,
        waited_ms: u64,
        /// How long the answer lasts: seconds as in `600s`, `session` or `always`.
        span: Option<String>,
    },
    Pruned {
        entries: u64,
        /// All were older than this, in milliseconds since 1970.
        before: u64,
        /// The number and the hash of the last one removed, which the chain now starts from.
        through: u64,
        through_hash: String,
    },
    /// From a newer zapbox, or damaged.
    #[serde(untagged)]
    Unknown(serde_json::Map<String, serde_json::Value>),
}

impl Event {
    /// The start of a session that runs no command and so has no boundary, such as an undo.
    pub fn unconfined_start(agent: &str, project: &Path) -> Event {
        Event::Start {
            agent: agent.to_owned(),
            project: project.to_string_lossy().into_owned(),
            argv: Action::Text(agent.to_owned()),
            protections: Vec::new(),
            missing: Vec::new(),
            policy: String::new(),
            posture: "no".to_owned(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
        }
    }

    pub fn verdict(&self) -> Option<Verdict> {
        match self {
            Event::Action { verdict, .. } | Event::Answer { verdict, .. } => Some(*verdict),
            Event::Ask { .. } => Some(Verdict::Ask),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// A command is shell-quoted, so that it can be judged again.
    Text(String),
    Hash(String),
}

impl Action {
    /// Keeps only the SHA-256 of `text`.
    pub fn hash_of(text: &str) -> Action {
        Action::Hash(crate::sha256(text))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Command,
    Script,
    Tool,
    Read,
    Write,
    Host,
    Credential,
}

/// Mildest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Verdict::Allow => "allow",
            Verdict::Ask => "ask",
            Verdict::Deny => "deny",
        }
    }
}
