//! A session's start and end: exit statuses, listing, stopping, and what is left behind.

use zapbox_test_support::{Running, Scratch, Signal, is_alive, send, wait_until};

use crate::common::{AWAIT_GO, COMMIT, pids};

/// Starts a session whose children would rather not end. Returns the monitor's pid, then theirs.
fn stubborn_session(scratch: &Scratch) -> (Running<'_>, Vec<u32>) {
    let script = format!(
        "daemon=$(trap '' HUP TERM; setsid sleep 600 >/dev/null 2>&1 & echo $!)
         sleep 600 & kill -STOP $!
         echo $PPID $$ $! $daemon; {AWAIT_GO}"
    );
    let mut session = scratch.sh(&script).spawn();
    let tree = pids(&session.first_line());
    assert!(tree.iter().all(|pid| is_alive(*pid)));
    (session, tree)
}

#[track_caller]
fn assert_gone(tree: &[u32]) {
    let left: Vec<_> = tree.iter().filter(|pid| is_alive(**pid)).collect();
    assert!(left.is_empty(), "{left:?} of {tree:?} outlived the session");
}

#[test]
fn a_killed_supervisor_leaves_no_temp_folder_even_with_read_only_parts() {
    let scratch = Scratch::new();
    let script = "mkdir -p $TMPDIR/a/b; chmod 500 $TMPDIR/a; echo $TMPDIR; sleep 600";
    let mut session = scratch.sh(script).spawn();
    let temp = session.first_line();
    assert!(scratch.exists(&temp));
    session.signal(Signal::SIGKILL);
    wait_until("the temp folder is gone", || !scratch.exists(&temp));
}

#[test]
fn run_exits_with_the_agents_status() {
    let scratch = Scratch::new();
    for (script, code) in [
        ("true", 0),
        ("exit 7", 7),
        ("exit 255", 255),
        ("kill $$", 143),
        ("kill -9 $$", 137),
    ] {
        scratch.sh(script).run().exits(code).prints("");
    }
}

#[test]
fn all_that_follows_the_commands_name_is_its_own() {
    let scratch = Scratch::new();
    let outcome = scratch
        .zapbox(["run", "printf", "[%s]", "--quiet", "--", "", "--help"])
        .run();
    outcome.succeeds().prints("[--quiet][--][][--help]");
}

#[test]
fn a_mistake_in_the_options_exits_125() {
    let scratch = Scratch::new();
    let mistakes: [&[&str]; 5] = [
        &["--no-such-option"],
        &["--probe-timeout", "soon"],
        &["--project", "absent"],
        &["--profile", "absent"],
        &["--allow-write", "/"],
    ];
    for options in mistakes {
        scratch
            .session(["touch", "ran"])
            .options(options)
            .run()
            .exits(125)
            .says(options.last().unwrap());
    }
    scratch.zapbox(["run"]).run().exits(125);
    assert!(!scratch.exists("ran"));
}

#[test]
fn a_command_that_is_refused_or_cannot_run_exits_126() {
    let scratch = Scratch::new();
    scratch
        .session(COMMIT.split(' '))
        .run()
        .exits(126)
        .says("floor:git-commit");
    scratch.write("plain", "#!/bin/sh\n");
    scratch.session(["./plain"]).run().exits(126).says("plain");
}

#[test]
fn a_missing_command_exits_127_and_a_missing_agent_says_how_to_get_it() {
    let scratch = Scratch::new();
    let missing = |name| scratch.session([name]).env("PATH", scratch.outside()).run();
    missing("./absent").exits(127).says("absent");
    missing("absent")
        .exits(127)
        .says("absent")
        .says("zapbox run bash");
    missing("codex")
        .exits(127)
        .says("@openai/codex")
        .says("zapbox run bash");
    missing("claude")
        .exits(127)
        .says("claude-code")
        .says("zapbox run bash");
    // A shim must not make a missing tool look installed.
    missing("rsync").exits(127).says("rsync");
}

#[test]
fn a_broken_configuration_stops_the_start_and_names_the_cause() {
    let scratch = Scratch::new();
    let cases: [(&[u8], &str); 6] = [
        (b"projects_root = ", "line 1"),
        (b"project_root = \"~/projects\"", "project_root"),
        (b"probe_timeout = \"soon\"", "soon"),
        (b"[sandbox]\nwrite = \"~/notes\"", "write"),
        (b"[sandbox]\nwrites = []", "writes"),
        (b"\xff\xfep\0", "UTF-8"),
    ];
    for (config, cause) in cases {
        scratch.configure(config);
        scratch
            .session(["touch", "ran"])
            .run()
            .exits(125)
            .says("config.toml")
            .says(cause);
    }
    assert!(!scratch.exists("ran"));
}

