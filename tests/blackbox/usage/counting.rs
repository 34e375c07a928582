//! A script that runs as `claude` calls a stand-in for its model, on loopback.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use serde_json::{Value, json};
use zapbox_test_support::telegram::ChatKind;
use zapbox_test_support::{Cmd, Fixture, Scratch, wait_until};

use crate::agents::auth::{install, zapbox};
use crate::chat::telegram::linked;
use crate::ledger::store::database;

/// 1,000 tokens in all.
const EVENTS: &str = r#"event: message_start
data: {"message":{"model":"m","usage":{"input_tokens":100,"cache_read_input_tokens":800,"output_tokens":1}}}

event: content_block_delta
data: {"delta":{"text":"{\"usage\":{\"output_tokens\":5000}}"}}

event: message_delta
data: {"usage":{"output_tokens":100}}

"#;
const COMPLETED: &str = r#"{"response":{"usage":{"input_tokens":30,"output_tokens":3}}}"#;

/// `call METHOD PATH [HEADERS]`.
const CALL: &str = r#"call() {
    printf "$1 $2 HTTP/1.1\r\nHost: 127.0.0.1:$PORT\r\nx-api-key: $ANTHROPIC_API_KEY\r\n${3:-Connection: close}\r\n\r\n" | $BIN/request $PORT
}"#;
const UPGRADE: &str = r"call GET /v1/responses 'Connection: Upgrade\r\nUpgrade: websocket'";

struct World {
    scratch: Scratch,
    port: u16,
    calls: Arc<AtomicUsize>,
}

impl World {
    fn new() -> World {
        World::within(Scratch::new())
    }

    fn within(scratch: Scratch) -> World {
        scratch.fixture(Fixture::Request);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, calls) = (listener.local_addr().unwrap().port(), Arc::default());
        let shared = Arc::clone(&calls);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let calls = Arc::clone(&shared);
                thread::spawn(move || answer(&stream, &calls));
            }
        });
        World {
            scratch,
            port,
            calls,
        }
    }

    fn run(&self, program: &str, options: &str, script: &str) -> Cmd<'_> {
        install(&self.scratch, program, &format!("{CALL}\n{script}"));
        (zapbox(&self.scratch, format!("run {options}").trim()).arg(program))
            .env(
                "ANTHROPIC_BASE_URL",
                format!("http://127.0.0.1:{}", self.port),
            )
            .env("ANTHROPIC_API_KEY", "dummy-value-of-a-key")
            .env("PORT", self.port.to_string())
    }

    /// The input and the output of each session.
    fn used(&self) -> Value {
        let counts = |it: &Value| json!([it["input_tokens"], it["output_tokens"]]);
        self.scratch.json(&["usage"]).iter().map(counts).collect()
    }
}

fn answer(mut stream: &TcpStream, calls: &AtomicUsize) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head)? > "\r\n".len() {}
    calls.fetch_add(usize::from(!head.is_empty()), SeqCst);
    if head.contains("websocket") {
        write!(
            stream,
            "HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
        )?;
        let frame = [&[0x81, COMPLETED.len() as u8], COMPLETED.as_bytes()].concat();
        stream.write_all(&frame.repeat(2))?;
        return match head.contains("Stay: open") {
            true => io::copy(&mut reader, &mut io::sink()).map(drop),
            false => Ok(()),
        };
    }
    let (encoding, body) = match head.split([' ', '?']).nth(1).unwrap_or_default() {
        "/v1/messages/count_tokens" => ("identity", br#"{"input_tokens":5000}"#.to_vec()),
        _ if head.contains("deflate") => ("deflate", deflated(EVENTS.as_bytes())),
        _ => ("identity", EVENTS.into()),
    };
    let length = body.len();
    write!(
        stream,
        "HTTP/1.1 200 OK\r\nContent-Encoding: {encoding}\r\nContent-Length: {length}\r\n\r\n"
    )?;
    stream.write_all(&body)
}

fn deflated(text: &[u8]) -> Vec<u8> {
    miniz_oxide::deflate::compress_to_vec_zlib(text, 6)
}

#[test]
fn each_reply_counts_once_and_reaches_the_agent_as_it_was() {
    let world = World::new();
    world
        .scratch
        .configure("[prices]\nm = { input = 1000, cache_read = 100, output = 2000 }\n");
    let script =
        "call POST /v1/messages/count_tokens; (ANTHROPIC_API_KEY=; call GET /v1/responses/earlier)
        call POST /v1/messages?beta=true >plain
        call POST /v1/messages 'Connection: close\\r\\nAccept-Encoding: deflate' >/dev/null";
    for options in ["", "--login inside"] {
        world.run("claude", options, script).run().succeeds();
        assert!(world.scratch.read("plain").ends_with(EVENTS));
    }
    assert_eq!(world.used(), json!([[1800, 200], [1800, 200]]));
    let used = &world.scratch.json(&["usage"])[0];
    assert_eq!(
        (&used["agent"], &used["cost"]),
        (&json!("claude"), &json!(0.76))
    );
}

