//! What the Telegram tests take for granted: that the fake Bot API does refuse things.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use zapbox_test_support::telegram::{ChatKind, Telegram};

/// Sends a request, and leaves its reply unread.
fn begin(telegram: &Telegram, method: &str, parameters: &Value) -> TcpStream {
    let mut stream = TcpStream::connect(telegram.url().replace("http://", "")).unwrap();
    let (token, body) = (telegram.token(), parameters.to_string());
    let head = format!(
        "Content-Type: application/json\r\nContent-Length: {}",
        body.len()
    );
    write!(
        stream,
        "POST /bot{token}/{method} HTTP/1.1\r\n{head}\r\n\r\n{body}"
    )
    .unwrap();
    stream
}

fn status(stream: TcpStream) -> u16 {
    let line = BufReader::new(stream).lines().next().unwrap().unwrap();
    line.split(' ').nth(1).unwrap().parse().unwrap()
}

#[test]
fn the_older_of_two_polls_gets_a_conflict() {
    let telegram = Telegram::start(ChatKind::Private);
    let poll = || begin(&telegram, "getUpdates", &json!({"timeout": 50}));
    let older = poll();
    telegram.wait_for_poll();
    let newer = poll();
    assert_eq!(status(older), 409);
    telegram.owner().send("hello");
    assert_eq!(status(newer), 200);
    assert_eq!(telegram.count_status(409), 1);
}

#[test]
fn a_malformed_request_is_refused_and_recorded() {
    let telegram = Telegram::start(ChatKind::Private);
    let keyboard =
        |length| json!({"inline_keyboard": [[{"text": "a", "callback_data": "d".repeat(length)}]]});
    for (name, good, bad) in [
        ("text", json!("é".repeat(4096)), json!("é".repeat(4097))),
        ("text", json!("a &lt; b"), json!("a < b")),
        ("text", json!("<b>a</b>"), json!("<b> </b>")),
        ("reply_markup", keyboard(64), keyboard(65)),
        (
            "link_preview_options",
            json!({"is_disabled": true}),
            json!({"disabled": true}),
        ),
    ] {
        for (value, expected, violations) in [(good, 200, 0), (bad, 400, 1)] {
            let mut request =
                json!({"chat_id": telegram.chat(), "text": "a", "parse_mode": "HTML"});
            request[name] = value;
            assert_eq!(status(begin(&telegram, "sendMessage", &request)), expected);
            assert_eq!(telegram.take_violations().len(), violations, "{request}");
        }
    }
}

#[test]
fn a_group_takes_twenty_messages_a_minute() {
    let telegram = Telegram::start(ChatKind::Group);
    let request = json!({"chat_id": telegram.chat(), "text": "a"});
    for expected in [200; 20].into_iter().chain([429]) {
        assert_eq!(status(begin(&telegram, "sendMessage", &request)), expected);
    }
}

#[test]
fn offline_it_refuses_connections_and_keeps_its_address() {
    let telegram = Telegram::start(ChatKind::Private);
    let address = telegram.url().replace("http://", "");
    telegram.go_offline();
    assert!(TcpStream::connect(&address).is_err());
    telegram.go_online();
    assert!(telegram.url().ends_with(&address));
    assert_eq!(status(begin(&telegram, "getMe", &json!({}))), 200);
}
