//! The proxy, spoken to byte by byte. Every server is the test's own, on loopback.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use zapbox_test_support::{Answer, Cmd, Fixture, Scratch, Web};

struct World {
    scratch: Scratch,
    client: String,
    allowed: Web,
    other: Web,
}

impl World {
    fn new() -> Self {
        let scratch = Scratch::new();
        Self {
            client: scratch.fixture(Fixture::Client),
            scratch,
            allowed: Web::start(Ipv4Addr::LOCALHOST),
            other: Web::start(Ipv4Addr::LOCALHOST),
        }
    }

    /// `ALLOWED` and `OTHER` stand for the servers' addresses.
    fn fill(&self, text: &str) -> String {
        text.replace("ALLOWED", &format!("127.0.0.1:{}", self.allowed.port))
            .replace("OTHER", &format!("127.0.0.1:{}", self.other.port))
    }

    fn sh(&self, script: &str) -> Cmd<'_> {
        let session = self.scratch.sh(&self.fill(script));
        session.options(["--allow-host", &self.fill("ALLOWED")])
    }

    fn talk(&self, text: &str) -> Cmd<'_> {
        self.sh("exec $BIN/client talk").stdin(self.fill(text))
    }
}

#[test]
fn a_request_reaches_the_host_in_its_url_without_the_proxys_headers() {
    let world = World::new();
    let request = "GET http://ALLOWED/a HTTP/1.1\r\nHost: elsewhere.example\r\n\
        Proxy-Connection: keep-alive\r\nAccept: */*\r\n\r\n";
    assert_eq!(
        world.talk(request).run().stdout,
        "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nhello\n"
    );
    let sent = "GET /a HTTP/1.1\r\nHost: ALLOWED\r\nAccept: */*\r\nConnection: close\r\n\r\n";
    assert_eq!(world.allowed.heads(), [world.fill(sent)]);
}

#[test]
fn a_url_with_bytes_that_clients_leave_unescaped_is_passed_on() {
    let world = World::new();
    let request = "GET http://ALLOWED/<a>?q=up{job=\"x\"}>1 HTTP/1.1\r\n\r\n";
    world.talk(request).run().succeeds();
    let heads = world.allowed.heads();
    assert!(
        heads[0].starts_with("GET /%3Ca%3E?q=up{job=%22x%22}%3E1 "),
        "{heads:?}"
    );
}

#[test]
fn a_body_arrives_and_a_request_behind_it_goes_nowhere() {
    let world = World::new();
    let large = "x".repeat(3_000_000);
    for (framing, body, arrives) in [
        ("Content-Length: 3000000", &*large, &*large),
        (
            "Transfer-Encoding: chunked",
            "02;x\r\nhi\r\n0\r\nA: b\r\n\r\n",
            "2\r\nhi\r\n0\r\n\r\n",
        ),
    ] {
        let requests = format!(
            "PUT http://ALLOWED/rest HTTP/1.1\r\n{framing}\r\n\r\n{body}\
             GET http://OTHER/ HTTP/1.1\r\n\r\n"
        );
        let response = world.talk(&requests).run().stdout;
        assert!(response.split_once("\r\n\r\n").unwrap().1 == arrives);
    }
    assert!(world.other.heads().is_empty());
}

#[test]
fn a_tunnel_carries_both_ways_and_answers_after_a_half_close() {
    let world = World::new();
    let mut rng = fastrand::Rng::with_seed(6);
    let payload: String = (0..2_000_000).map(|_| rng.lowercase()).collect();
    let sent = format!("CONNECT ALLOWED HTTP/1.1\r\n\r\nPUT /rest HTTP/1.1\r\n\r\n{payload}");
    let answer = world.talk(&sent).run().stdout;
    assert!(answer.starts_with("HTTP/1.1 200 ") && answer.ends_with(&payload));
}

