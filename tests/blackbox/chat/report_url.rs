//! What `chat.report_url` is told about a chat session.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::{Value, json};
use zapbox_chat::tables::PostKind::Answer;
use zapbox_chat::tables::{OrderKind, conversations, orders};
use zapbox_test_support::telegram::ChatKind;
use zapbox_test_support::{AGENT, Chat, Scratch, hand_over, wait_until};

use crate::chat::post_rig::Rig;
use crate::chat::start::{QUIET, live_session};
use crate::chat::turns::begin_stuck_turn;

/// A server that waits for nobody, and the line of `[chat]` that names it.
fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    (
        listener,
        format!("report_url = 'http://{address}/hook?key=1'"),
    )
}

/// Waits for a request, answers with a redirect to itself, and returns its first line and body.
fn next_report(listener: &TcpListener) -> (String, Value) {
    let mut accepted = None;
    wait_until("a report comes", || {
        accepted = listener.accept().ok();
        accepted.is_some()
    });
    let (mut stream, _) = accepted.unwrap();
    let mut reader = BufReader::new(&stream);
    let lines = reader.by_ref().lines().map(Result::unwrap);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let body = serde_json::Deserializer::from_reader(reader)
        .into_iter()
        .next();
    let answer = "HTTP/1.1 307 \r\nLocation: /elsewhere\r\nConnection: close\r\n\r\n";
    stream.write_all(answer.as_bytes()).unwrap();
    (head[0].clone(), body.unwrap().unwrap())
}

#[test]
fn a_report_has_only_its_four_fields_and_is_never_redirected() {
    let rig = Rig::new(ChatKind::Private);
    let (listener, setting) = listen();
    rig.scratch.configure(format!("[chat]\n{setting}"));
    let expect = |status: &str| {
        let counts = json!({"probes": 0, "approved": 0, "denied": 0});
        let body = json!({"session": "a", "agent": "codex", "status": status, "counts": counts});
        let line = "POST /hook?key=1 HTTP/1.1".to_owned();
        assert_eq!(next_report(&listener), (line, body));
    };
    let (store, project) = (&rig.store, rig.scratch.project());
    let _hosting = orders::begin_hosting(store, "a").unwrap();
    let id = conversations::next_session(store, "a").unwrap();
    orders::add(store, "a", OrderKind::Prompt, "a prompt", &[]).unwrap();

    let _bell = store
        .begin_session(
            &id,
            "codex",
            &project,
            false,
            zapbox_store::Event::unconfined_start("codex", &project),
        )
        .unwrap();
    hand_over(rig.scratch.state());
    let mut serve = rig.serve();

    // The first report has no answer yet, and the chat does not wait for one.
    rig.post(Answer, "meanwhile");
    rig.telegram.wait_for_text("meanwhile");
    expect("working");
    orders::finish(store, "a", &orders::list(store, "a").unwrap()[0]).unwrap();
    expect("idle");
    store.end_session(&id, 0, None).unwrap();
    expect("ended");
    serve.wait_for_text("it answers 307");
    assert!(!serve.stderr().contains("key=1"));
}

#[test]
fn reports_are_not_sent_in_the_clear_and_serve_carries_on() {
    let rig = Rig::new(ChatKind::Private);
    // No session begins here, so there is nothing to send even if the address were accepted.
    (rig.scratch).configure("[chat]\nreport_url = 'http://reports.invalid/'");
    let mut serve = rig.serve();
    serve.wait_for_text("chat.report_url is not used: plain http");
    rig.post(Answer, "still here");
    assert_eq!(rig.texts(), ["still here"]);
}

#[test]
fn a_killed_host_is_reported_as_crashed_with_its_waiting_probe_as_denied() {
    let (scratch, (listener, setting)) = (Scratch::new(), listen());
    let chat = Chat::configured(&scratch, ChatKind::Private, &setting);
    begin_stuck_turn(&scratch, chat.start(QUIET));
    let id = live_session(&scratch);
    assert_eq!(next_report(&listener).1["status"], "working");
    chat.kill_hosts();
    let counts = json!({"probes": 1, "approved": 0, "denied": 1});
    assert_eq!(
        next_report(&listener).1,
        json!({"session": id, "agent": AGENT, "status": "crashed", "counts": counts})
    );
}
