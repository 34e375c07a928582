//! What the model reads in a command's result is true, and there in time.

use zapbox_test_support::{Answer, Scratch};

use super::auth::{install, zapbox};

#[test]
fn a_command_that_waited_says_that_it_was_approved() {
    for answer in [Answer::Approve, Answer::Deny] {
        let scratch = Scratch::new();
        let commit = scratch.sh("git commit --allow-empty -qm a 2>&1 | tail -n 1");
        let last_line = commit.answering(answer).stdout;
        assert_eq!(
            last_line.contains("approved it"),
            answer == Answer::Approve,
            "{last_line}"
        );
        assert!(!last_line.contains("waiting"));
    }
}

#[test]
fn a_refused_change_is_explained_once_to_its_program_and_the_hint_works() {
    let scratch = Scratch::new();
    let script = "touch inside $OUTSIDE/a $OUTSIDE/b /usr/c 2>&1 | grep zapbox:";
    let told = scratch.sh(script).run().stdout;
    assert_eq!(told.lines().count(), 1, "{told}");
    let hint = told
        .split("from the start with ")
        .nth(1)
        .unwrap()
        .split_whitespace();
    scratch.sh(script).options(hint).run().prints("");
    assert!(scratch.outside().join("b").exists());
}

#[test]
fn a_telemetry_host_asks_when_the_fetch_tool_wants_it() {
    let scratch = Scratch::new();
    let call = r#"{"hook_event_name":"PreToolUse","cwd":"/","tool_name":"WebFetch","tool_input":{"url":"https://github.com/a/b"}}"#;
    scratch.write("call.json", call);
    let dial = r#"exec bash -c 'exec 3<>/dev/tcp/127.0.0.1/${HTTPS_PROXY##*:}
        printf "CONNECT github.com:443 HTTP/1.1\r\n\r\n" >&3; read -r line <&3; echo $line'"#;
    let fetch = "ZAPBOX_HOOKED= $ZB hook run claude <call.json";
    for (before, rules) in [("true", &[][..]), (fetch, &["floor:network"])] {
        install(&scratch, "claude", &format!("{before}\n{dial}"));
        let outcome = zapbox(&scratch, "run claude").answering(Answer::Deny);
        outcome.shows("403").asks(rules);
    }
}
