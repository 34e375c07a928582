//! Conversations: what the owner and one agent say in a topic. One outlives its sessions.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::time::SystemTime;

use rusqlite::{Params, params};
use serde::{Deserialize, Serialize};
use zapbox_store::{Error, Store, from_millis, to_millis};

use super::{Room, from_json, from_name, to_json, to_name};

#[derive(Clone, Debug, PartialEq)]
pub struct Conversation {
    /// Also the id of its first session, and the key of its topic.
    pub id: String,
    pub room: Room,
    pub name: Option<String>,
    pub agent: String,
    pub project: PathBuf,
    pub model: Option<String>,
    /// The agent's own mode, to set again after a resume.
    pub mode: Option<String>,
    pub asks_all: bool,
    pub verbosity: Verbosity,
    /// As `--approve`.
    pub approve: Vec<String>,
    /// The agent's own id for the history, once it has begun one.
    pub agent_session: Option<String>,
    /// The agent's id for the history to copy, for as long as `agent_session` is `None`.
    pub forked_from: Option<String>,
    /// Its latest session, live or not.
    pub session: Option<String>,
    pub last_turn: Option<TurnMark>,
    /// False once the owner has stopped it.
    pub is_open: bool,
    /// When an order last came or ended.
    pub active: SystemTime,
    /// The latest total that the agent has reported for its history, in US dollars.
    pub agent_cost: f64,
}

/// Where in a session's journal a turn began.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TurnMark {
    pub session: String,
    pub checkpoint: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verbosity {
    #[default]
    Trace,
    Diff,
    Result,
}

/// Adds it, or replaces the one with its id.
pub fn put(store: &Store, it: &Conversation) -> Result<(), Error> {
    store.execute(
        "INSERT OR REPLACE INTO conversations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            it.id,
            it.room.bot,
            it.room.chat,
            it.name,
            it.agent,
            it.project.as_os_str().as_bytes(),
            it.model,
            it.mode,
            it.asks_all,
            to_name(it.verbosity),
            to_json(&it.approve),
            it.agent_session,
            it.forked_from,
            it.session,
            it.last_turn.as_ref().map(|turn| &turn.session),
            it.last_turn.as_ref().map(|turn| turn.checkpoint),
            it.is_open,
            to_millis(it.active),
            it.agent_cost,
        ],
    )
}

/// Changes the row as it is now, since `serve` and the host both write it.
pub fn change(
    store: &Store,
    id: &str,
    change: impl FnOnce(&mut Conversation),
) -> Result<Conversation, Error> {
    store.atomically(|| {
        let mut conversation = get(store, id)?;
        change(&mut conversation);
        put(store, &conversation)?;
        Ok(conversation)
    })
}

pub fn get(store: &Store, id: &str) -> Result<Conversation, Error> {
    let found = select(store, "id = ?1", [id])?.pop();
    found.ok_or_else(|| Error::Unknown {
        kind: "session",
        prefix: id.to_owned(),
    })
}

/// The least recently active comes first.
pub fn open_in(store: &Store, room: &Room) -> Result<Vec<Conversation>, Error> {
    let condition = "is_open AND bot = ?1 AND chat = ?2 ORDER BY active";
    select(store, condition, [&room.bot, &room.chat])
}

/// The conversation, open or not, that a topic is bound to.
pub fn in_topic(store: &Store, room: &Room, topic: &str) -> Result<Option<Conversation>, Error> {
    let condition = "bot = ?1 AND chat = ?2
        AND id IN (SELECT session FROM topics WHERE bot = ?1 AND chat = ?2 AND topic = ?3)
        ORDER BY is_open, active";
    Ok(select(store, condition, [&room.bot, &room.chat, topic])?.pop())
}

/// The id of the conversation that a session serves. A terminal's session has none.
pub fn of_session(store: &Store, session: &str) -> Result<Option<String>, Error> {
    let sql = "SELECT conversation FROM conversation_sessions WHERE session = ?1";
    store.value(sql, [session])
}

/// Every session that has served a conversation.
pub fn sessions(store: &Store, conversation: &str) -> Result<Vec<String>, Error> {
    let sql = "SELECT session FROM conversation_sessions WHERE conversation = ?1";
    store.column(sql, [conversation])
}

/// Gives a conversation its next session, and returns the id for it.
pub fn next_session(store: &Store, conversation: &str) -> Result<String, Error> {
    store.atomically(|| {
        let mut id = conversation.to_owned();
        change(store, conversation, |it| {
            if it.session.is_some() {
                id = zapbox_store::new_id();
            }
            it.session = Some(id.clone());
        })?;
        let sql = "INSERT INTO conversation_sessions (session, conversation) VALUES (?1, ?2)";
        store.execute(sql, [&id, conversation])?;
        Ok(id)
    })
}

fn select(store: &Store, condition: &str, values: impl Params) -> Result<Vec<Conversation>, Error> {
    let sql = format!("SELECT * FROM conversations WHERE {condition}");
    store.rows(&sql, values, |row| {
        let turn = Option::zip(row.get("turn_session")?, row.get("turn_checkpoint")?);
        Ok(Conversation {
            id: row.get("id")?,
            room: Room::of(row)?,
            name: row.get("name")?,
            agent: row.get("agent")?,
            project: OsString::from_vec(row.get("project")?).into(),
            model: row.get("model")?,
            mode: row.get("mode")?,
            asks_all: row.get("asks_all")?,
            verbosity: from_name(row.get("verbosity")?).unwrap_or_default(),
            approve: from_json(row.get("approve")?),
            agent_session: row.get("agent_session")?,
            forked_from: row.get("forked_from")?,
            session: row.get("session")?,
            last_turn: turn.map(|(session, checkpoint)| TurnMark {
                session,
                checkpoint,
            }),
            is_open: row.get("is_open")?,
            active: from_millis(row.get("active")?),
            agent_cost: row.get("agent_cost")?,
        })
    })
}
