//! One turn. Each line of the prompt is a step, and a line that names no step is passed over.
//!
//! | Step | Does |
//! |---|---|
//! | `say TEXT`, `think TEXT` | Sends it, a few characters to a frame. `\n` is a new line |
//! | `run COMMAND` | Runs it with `sh` as a tool call, and says its output and `exit STATUS` |
//! | `ask COMMAND` | The same after a permission request, or says `permission refused` |
//! | `edit PATH TEXT` | Writes the file as a tool call with a diff |
//! | `await PATH` | Waits until it exists, then plays what was steered in meanwhile |
//! | `hang` | Never ends the turn, even when it is cancelled |
//! | `remember WORD`, `recall` | Adds to the history; says `I recall [WORD, ...]` |
//! | `mode MODE`, `settings` | Changes its own mode; says `model MODEL, mode MODE` |
//! | `files` | Says `file NAME holds TEXT` for each link in the prompt, and `image TYPE` |
//! | `frame LINE`, `call METHOD` | Writes any line; makes a request and says `error CODE` |
//! | `fail MESSAGE`, `crash`, `quit` | Answers with an error; exits with 3; exits after the turn |

use std::collections::VecDeque;
use std::path::Path;
use std::process::{self, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::{Value, json};

use crate::{Agent, append, chunk, reply, update};

pub struct Turn<'a> {
    agent: &'a Agent,
    request: Value,
    session: String,
    cancelled: Arc<AtomicBool>,
}

/// Why a turn stops before its last step.
enum Stop {
    Cancelled,
    Failed(String),
    Quit,
}

impl<'a> Turn<'a> {
    pub fn new(agent: &'a Agent, request: Value, cancelled: Arc<AtomicBool>) -> Self {
        let session = request["params"]["sessionId"].as_str();
        Self {
            agent,
            session: session.expect("a session id").to_owned(),
            request,
            cancelled,
        }
    }

    pub fn play(self) {
        let mut scripts = VecDeque::from([text_of(&self.request["params"]["prompt"])]);
        let mut played = Ok(());
        while let Some(script) = scripts.pop_front() {
            played = script.lines().try_for_each(|line| self.step(line));
            // Under one lock, so that nothing is steered into a turn that will not play it.
            let mut state = self.agent.state();
            scripts.extend(state.steered.drain(..));
            if played.is_err() || scripts.is_empty() {
                state.turn = None;
                break;
            }
        }
        let answer = match &played {
            Ok(()) | Err(Stop::Quit) => Ok(json!({"stopReason": "end_turn"})),
            Err(Stop::Cancelled) => Ok(json!({"stopReason": "cancelled"})),
            Err(Stop::Failed(message)) => Err((-32603, message.clone())),
        };
        reply(&self.request["id"], answer);
        if matches!(played, Err(Stop::Quit)) {
            process::exit(0);
        }
    }

    fn step(&self, line: &str) -> Result<(), Stop> {
        let (step, rest) = line.split_once(' ').unwrap_or((line, ""));
        match step {
            "say" => self.say(&rest.replace("\\n", "\n")),
            "think" => update(&self.session, chunk("agent_thought_chunk", rest)),
            "run" | "ask" => self.run(rest, step == "ask")?,
            "edit" => self.edit(rest),
            "await" => self.wait(|| Path::new(rest).exists().then_some(()))?,
            "hang" => loop {
                thread::park();
            },
            "remember" => append(&self.agent.folder.join(&self.session), rest),
            "recall" => {
                let history = self.agent.history(&self.session).expect("a history");
                let words: Vec<&str> = history.lines().collect();
                self.say(&format!("I recall [{}]", words.join(", ")));
            }
            "mode" => {
                self.agent.state().mode = rest.to_owned();
                let change = json!({"sessionUpdate": "current_mode_update", "currentModeId": rest});
                update(&self.session, change);
            }
            "settings" => {
                let state = self.agent.state();
                self.say(&format!("model {}, mode {}", state.model, state.mode));
            }
            "files" => self.describe_files(),
            "frame" => println!("{rest}"),
            "call" => {
                let answer = self.call(rest, json!({"sessionId": self.session}))?;
                self.say(&format!("error {}", answer["error"]["code"]));
            }
            "fail" => return Err(Stop::Failed(rest.to_owned())),
            "crash" => {
                eprintln!("the scripted agent crashes");
                process::exit(3);
            }
            "quit" => return Err(Stop::Quit),
            _ => {}
        }
        Ok(())
    }

