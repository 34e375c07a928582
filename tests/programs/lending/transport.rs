//! What a connection that the proxy reads must still do, and whom it trusts.

use std::sync::{Mutex, mpsc};

use super::*;

const REGISTRY: &str = "[network]\nregistries = ['packages.example']\n";

#[test]
fn a_stream_arrives_piece_by_piece() {
    let (release, released) = mpsc::channel();
    let released = std::sync::Arc::new(Mutex::new(released));
    let world = World::answering(move |_| {
        let released = released.clone();
        let second = std::iter::once_with(move || released.lock().unwrap().recv().unwrap());
        Reply::in_pieces(200, [b"data: first\n\n".to_vec()].into_iter().chain(second))
    });
    for version in ["--http1.1", "--http2"] {
        let script =
            format!(r#"curl -sSN {version} -d 1 -H "x-api-key: $ANTHROPIC_API_KEY" {MESSAGES}"#);
        let mut session = world.claude(&script).spawn();
        session.wait_for_text("first");
        release.send(b"data: second\n\n".to_vec()).unwrap();
        session.finish().prints("data: first\n\ndata: second\n\n");
    }
}

#[test]
fn a_websocket_gets_the_key_and_passes_both_ways() {
    let world = World::answering(|request| {
        let reply = Reply::in_pieces(101, [format!("{}\n", request.header("x-api-key")).into()]);
        reply
            .header("connection", "upgrade")
            .header("upgrade", "websocket")
    });
    world.scratch.write("socket_client.py", r#"import http.client, os
to = http.client.HTTPSConnection(os.environ["HTTPS_PROXY"].removeprefix("http://"))
to.set_tunnel("api.anthropic.com")
key = os.environ["ANTHROPIC_API_KEY"]
to.request("GET", "/v1/responses", headers={"Connection": "Upgrade", "Upgrade": "websocket", "x-api-key": key})
lines = to.sock.makefile()
while lines.readline().strip(): pass
assert lines.readline().strip() == key
for word in ["one", "two"]:
    to.sock.sendall(f"{word}\n".encode())
    print(lines.readline(), end="")"#);
    unasked(world.claude("python3 socket_client.py")).prints("one\ntwo\n");
    assert_eq!(world.only_request().header("x-api-key"), KEY);
}

#[test]
fn the_real_server_is_verified_whatever_the_client_accepts() {
    let world = World::new();
    let script = format!(r#"curl -sSk -d 1 -H "x-api-key: $ANTHROPIC_API_KEY" {MESSAGES}"#);
    let untrusted = unasked(world.claude(&script).env_remove("SSL_CERT_FILE"));
    untrusted
        .shows("invalid peer certificate")
        .shows("NODE_EXTRA_CA_CERTS");
    assert_eq!(world.server.take().len(), 0);
    let companys = world.claude(&script).env_remove("SSL_CERT_FILE");
    unasked(companys.env("NODE_EXTRA_CA_CERTS", &world.authority)).prints("hello\n");
}

#[test]
fn a_registry_is_read_only() {
    let world = World::new();
    world.scratch.configure(REGISTRY);
    world.scratch.write("large", vec![b'x'; 5 << 20]);
    let curl = |args: &str| world.sh(&format!("curl -sS https://packages.example{args}"));
    let audit = "/npm/-/npm/v1/security/advisories/bulk";
    for args in [
        "/a%2fb",
        "/-/v1/search?text=a",
        "/a -I",
        &format!("{audit} -d {{}}"),
    ] {
        unasked(curl(args));
        world.only_request();
    }
    let question = world.asks_to_upload(|| curl("/pkg -X PUT -d 123"));
    assert!(
        question.contains("PUT packages.example/pkg") && question.contains("3 bytes"),
        "{question}"
    );
    for args in [
        "/pkg -X DELETE",
        "/pkg -X GET -d 1",
        "/pkg -H 'X-HTTP-Method-Override: PUT'",
        "/pkg -T - <.git/HEAD",
        &format!("/{}", "a".repeat(3000)),
        &format!("/pkg -H 'X-A: {}' --http1.1", "a".repeat(20_000)),
        &format!("{audit} --data-binary @large"),
        &format!("/upload?{audit} -d 1"),
        &format!("'/upload;{audit}' -d 1"),
    ] {
        world.asks_to_upload(|| curl(args));
    }
    unasked(curl("/pkg -d 1").options(["--allow-host", "packages.example"])).prints("hello\n");
}

#[test]
fn a_client_that_trusts_only_its_own_authority_needs_a_yes_for_a_tunnel() {
    let world = World::new();
    world.scratch.configure(REGISTRY);
    world.scratch.write("own.crt", &world.server.authority);
    let script = r#"pinned() { curl -sS --cacert own.crt -d 1 https://packages.example; }
        pinned; until [ -e go ]; do sleep 0.05; done; rm go; pinned
        python3 -c 'import urllib.request as r; r.urlopen("https://packages.example", b"2")'"#;
    for (answer, sent) in [(Answer::Deny, 0), (Answer::Approve, 1)] {
        let mut session = world.sh(script).patient().spawn();
        let probe = session.probe();
        let question = format!("{probe:?}");
        assert!(
            probe.rule == UPLOAD
                && question.contains("permits uploads")
                && question.contains("/curl"),
            "{question}"
        );
        world
            .scratch
            .zapbox(["approve", &probe.id, "--for", "always"])
            .run()
            .fails();
        let verb = if answer == Answer::Approve {
            "approve"
        } else {
            "deny"
        };
        world.scratch.zapbox([verb, &probe.id]).run().succeeds();
        world.scratch.write("go", "");
        let rest = session.finish_answering(|_| Answer::Deny);
        assert!(format!("{:?}", rest.probes()).contains("POST packages.example/"));
        assert_eq!(world.server.take().len(), sent);
    }
}

#[test]
fn a_publish_is_one_question_together_with_its_upload() {
    let world = World::new();
    world.scratch.configure(REGISTRY);
    let twine =
        "#!/bin/sh\n$BEFORE\necho url=https://$HOST >to\nexec curl -sS -d 1 -K to -A \"$2\"\n";
    world.scratch.script("twine", twine);
    let publish = |host: &str, args: &str| {
        world
            .sh(&format!("./twine upload {args}"))
            .env("HOST", host)
    };
    for (host, args) in [
        ("packages.example", ""),
        ("other.example", "--repository-url=https://other.example"),
    ] {
        publish(host, args)
            .answering(Answer::Approve)
            .asks(&["floor:publish"])
            .prints("hello\n");
        world.only_request();
    }
    publish("other.example", "")
        .answering(Answer::Approve)
        .asks(&["floor:publish", "floor:network"]);
    let with_script =
        publish("packages.example", "").env("BEFORE", "curl -d 2 https://packages.example");
    with_script
        .answering(Answer::Approve)
        .asks(&["floor:publish", UPLOAD]);
}