#[test]
fn the_limit_refuses_the_next_call_and_ends_the_session() {
    let world = World::new();
    let script = "trap '' TERM; for n in 1 2 3 4; do call POST /v1/messages >reply$n; done";
    let ended = format!("{script}; sleep 30; touch went-on");
    let limited = world.run("claude", "--quiet --max-tokens 2k", &ended).run();
    limited.exits(124).says("reached --max-tokens 2000");
    assert_eq!(world.calls.load(SeqCst), 3);
    assert!(world.scratch.read("reply3").ends_with(EVENTS));
    assert!(world.scratch.read("reply4").contains("--max-tokens"));
    assert!(!world.scratch.exists("went-on"));

    let within = world.run("claude", "--max-tokens 0.004M", script).run();
    within.succeeds().never_says("--max-tokens");
    assert_eq!(world.used(), json!([[2700, 300], [3600, 400]]));
}

#[test]
fn a_websockets_responses_count_and_the_limit_closes_it() {
    let world = World::new();
    let script = format!("{UPGRADE} >/dev/null");
    world.run("claude", "", &script).run().succeeds();
    let script = format!(r"trap '' TERM; {UPGRADE}'\r\nStay: open' >/dev/null; touch closed");
    world
        .run("claude", "--max-tokens 65", &script)
        .run()
        .exits(124);
    assert!(world.scratch.exists("closed"));
    assert_eq!(world.used(), json!([[60, 6], [60, 6]]));
}

#[test]
fn the_limit_needs_no_database_and_the_count_waits_for_one() {
    let world = World::new();
    let script = "echo; until [ -e locked ]; do sleep 0.05; done; rm locked
        call POST /v1/messages; echo called; sleep 600";
    let locked = |options| {
        let mut session = world.run("claude", options, script).spawn();
        session.first_line();
        let lock = database(&world.scratch);
        lock.execute_batch("BEGIN EXCLUSIVE").unwrap();
        world.scratch.write("locked", "");
        (session, lock)
    };
    let (mut session, lock) = locked("");
    session.wait_for_text("called");
    drop(lock);
    wait_until("the count", || world.used() == json!([[900, 100]]));
    world.scratch.zapbox(["stop"]).run().succeeds();

    let (session, _lock) = locked("--max-tokens 999");
    session.finish().exits(124);
}

#[test]
fn the_phone_hears_of_the_limit() {
    let (scratch, telegram) = linked(ChatKind::Private);
    let world = World::within(scratch);
    let script = "call POST /v1/messages; sleep 600";
    world
        .run("claude", "--max-tokens 1", script)
        .run()
        .exits(124);
    telegram.wait_for_text("reached --max-tokens 1");
}

#[test]
fn an_agent_with_no_profile_is_counted_where_its_key_is_lent() {
    let world = World::new();
    let script = r#"call POST /v1/messages "Connection: close\r\nx-api-key: $ANTHROPIC_API_KEY""#;
    let lend = format!("--lend ANTHROPIC_API_KEY=127.0.0.1:{}", world.port);
    let lent = world.run("own", &format!("--max-tokens 5 {lend}"), script);
    lent.run().exits(124).never_says("knows no model");
    let allow = format!("--max-tokens 5 --allow-host 127.0.0.1:{}", world.port);
    let unread = world.run("own", &allow, script).run();
    unread.succeeds().says("knows no model's host");
    assert_eq!(world.used(), json!([[900, 100]]));
}

#[test]
fn a_limit_that_cannot_be_read_or_kept_is_refused() {
    let world = World::new();
    for (options, advice) in [
        ("--max-tokens 0", "such as 80000"),
        ("--max-tokens many", "such as 80000"),
        ("--max-tokens 5x", "such as 80000"),
        ("--max-tokens 1e99", "such as 80000"),
        ("--max-tokens 5k --net open", "needs the session's proxy"),
        ("--max-tokens 5k --no-sandbox", "needs the session's proxy"),
    ] {
        let refused = world.run("claude", options, "touch ran").run();
        refused.exits(125).says(advice);
    }
    assert!(!world.scratch.exists("ran"));
}
