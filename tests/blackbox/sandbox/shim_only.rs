//! What a session still has with no seccomp listener: on macOS, and where another holds it.

use std::net::Ipv4Addr;

use serde_json::{Value, json};
use zapbox_test_support::telegram::{ChatKind, Telegram};
use zapbox_test_support::{Answer, Chat, Cmd, PATH, Scratch, Web};

use crate::chat::telegram::approve;
use crate::common::{AWAIT_GO, COMMIT, COMMIT_RULE};

const DELETE_RULE: &str = "floor:rm-rf";

fn ledger(scratch: &Scratch, event: &str) -> Vec<Value> {
    let log = scratch.zapbox(["log", "--json"]).run();
    let lines = log.succeeds().stdout.lines();
    let all = lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
    all.filter(|entry| entry["event"] == event).collect()
}

/// A session that shows `line` to the hook, as an agent does, and then runs `script` unless refused.
pub fn hooked<'a>(scratch: &'a Scratch, line: &str, script: &str) -> Cmd<'a> {
    let call = json!({
        "hook_event_name": "PreToolUse",
        "cwd": scratch.project(),
        "tool_name": "Bash",
        "tool_input": {"command": line},
    });
    let script = format!("$ZB hook run claude | grep deny && exit 9; {script}");
    scratch.sh(&script).stdin(call.to_string())
}

#[test]
fn the_shim_asks_and_the_ledger_keeps_it() {
    let scratch = Scratch::shim_only();
    let commit = scratch.sh(&format!("git status -s; {COMMIT}"));
    for (answer, status, commits) in [(Answer::Deny, 126, 0), (Answer::Approve, 0, 1)] {
        let outcome = commit.clone().answering(answer);
        assert!(
            outcome
                .exits(status)
                .asks(&[COMMIT_RULE])
                .announcement()
                .contains("exec gate")
        );
        assert_eq!(scratch.commits(), commits);
    }
    let fields = |event, field: &str| {
        Vec::from_iter(ledger(&scratch, event).iter().map(|it| it[field].clone()))
    };
    assert_eq!(fields("action", "action"), ["git status -s"; 2]);
    assert_eq!(fields("ask", "action"), [COMMIT; 2]);
    assert_eq!(fields("answer", "outcome"), ["denied", "approved"]);
    scratch.zapbox(["log", "verify"]).run().succeeds();
}

#[test]
fn a_line_is_one_question_with_or_without_a_variable() {
    for line in [
        "git commit -q --allow-empty -m x",
        r#"git commit -q --allow-empty -m "$(cat which)""#,
        r#"M=$(cat which); git commit -q --allow-empty -m "$M" && true"#,
    ] {
        let scratch = Scratch::shim_only();
        scratch.write("which", "x");
        for (answer, status, commits) in [(Answer::Deny, 9, 0), (Answer::Approve, 0, 1)] {
            hooked(&scratch, line, line)
                .answering(answer)
                .exits(status)
                .asks(&[COMMIT_RULE]);
            assert_eq!(scratch.commits(), commits);
        }
    }
}

#[test]
fn an_approved_variable_covers_one_command_of_the_line_itself() {
    let scratch = Scratch::shim_only();
    scratch.write("which", "drafts");
    scratch.script("tidy.sh", "#!/bin/sh\nrm -rf notes\n");
    let line = r#"rm -rf "$(cat which)""#;
    for script in [
        format!("./tidy.sh; {line}"),
        format!("{line}; rm -rf notes"),
    ] {
        scratch.write("drafts/one", "");
        scratch.write("notes/one", "");
        let mut answers = [Answer::Approve].into_iter();
        let session = hooked(&scratch, line, &script).patient().spawn();
        let outcome = session.finish_answering(|_| answers.next().unwrap_or(Answer::Deny));
        assert_eq!(
            outcome.asks(&[DELETE_RULE; 2]).probes()[1].action,
            "rm -rf notes"
        );
        assert!(!scratch.exists("drafts") && scratch.exists("notes/one"));
    }
}

/// Linux's monitor adopts orphans, so a process that never was its child stands in for one.
#[test]
fn a_process_whose_line_does_not_lead_to_the_session_gets_the_strictest_reading() {
    let scratch = Scratch::shim_only();
    scratch.write("which", "made");
    scratch.script(
        "build.sh",
        "#!/bin/sh\nmkdir -p made/below && rm -rf made\n",
    );
    let line = r#"rm -rf "$(cat which)""#;
    let script = format!("./build.sh && echo \"$ZAPBOX_GATE ${{PATH%%:*}}\"; {AWAIT_GO}");
    let mut session = scratch.sh(&script).patient().spawn();
    let said = session.first_line();
    assert!(!scratch.exists("made"), "a script's own folder is scratch");
    let orphan = |said: &str, script: &str| {
        let (gate, shims) = said.trim().split_once(' ').unwrap();
        scratch
            .bare_sh(script)
            .env("ZAPBOX_GATE", gate)
            .env("PATH", format!("{shims}:{PATH}"))
            .spawn()
    };

    let build = orphan(&said, "./build.sh");
    scratch.deny(&session.probe());
    build.finish().exits(126);
    let fetch = orphan(&said, "lent-ssh forge.invalid \"git-upload-pack 'app'\"");
    fetch.finish().fails().says("not the session's");
    scratch.write("go", "");
    session.finish().succeeds();

    // Nor does it ride on a line that the owner approved.
    let script = "echo \"$ZAPBOX_GATE ${PATH%%:*}\"; until [ -e end ]; do sleep 0.02; done";
    let mut session = hooked(&scratch, line, script).patient().spawn();
    scratch.approve(&session.probe());
    let delete = orphan(&session.first_line(), line);
    scratch.deny(&session.probe());
    delete.finish().exits(126);
    assert!(scratch.exists("made/below"));
}