    /// In small pieces, as a model writes, so that a secret or a code fence spans frames.
    fn say(&self, text: &str) {
        let characters: Vec<char> = text.chars().chain("\n\n".chars()).collect();
        for piece in characters.chunks(16).map(String::from_iter) {
            update(&self.session, chunk("agent_message_chunk", &piece));
        }
    }

    fn run(&self, command: &str, asks: bool) -> Result<(), Stop> {
        let call = json!({"kind": "execute", "title": command, "rawInput": {"command": command}});
        let call = self.begin(call);
        if asks && !self.is_permitted(&call)? {
            self.end(&call, false);
            self.say("permission refused");
            return Ok(());
        }
        let mut shell = Command::new("sh");
        shell.args(["-c", command]).stdin(Stdio::null());
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(shell.output()));
        let (is_done, said) = match self.wait(|| receiver.try_recv().ok())? {
            Ok(output) => {
                let text = [output.stdout, output.stderr].concat();
                let status = output.status.code().unwrap_or(-1);
                let said = format!("{}exit {status}", String::from_utf8_lossy(&text));
                (status == 0, said)
            }
            Err(cause) => (false, format!("cannot start sh: {cause}")),
        };
        self.end(&call, is_done);
        self.say(&said);
        Ok(())
    }

    fn is_permitted(&self, call: &Value) -> Result<bool, Stop> {
        let options = [
            ("always", "allow_always"),
            ("yes", "allow_once"),
            ("no", "reject_once"),
        ]
        .map(|(id, kind)| json!({"optionId": id, "name": id, "kind": kind}));
        // Like Codex, it does not repeat what it has said of the call.
        let call = json!({"toolCallId": call["toolCallId"]});
        let params = json!({"sessionId": self.session, "toolCall": call, "options": options});
        let answer = self.call("session/request_permission", params)?;
        Ok(answer["result"]["outcome"]["optionId"] == "yes")
    }

    fn edit(&self, rest: &str) {
        let (path, text) = rest.split_once(' ').expect("a path and a text");
        let path = env::current_dir().expect("a current folder").join(path);
        let text = text.replace("\\n", "\n") + "\n";
        let old = fs::read_to_string(&path).ok();
        let call = self.begin(json!({
            "kind": "edit", "title": format!("Edit {}", path.display()),
            "locations": [{"path": path}],
            "content": [{"type": "diff", "path": path, "oldText": old, "newText": text}],
        }));
        self.end(&call, fs::write(&path, text).is_ok());
    }

    fn describe_files(&self) {
        for block in blocks(&self.request["params"]["prompt"]) {
            let field = |name: &str| block[name].as_str().unwrap_or_default();
            if field("type") == "image" {
                self.say(&format!("image {}", field("mimeType")));
            } else if let Some(path) = field("uri").strip_prefix("file://") {
                let text = fs::read(path).unwrap_or_else(|cause| cause.to_string().into());
                let text = String::from_utf8_lossy(&text);
                self.say(&format!("file {} holds {text}", field("name")));
            }
        }
    }

    fn begin(&self, mut call: Value) -> Value {
        call["sessionUpdate"] = json!("tool_call");
        call["toolCallId"] = json!(format!("call{}", fastrand::u64(..)));
        call["status"] = json!("in_progress");
        update(&self.session, call.clone());
        call
    }

    fn end(&self, call: &Value, is_done: bool) {
        let status = if is_done { "completed" } else { "failed" };
        let id = &call["toolCallId"];
        let end = json!({"sessionUpdate": "tool_call_update", "toolCallId": id, "status": status});
        update(&self.session, end);
    }

    fn call(&self, method: &str, params: Value) -> Result<Value, Stop> {
        let answer = self.agent.request(method, params);
        self.wait(|| answer.try_recv().ok())
    }

    fn wait<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> Result<T, Stop> {
        while !self.cancelled.load(Ordering::SeqCst) {
            if let Some(value) = attempt() {
                return Ok(value);
            }
            thread::sleep(Duration::from_millis(20));
        }
        Err(Stop::Cancelled)
    }
}

fn blocks(prompt: &Value) -> impl Iterator<Item = &Value> {
    prompt.as_array().into_iter().flatten()
}

pub fn text_of(prompt: &Value) -> String {
    let texts = blocks(prompt).filter_map(|block| block["text"].as_str());
    texts.collect::<Vec<_>>().join("\n")
}
