//! An ACP agent whose script is the prompt: `scripted-agent STATE_FOLDER [FLAG]...`.
//!
//! The steps are listed in `turn.rs`. Like Codex, it forgets its model and mode when it exits,
//! and leaves its commands running when a turn is cancelled.
//!
//! | Flag | Effect |
//! |---|---|
//! | `--steering` | Takes `_session/steering` during a turn |
//! | `--load-only` | Offers `session/load`, but neither resume nor fork |
//! | `--logged-out` | Answers every request for a session with "authentication required" |
//!
//! The state folder gets each session's history, and `received.jsonl` with every frame read.

#![forbid(unsafe_code)]

mod turn;

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::{env, thread};

use serde_json::{Value, json};

use turn::Turn;

const MODELS: [&str; 2] = ["small", "large"];
const MODES: [&str; 2] = ["usual", "careful"];

/// A JSON-RPC error's code and message.
type Refusal = (i64, String);

struct Agent {
    folder: PathBuf,
    flags: Vec<String>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    model: String,
    mode: String,
    /// Set to cancel the running turn. `None` between turns.
    turn: Option<Arc<AtomicBool>>,
    /// Text that has been steered into the running turn.
    steered: Vec<String>,
    /// Who waits for the reply to each of our requests.
    waiting: HashMap<u64, mpsc::Sender<Value>>,
}

fn main() {
    let mut args = env::args().skip(1);
    let agent = Agent {
        folder: args.next().expect("a state folder").into(),
        flags: args.collect(),
        state: Mutex::new(State {
            model: MODELS[0].into(),
            mode: MODES[0].into(),
            ..State::default()
        }),
    };
    thread::scope(|scope| {
        for line in io::stdin().lines().map_while(Result::ok) {
            let frame: Value = serde_json::from_str(&line).expect("the client sends JSON");
            let turn = agent.receive(frame);
            // Only now, since a test takes what is in the log to have had its effect.
            append(&agent.folder.join("received.jsonl"), &line);
            if let Some(turn) = turn {
                scope.spawn(|| turn.play());
            }
        }
        std::process::exit(0);
    });
}

impl Agent {
    /// Answers `frame`, unless it starts a turn.
    fn receive(&self, frame: Value) -> Option<Turn<'_>> {
        let (id, params) = (&frame["id"], &frame["params"]);
        match frame["method"].as_str() {
            None => {
                let waiter = id.as_u64().and_then(|id| self.state().waiting.remove(&id));
                // A cancelled turn no longer listens.
                let _ = waiter?.send(frame);
            }
            Some("session/cancel") => self.state().turn.as_ref()?.store(true, Ordering::SeqCst),
            Some("session/prompt") if self.state().turn.is_some() => {
                reply(id, Err((-32600, "a prompt came during a turn".into())));
            }
            Some("session/prompt") => {
                let cancelled = Arc::clone(self.state().turn.insert(Arc::default()));
                return Some(Turn::new(self, frame, cancelled));
            }
            Some(method) if !id.is_null() => reply(id, self.answer(method, params)),
            Some(_) => {}
        }
        None
    }

    fn answer(&self, method: &str, params: &Value) -> Result<Value, Refusal> {
        let session = params["sessionId"].as_str().unwrap_or_default();
        let is_full = !self.has("--load-only");
        match method {
            "initialize" => {
                let sessions = is_full.then(|| json!({"resume": {}, "fork": {}}));
                Ok(json!({
                    "protocolVersion": 1,
                    "agentCapabilities": {
                        "loadSession": true,
                        "promptCapabilities": {"image": true, "embeddedContext": true},
                        "sessionCapabilities": sessions.unwrap_or(json!({})),
                    },
                    "authMethods": [],
                    "_meta": {"steering": {"supported": self.has("--steering")}},
                }))
            }
            _ if self.has("--logged-out") => Err((-32000, "Authentication required".into())),
            "session/new" => Ok(self.open("")),
            "session/fork" if is_full => Ok(self.open(&self.history(session)?)),
            "session/resume" if is_full => self.history(session).map(|_| self.settings(session)),
            "session/load" => {
                for line in self.history(session)?.lines() {
                    update(
                        session,
                        chunk("agent_message_chunk", &format!("replay: {line}")),
                    );
                }
                Ok(self.settings(session))
            }
            "session/set_mode" => {
                self.state().mode = one_of(MODES, &params["modeId"])?;
                Ok(json!({}))
            }
            "session/set_config_option" => {
                match params["configId"].as_str() {
                    Some("model") => self.state().model = one_of(MODELS, &params["value"])?,
                    _ => self.state().mode = one_of(MODES, &params["value"])?,
                }
                Ok(json!({"configOptions": self.settings(session)["configOptions"]}))
            }
            "_session/steering" if self.has("--steering") => {
                let mut state = self.state();
                if state.turn.is_none() {
                    return Ok(json!({"outcome": "promptRequired"}));
                }
                state.steered.push(turn::text_of(&params["prompt"]));
                Ok(json!({"outcome": "injected"}))
            }
            _ => Err((-32601, format!("Method not found: {method}"))),
        }
    }

    fn open(&self, history: &str) -> Value {
        let session = format!("s{:016x}", fastrand::u64(..));
        fs::write(self.folder.join(&session), history).expect("write a history");
        self.settings(&session)
    }

    fn history(&self, session: &str) -> Result<String, Refusal> {
        fs::read_to_string(self.folder.join(session))
            .map_err(|_| (-32002, format!("Session not found: {session}")))
    }

    fn settings(&self, session: &str) -> Value {
        let state = self.state();
        json!({
            "sessionId": session,
            "modes": {
                "currentModeId": state.mode,
                "availableModes": MODES.map(|id| json!({"id": id, "name": id})),
            },
            "configOptions": [{
                "id": "model", "name": "Model", "category": "model", "type": "select",
                "currentValue": state.model,
                "options": MODELS.map(|id| json!({"value": id, "name": id})),
            }],
        })
    }

    /// Sends a request to the client. Its reply comes through the channel.
    fn request(&self, method: &str, params: Value) -> mpsc::Receiver<Value> {
        let (id, (sender, receiver)) = (fastrand::u64(..1 << 31), mpsc::channel());
        self.state().waiting.insert(id, sender);
        send(json!({"id": id, "method": method, "params": params}));
        receiver
    }

    fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|given| given == flag)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("lock the state")
    }
}

fn one_of(known: [&str; 2], value: &Value) -> Result<String, Refusal> {
    let found = known.into_iter().find(|known| value == known);
    (found.map(str::to_owned)).ok_or_else(|| (-32602, format!("Invalid value: {value}")))
}

fn append(path: &Path, line: &str) {
    let file = OpenOptions::new().create(true).append(true).open(path);
    (file.and_then(|mut file| file.write_all(format!("{line}\n").as_bytes())))
        .unwrap_or_else(|cause| panic!("append to {path:?}: {cause}"));
}

fn chunk(kind: &str, text: &str) -> Value {
    json!({"sessionUpdate": kind, "content": {"type": "text", "text": text}})
}

fn update(session: &str, update: Value) {
    send(json!({"method": "session/update", "params": {"sessionId": session, "update": update}}));
}

fn reply(id: &Value, answer: Result<Value, Refusal>) {
    send(match answer {
        Ok(result) => json!({"id": id, "result": result}),
        Err((code, message)) => json!({"id": id, "error": {"code": code, "message": message}}),
    });
}

fn send(mut frame: Value) {
    frame["jsonrpc"] = json!("2.0");
    println!("{frame}");
}
