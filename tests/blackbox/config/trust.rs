//! A project's `.zapbox.toml`: it tightens at once, and loosens only after `zapbox trust`.

use std::fs;

use zapbox_test_support::{Answer, FAKE_KEY, Scratch};

const FILE: &str = ".zapbox.toml";

/// A project whose file asks for the outside folder and for a secret variable.
fn asking() -> Scratch {
    let scratch = Scratch::new();
    let outside = scratch.outside();
    scratch.write(
        FILE,
        format!("[sandbox]\nwrite = [{outside:?}]\nenv = ['MY_TOKEN']\n"),
    );
    scratch
}

/// Whether a session in `folder` gets them. It gets both or neither.
fn is_loosened(scratch: &Scratch, folder: &str) -> bool {
    let session = scratch.sh("echo \"$MY_TOKEN\"; touch \"$OUTSIDE/made\"");
    let outcome = session.env("MY_TOKEN", "dummy").cwd(folder).run();
    let wrote = fs::remove_file(scratch.outside().join("made")).is_ok();
    outcome.prints(if wrote { "dummy\n" } else { "\n" });
    assert_eq!(outcome.stderr.contains("zapbox trust"), !wrote, "{outcome}");
    wrote
}

#[test]
fn a_project_tightens_at_once() {
    let scratch = Scratch::new();
    scratch.write(FILE, "[rules]\nnever = ['touch a']\nask = ['touch b']\n");
    scratch.mkdir("sub");
    let outcome = scratch
        .sh("touch a; touch b; touch c")
        .cwd("sub")
        .answering(Answer::Deny);
    outcome.asks(&["ask:touch b"]).never_says("zapbox trust");
    assert_eq!(
        ["sub/a", "sub/b", "sub/c"].map(|file| scratch.exists(file)),
        [false, false, true]
    );
}

#[test]
fn trust_is_tied_to_the_text_and_to_the_project() {
    let scratch = asking();
    assert!(!is_loosened(&scratch, "."));
    let shown = scratch.zapbox(["trust"]).run();
    assert!(
        shown
            .succeeds()
            .stdout
            .contains("sandbox.env: \"MY_TOKEN\"")
    );
    assert!(is_loosened(&scratch, "."));

    let text = scratch.read(FILE);
    scratch.write("../copy/.zapbox.toml", &text);
    assert!(!is_loosened(&scratch, "../copy"));

    scratch
        .sh("echo '# by the agent' >>.zapbox.toml")
        .options(["--approve", "floor:runs-later"])
        .run()
        .succeeds();
    assert!(!is_loosened(&scratch, "."));
    scratch.write(FILE, &text);
    assert!(is_loosened(&scratch, "."));
    scratch.zapbox(["trust", "--revoke"]).run().succeeds();
    assert!(!is_loosened(&scratch, "."));
}

#[test]
fn a_session_cannot_give_trust() {
    let scratch = asking();
    scratch
        .sh("\"$ZB\" trust")
        .run()
        .exits(1)
        .says("a session cannot");
    scratch
        .sh("env -u ZAPBOX_SESSION \"$ZB\" trust")
        .run()
        .exits(1);
    assert!(!is_loosened(&scratch, "."));
}

#[test]
fn on_a_terminal_trust_waits_for_a_yes() {
    let scratch = asking();
    for (keys, trusted) in [("\n", false), ("y\n", true)] {
        let mut tty = scratch.zapbox(["trust"]).tty();
        tty.wait_for_text("[y/N]");
        tty.send(keys);
        assert_eq!(tty.finish() == 0, trusted);
        assert_eq!(is_loosened(&scratch, "."), trusted);
    }
}

#[test]
fn only_a_longer_wait_needs_trust_and_the_root_is_never_taken() {
    let scratch = Scratch::new();
    let wait = || scratch.zapbox(["config", "get", "probe_timeout"]).run();
    scratch.write(FILE, "probe_timeout = '1m'");
    wait().prints("1m\n");
    scratch.write(FILE, "probe_timeout = '2h'\nprojects_root = '~/projects'");
    wait().prints("15m\n");
    scratch.zapbox(["trust"]).run().succeeds();
    wait().prints("2h\n");
    scratch
        .sh("touch ../sibling")
        .run()
        .fails()
        .says("only your own file may set it");
    assert!(!scratch.exists("../sibling"));
}

#[test]
fn a_grant_through_a_link_that_a_session_could_move_is_refused() {
    let scratch = Scratch::new();
    let link = scratch.symlink(scratch.outside(), "link");
    scratch.write(FILE, format!("sandbox.write = [{link:?}]"));
    scratch
        .zapbox(["trust"])
        .run()
        .exits(1)
        .says("leads through the project");
}

#[test]
fn an_odd_file_stops_the_start_without_being_followed_or_obeyed() {
    let scratch = Scratch::new();
    let refused = |cause| {
        for command in [
            &["run", "touch", "ran"][..],
            &["trust"],
            &["rule", "add", "--project", "ls"],
        ] {
            let outcome = scratch.zapbox(command).run();
            outcome
                .fails()
                .says(FILE)
                .says(cause)
                .never_says(FAKE_KEY.trim())
                .never_says("\u{1b}");
        }
        fs::remove_file(scratch.path(FILE)).unwrap();
    };
    scratch.symlink(scratch.ssh_key(), FILE);
    refused("it is a link");
    scratch.bare(["mkfifo", FILE]).run().succeeds();
    refused("not a regular file");
    scratch.write(FILE, "#".repeat((1 << 20) + 1));
    refused("1 MiB");
    scratch.write(FILE, "\"\\u001b[2J\" = 1");
    refused("unknown key `\\x1b[2J`");
    assert!(!scratch.exists("ran"));
    scratch.session(["touch", "ran"]).run().succeeds();
}