#[test]
fn a_configuration_saved_on_windows_reads_like_any_other() {
    let scratch = Scratch::new();
    scratch.configure("\u{feff}# Mine\r\nprojects_root   =  '~/projects'\r\n\r\n");
    scratch.sh("touch ../sibling").run().succeeds();
    assert!(scratch.exists("../sibling"));
}

#[test]
fn sessions_lists_the_running_and_with_all_the_ended() {
    let scratch = Scratch::new();
    assert!(scratch.json(&["sessions", "--all"]).is_empty());
    scratch.session(["true"]).run().succeeds();
    let mut session = scratch
        .sh(&format!("echo $ZAPBOX_SESSION; {AWAIT_GO}"))
        .spawn();
    let id = session.first_line();

    let [row] = &scratch.json(&["sessions"])[..] else {
        panic!("expected one running session")
    };
    assert_eq!(
        [&row["id"], &row["agent"], &row["status"]],
        [&id, "sh", "running"]
    );
    assert_eq!(row["project"].as_str(), scratch.project().to_str());
    assert!(scratch.zapbox(["sessions"]).run().stdout.contains(&id));

    scratch.write("go", "");
    session.finish().succeeds();
    assert!(scratch.json(&["sessions"]).is_empty());
    assert_eq!(scratch.json(&["sessions", "--all"]).len(), 2);
    scratch
        .zapbox(["stop", &id])
        .run()
        .exits(1)
        .says("not running");
}

#[test]
fn many_first_sessions_can_start_at_once() {
    let scratch = Scratch::new();
    let sessions: Vec<_> = (0..8)
        .map(|_| scratch.session(["git", "status"]).spawn())
        .collect();
    for session in sessions {
        session.finish().succeeds();
    }
    assert_eq!(scratch.json(&["sessions", "--all"]).len(), 8);
}

#[test]
fn stop_ends_the_named_session_and_no_other() {
    let scratch = Scratch::new();
    let (session, tree) = stubborn_session(&scratch);
    let id = scratch.json(&["sessions"])[0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    let mut other = scratch.sh(COMMIT).patient().spawn();
    let probe = other.probe();

    scratch
        .zapbox(["stop", "absent"])
        .run()
        .exits(1)
        .says("zapbox sessions");
    scratch
        .zapbox(["stop", &id[..id.len() - 1]])
        .run()
        .succeeds();
    assert_gone(&tree[1..]);
    session.finish().fails();
    assert_eq!(scratch.probes()[0], probe);

    scratch.zapbox(["stop", &probe.session]).run().succeeds();
    other.finish().fails();
    assert_eq!((scratch.commits(), scratch.probes()), (0, vec![]));
}

#[test]
fn a_stopped_script_does_not_go_on_from_the_command_that_waited() {
    let scratch = Scratch::new();
    let script = format!("trap '' TERM; {COMMIT}; touch went-on");
    let mut session = scratch.sh(&script).patient().spawn();
    let probe = session.probe();
    scratch.zapbox(["stop", &probe.session]).run().succeeds();
    session.finish().fails();
    assert!(!scratch.exists("went-on") && scratch.commits() == 0);
}

#[test]
fn nothing_outlives_the_agent() {
    let scratch = Scratch::new();
    let (session, tree) = stubborn_session(&scratch);
    scratch.write("go", "");
    session.finish().succeeds();
    assert_gone(&tree[1..]);
    wait_until("the monitor is gone", || !is_alive(tree[0]));
}

#[test]
fn nothing_outlives_a_killed_supervisor() {
    let scratch = Scratch::new();
    let (mut session, tree) = stubborn_session(&scratch);
    session.signal(Signal::SIGKILL);
    wait_until("the tree is gone", || {
        !tree.iter().any(|pid| is_alive(*pid))
    });
    session.finish();
    assert!(scratch.json(&["sessions"]).is_empty());
}

#[test]
fn nothing_outlives_a_killed_monitor() {
    let scratch = Scratch::new();
    let (session, tree) = stubborn_session(&scratch);
    send(tree[0], Signal::SIGKILL);
    session.finish().fails();
    assert_gone(&tree);
}