#[test]
fn the_terminal_and_the_phone_answer() {
    let scratch = Scratch::shim_only();
    for (key, status, commits) in [("n", 126, 0), ("y", 0, 1)] {
        let mut tty = scratch.sh(COMMIT).tty();
        tty.wait_for_text("y approve");
        tty.send(key);
        assert_eq!((tty.finish(), scratch.commits()), (status, commits));
    }
    let telegram = Telegram::linked(&scratch, ChatKind::Private);
    let session = scratch.sh(COMMIT).spawn();
    approve(&telegram);
    session.finish().succeeds();
    assert_eq!(scratch.commits(), 2);
}

#[test]
fn a_chat_session_is_confined_and_asks() {
    let scratch = Scratch::shim_only();
    let chat = Chat::new(&scratch, ChatKind::Private);
    let topic = chat.start("probe=no verbosity=result");
    let outside = scratch.outside().join("new");
    let prompt = topic.send(&format!(
        "run touch made {}\nrun {COMMIT}\nsay done",
        outside.display()
    ));
    approve(&chat.telegram);
    topic.after(&prompt, "done");
    assert!(scratch.exists("made") && !outside.exists());
    assert_eq!(scratch.commits(), 1);
    assert_eq!(ledger(&scratch, "start")[0]["missing"][0], "exec-gate");
    assert_eq!(topic.count("not enforced here"), 1);
}

#[test]
fn the_proxy_asks_about_a_new_host() {
    let (scratch, web) = (Scratch::shim_only(), Web::start(Ipv4Addr::LOCALHOST));
    let url = format!("http://127.0.0.1:{}/", web.port);
    let curl = scratch.sh(&format!("curl --noproxy '' -fsS {url}"));
    curl.clone()
        .answering(Answer::Deny)
        .fails()
        .asks(&["floor:network"]);
    assert!(web.heads().is_empty());
    curl.answering(Answer::Approve)
        .prints("hello\n")
        .asks(&["floor:network"]);
    assert!(!web.heads()[0].to_lowercase().contains("authorization"));
}

#[test]
fn the_proxy_serves_only_who_has_this_sessions_password() {
    let (scratch, web) = (Scratch::shim_only(), Web::start(Ipv4Addr::LOCALHOST));
    let host = format!("127.0.0.1:{}", web.port);
    let start = || {
        let script = format!(
            "echo $HTTP_PROXY; git -c \"a.b=${{HTTP_PROXY##*zapbox:}}\" status -s; {AWAIT_GO}"
        );
        let mut session = scratch.sh(&script).options(["--allow-host", &host]).spawn();
        let line = session.first_line();
        let (login, proxy) = line
            .trim()
            .trim_start_matches("http://")
            .split_once('@')
            .unwrap();
        (format!("{login}@"), proxy.to_owned(), session)
    };
    let ((login, proxy, session), (anothers, _, _other)) = (start(), start());
    for (scheme, flags) in [("http", "-f"), ("http", "-fp"), ("socks5h", "-f")] {
        let curl = |login: &str| {
            let proxy = format!("{scheme}://{login}{proxy}");
            scratch.bare(["curl", flags, "-sx", &proxy, &host]).run()
        };
        let before = web.heads().len();
        for wrong in ["", "zapbox:@", &anothers] {
            curl(wrong).fails();
        }
        assert_eq!(web.heads().len(), before);
        curl(&login).prints("hello\n");
    }
    scratch.write("go", "");
    session.finish().succeeds();
    let password = login.trim_start_matches("zapbox:").trim_end_matches('@');
    let log = scratch.zapbox(["log", "--json"]).run();
    assert!(!log.shows("a.b=").stdout.contains(password), "{log}");
}

#[test]
fn no_flag_is_advised_for_what_the_agent_itself_asks() {
    let scratch = Scratch::shim_only();
    let call = json!({
        "hook_event_name": "PermissionRequest",
        "cwd": scratch.project(),
        "tool_name": "mcp__db__drop",
        "tool_input": {},
    });
    let session = scratch
        .sh(&format!("$ZB hook run claude; {COMMIT}"))
        .stdin(call.to_string());
    session
        .answering(Answer::Deny)
        .asks(&["agent:permission:mcp__db__drop", COMMIT_RULE]);
    let advice = Vec::from_iter(
        ledger(&scratch, "ask")
            .iter()
            .map(|ask| ask["allowance"].clone()),
    );
    assert_eq!(advice, [Value::Null, json!("--approve floor:git-commit")]);
}