#[test]
fn an_upgraded_connection_carries_both_ways() {
    let request = "GET http://ALLOWED/upgrade HTTP/1.1\r\n\
        Connection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n\r\nping";
    assert_eq!(
        World::new().talk(request).run().stdout,
        "HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nping"
    );
}

#[test]
fn socks_is_judged_like_the_rest() {
    let world = World::new();
    for (server, reply, requests) in [(&world.allowed, "\0", 1), (&world.other, "\x02", 0)] {
        let request = [
            &[5, 1, 0, 5, 1, 0, 1, 127, 0, 0, 1][..],
            &server.port.to_be_bytes(),
            b"GET / HTTP/1.1\r\n\r\n",
        ];
        let outcome = world.talk("").stdin(request.concat()).run();
        assert!(outcome.stdout.starts_with(&format!("\x05\0\x05{reply}")));
        assert_eq!(server.heads().len(), requests);
    }
}

#[test]
fn a_refusal_gives_its_reason_in_the_status_the_body_and_on_stderr() {
    let world = World::new();
    let connect = world.talk("CONNECT OTHER HTTP/1.1\r\n\r\n");
    let outcome = connect.clone().answering(Answer::Deny);
    let lines: Vec<_> = outcome.asks(&["floor:network"]).stdout.lines().collect();
    let words = lines[lines.len() - 1];
    assert!(words.contains(&format!("localhost:{}", world.other.port)));
    assert_eq!(lines[0], format!("HTTP/1.1 403 {words}"));
    assert_eq!(outcome.stderr.matches(words).count(), 1);

    let approved = connect.answering(Answer::Approve);
    assert!(approved.stdout.starts_with("HTTP/1.1 200 "));
}

#[test]
fn a_bad_request_is_told_what_is_wrong() {
    let world = World::new();
    let long = format!("GET http://ALLOWED/ HTTP/1.1\r\nA: {}", "a".repeat(70_000));
    for (request, why) in [("GET / HTTP/1.1\r\n\r\n", "whole"), (&*long, "64 KiB")] {
        let answer = world.talk(request).run().stdout;
        assert!(answer.starts_with("HTTP/1.1 400 ") && answer.contains(why));
    }
    assert!(world.allowed.heads().is_empty());
}

#[test]
fn a_program_outside_the_session_is_not_served() {
    let world = World::new();
    let mut session = world.sh("echo ${http_proxy#http://}; sleep 600").spawn();
    let mut outsider = TcpStream::connect(session.first_line().trim()).unwrap();
    let request = world.fill("GET http://ALLOWED/ HTTP/1.1\r\n\r\n");
    outsider.write_all(request.as_bytes()).unwrap();
    let mut answer = Vec::new();
    let _ = outsider.read_to_end(&mut answer);
    assert!(answer.is_empty() && world.allowed.heads().is_empty());
    assert!(world.talk(&request).run().stdout.ends_with("hello\n"));
}

#[test]
fn a_thousand_connections_pass_while_a_probe_waits() {
    let world = World::new();
    let (client, allowed, other) = (&world.client, world.allowed.port, world.other.port);
    let script = format!(
        "{client} fetch {other} 1 20 1 >/dev/null &
         until [ -e go ]; do sleep 0.02; done
         {client} fetch {allowed} 1 1000 1 >/dev/null && echo passed; wait $!"
    );
    let mut session = world.sh(&script).patient().spawn();
    let probe = session.probe();
    world.scratch.write("go", "");
    session.wait_for_text("passed");
    assert_eq!(world.allowed.heads().len(), 1000);
    assert!(world.other.heads().is_empty());
    world.scratch.approve(&probe);
    session.finish().succeeds();
    assert_eq!(world.other.heads().len(), 20);
}

#[test]
fn connections_past_the_limit_are_turned_away() {
    let world = World::new();
    let script = format!("$BIN/client fetch {} 1 2049 1", world.allowed.port);
    world.sh(&script).run().fails().says("no tunnel 2048");
}
