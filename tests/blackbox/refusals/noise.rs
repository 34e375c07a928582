//! What is refused quietly, and what the owner has refused for good.

use std::net::TcpListener;

use zapbox_test_support::{Answer, Fixture, Outcome, Scratch};

use super::unix_server;
use crate::common::COMMIT;

/// Denies the first probe for this long. Any further one would be approved.
fn denying(scratch: &Scratch, script: &str, span: &str) -> Outcome {
    let mut session = scratch.sh(script).patient().spawn();
    let id = session.probe().id;
    scratch
        .zapbox(["deny", &id, "--for", span, "--reason", "not now"])
        .run()
        .succeeds();
    session.finish_answering(|_| Answer::Approve)
}

#[test]
fn a_no_for_the_session_answers_its_kind() {
    let scratch = Scratch::new();
    let outcome = denying(&scratch, &format!("{COMMIT}; {COMMIT} -m other"), "session");
    assert_eq!(outcome.asks(&[]).stderr.matches("not now").count(), 2);
    assert_eq!(scratch.commits(), 0);

    let mut session = scratch.sh(COMMIT).patient().spawn();
    let probe = session.probe();
    scratch
        .zapbox(["deny", &probe.id, "--for", "always"])
        .run()
        .exits(1)
        .says("zapbox rule");
    scratch.approve(&probe);
    session.finish().succeeds();
}

#[test]
fn a_no_for_always_holds_in_later_sessions_until_it_is_allowed() {
    let (scratch, server) = (Scratch::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = server.local_addr().unwrap().port();
    scratch.write("../docs/a", "text");
    let _server = unix_server(&scratch, &scratch.outside().join("db"));
    let dial = format!(
        "{} tcp connect:{port} | grep 'ok ok'",
        scratch.fixture(Fixture::Tcp)
    );
    let send = format!(
        "{} send stream $OUTSIDE/db",
        scratch.fixture(Fixture::Socket)
    );
    for step in [&dial, &send, "cat ../docs/a"] {
        denying(&scratch, step, "always").fails();
        scratch
            .sh(step)
            .answering(Answer::Approve)
            .fails()
            .asks(&[]);
    }
    let host = format!("localhost:{port}");
    scratch
        .sh(&dial)
        .options(["--allow-host", "localhost"])
        .run()
        .fails();
    scratch
        .sh(&dial)
        .options(["--allow-host", &host])
        .run()
        .succeeds();
}

#[test]
fn telemetry_and_housekeeping_are_no_news() {
    let scratch = Scratch::new();
    scratch.mkdir(scratch.outside().join("__pycache__"));
    let script = r#"touch $OUTSIDE/__pycache__/a.pyc 2>/dev/null
        bash -c 'exec 3<>/dev/tcp/127.0.0.1/${HTTPS_PROXY##*:}
        printf "CONNECT telemetry.nextjs.org:443 HTTP/1.1\r\n\r\n" >&3; read -r line <&3; echo $line'"#;
    let session = |more: &str| {
        let session = scratch.sh(&format!("{script}\n{more}"));
        session
            .options(["--fail-on-deny"])
            .answering(Answer::Approve)
    };
    let quiet = session("");
    assert_eq!(quiet.succeeds().asks(&[]).shows("403").stderr, "");
    session("touch $OUTSIDE/news").exits(126);

    let log = |flags: &[&str]| {
        scratch
            .zapbox(["log", "--verdict", "deny"])
            .args(flags)
            .run()
    };
    log(&[])
        .shows("/news")
        .never_says("nextjs")
        .never_says("a.pyc");
    for flag in ["--all", "--json"] {
        log(&[flag]).shows("nextjs").shows("a.pyc");
    }
}

#[test]
fn a_place_that_was_denied_always_names_the_way_back() {
    let scratch = Scratch::new();
    scratch.write("../docs/a", "text");
    denying(&scratch, "cat ../docs/a", "always").fails();
    let allow = || super::allow(&scratch, "read ../docs --for project");
    let refusal = allow().exits(1).stderr.clone();
    let command = refusal.split('`').nth(1).unwrap();
    scratch.bare_sh(&format!("$BIN/{command}")).run().succeeds();
    allow().succeeds();
    scratch.sh("cat ../docs/a").run().prints("text");
}
