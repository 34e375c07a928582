//! A scripted model on loopback. It makes one tool call per step and keeps what it is told.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use serde_json::Value;

use super::{generate, mcp, messages, responses};

/// The prompt that starts the script. Any other request, such as one for a title, gets "ok".
pub const PROMPT: &str = "follow the script";

/// What the model says after the last step.
pub const FINISHED: &str = "the script is finished";

#[derive(Clone)]
pub enum Step {
    /// Run a command with the agent's shell tool.
    Shell(String),
    /// Create a file with the agent's own editing tool.
    Write(PathBuf, &'static str),
    /// Call the one tool of the MCP server `db`.
    Mcp,
}

pub fn shell(command: impl Into<String>) -> Step {
    Step::Shell(command.into())
}

/// Where a conversation stands.
#[derive(Default)]
pub struct Script {
    head: String,
    steps: Vec<Step>,
    /// For each step begun, all that the agent has reported about it.
    told: Vec<String>,
    /// How many tool calls have been made; the last one's id ends with this number.
    calls: usize,
    /// The last request that followed the script.
    request: Value,
    /// How often the MCP server's tool has run.
    mcp_calls: usize,
}

impl Script {
    /// An id for a new tool call.
    pub fn new_call(&mut self) -> String {
        self.calls += 1;
        self.last_call()
    }

    pub fn last_call(&self) -> String {
        format!("call_{}", self.calls)
    }

    pub fn has_begun(&self) -> bool {
        !self.told.is_empty()
    }

    /// Keeps what the agent reported about the current step.
    pub fn hear(&mut self, report: &str) {
        *self.told.last_mut().expect("a report follows a step") += report;
    }

    /// Begins the next step, in answer to `request`.
    pub fn advance(&mut self, request: &Value) -> Option<Step> {
        self.request = request.clone();
        let step = self.steps.get(self.told.len())?.clone();
        self.told.push(String::new());
        Some(step)
    }
}

#[derive(Clone)]
pub struct Model {
    address: SocketAddr,
    script: Arc<Mutex<Script>>,
}

impl Model {
    /// Listens in the calling thread's network, until the tests end.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("listen on loopback");
        let address = listener.local_addr().expect("find the model's port");
        let script = Arc::<Mutex<Script>>::default();
        let shared = Arc::clone(&script);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let script = Arc::clone(&shared);
                // Agents hang up freely, so an error here means nothing.
                thread::spawn(move || serve(&stream, &script));
            }
        });
        Self { address, script }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Sets the steps for the next prompt, and forgets the earlier ones.
    pub fn will(&self, steps: &[Step]) {
        let mut script = self.script();
        script.steps = steps.to_vec();
        script.told.clear();
    }

    /// All that the agent reported about the step with this index.
    #[track_caller]
    pub fn told(&self, step: usize) -> String {
        let told = self.script().told.clone();
        assert!(step < told.len(), "no step {step} in {told:#?}");
        told[step].clone()
    }

    #[track_caller]
    pub fn was_told(&self, step: usize, text: &str) {
        let told = self.told(step);
        assert!(told.contains(text), "no {text:?} in step {step}: {told}");
    }

    /// The body of the last request that followed the script.
    pub fn request(&self) -> Value {
        self.script().request.clone()
    }

    /// The headers of the last request to a model, in lower case.
    pub fn head(&self) -> String {
        self.script().head.clone()
    }

    pub fn mcp_calls(&self) -> usize {
        self.script().mcp_calls
    }

    pub(super) fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().expect("lock the script")
    }
}

/// The text of a message or a tool's result: a string, or a list of blocks.
pub fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => blocks
            .iter()
            .map(|block| text_of(&block["text"]) + "\n")
            .collect(),
        _ => String::new(),
    }
}

/// The elements of a JSON array; none for any other value.
pub fn elements(list: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Answers one HTTP request with server-sent events.
fn serve(stream: &TcpStream, script: &Mutex<Script>) -> io::Result<()> {
    let (head, request) = read_request(stream)?;
    let path = head.split([' ', '?']).nth(1).unwrap_or_default();
    let mut script = script.lock().expect("lock the script");
    if request["model"].is_string() {
        script.head = head.clone();
    }
    // Amp asks its service who the user is, and keeps its conversations there.
    if path == "/api/internal" {
        let body = r#"{"ok":true,"result":{"id":"u","email":"a@example.com","features":[]}}"#;
        return reply(stream, "200 OK", "application/json", body);
    }
    // aider wants a commit's message in one piece.
    if path == "/v1/messages" && request["stream"] != true {
        let body = r#"{"id":"m","type":"message","role":"assistant","model":"m","stop_reason":"end_turn",
            "content":[{"type":"text","text":"ok"}],"usage":{"input_tokens":1,"output_tokens":1}}"#;
        return reply(stream, "200 OK", "application/json", body);
    }
    let (status, events) = match path {
        // This has Codex give up on WebSocket.
        "/v1/responses" if request.is_null() => ("426 Upgrade Required", Vec::new()),
        "/v1/responses" => ("200 OK", responses::answer(&request, &mut script)),
        "/v1/messages" | "/api/provider/anthropic/v1/messages" => {
            ("200 OK", messages::answer(&request, &mut script))
        }
        "/mcp" if request.is_null() => ("405 Method Not Allowed", Vec::new()),
        "/mcp" if request["id"].is_null() => ("202 Accepted", Vec::new()),
        "/mcp" => ("200 OK", vec![mcp::answer(&request, &mut script.mcp_calls)]),
        _ if path.ends_with(":streamgeneratecontent") => {
            ("200 OK", generate::answer(&request, &mut script))
        }
        _ => ("404 Not Found", Vec::new()),
    };
    reply(stream, status, "text/event-stream", &stream_of(&events))
}

pub fn stream_of(events: &[Value]) -> String {
    let event = |data: &Value| match data["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {data}\n\n"),
        None => format!("data: {data}\n\n"),
    };
    events.iter().map(event).collect()
}

fn reply(mut stream: &TcpStream, status: &str, kind: &str, body: &str) -> io::Result<()> {
    let length = body.len();
    let head = format!("Content-Type: {kind}\r\nContent-Length: {length}\r\nConnection: close");
    stream.write_all(format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n{body}").as_bytes())
}

fn read_request(stream: &TcpStream) -> io::Result<(String, Value)> {
    let mut reader = BufReader::new(stream);
    let mut head = String::new();
    while reader.read_line(&mut head)? > "\r\n".len() {}
    let head = head.to_ascii_lowercase();
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok((head, serde_json::from_slice(&body).unwrap_or_default()))
}
