//! Standard output that is closed, full or a terminal, and what the manual leaves out.

use std::fs::File;
use std::io;
use std::process::Stdio;

use zapbox_test_support::Scratch;

/// Each prints something, and exits with this status.
const PRINTERS: &[(&[&str], i32)] = &[
    (&["--help"], 0),
    (&["--version"], 0),
    (&["run", "--help"], 0),
    (&["completions", "bash"], 0),
    (&["man"], 0),
    (&["floor"], 0),
    (&["check", "ls"], 0),
    (&["check", "git push"], 1),
    (&["check", "--json", "cat ~/.ssh/id_ed25519"], 2),
    (&["check", "--batch"], 0),
    (&["probes", "--json"], 0),
    (&["sessions", "--all"], 0),
    (&["diff"], 0),
    (&["undo"], 1),
    (&["log"], 0),
    (&["log", "report"], 0),
    (&["log", "rescan"], 0),
    (&["log", "verify"], 0),
    (&["agent", "list"], 0),
    (&["auth", "status"], 0),
    (&["service", "install", "--print"], 0),
    (&["config", "show"], 0),
    (&["rule", "list", "--json"], 0),
    (&["medium", "list", "--json"], 0),
    (&["hook", "install", "claude", "--dry-run"], 0),
];

/// A project in which a session has made the file `made`.
fn after_a_session() -> Scratch {
    let scratch = Scratch::new();
    scratch.sh("echo new > made").run().succeeds();
    scratch
}

/// The status and the standard error.
fn run_into(scratch: &Scratch, args: &[&str], stdout: impl Into<Stdio>) -> (i32, String) {
    let input = scratch.write(scratch.outside().join("input"), "{\"command\": \"ls\"}\n");
    let mut command = scratch.zapbox(args).plain();
    command.stdin(File::open(input).unwrap()).stdout(stdout);
    let output = command.stderr(Stdio::piped()).output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    (output.status.code().expect("no signal"), said)
}

fn closed_pipe() -> Stdio {
    // Another test's fork could hold a reader that was closed here, so a process of its own does.
    let mut reader = std::process::Command::new("true");
    let mut reader = reader.stdin(Stdio::piped()).spawn().unwrap();
    let mut pipe = reader.stdin.take().unwrap();
    reader.wait().unwrap();
    while io::Write::write_all(&mut pipe, b"x").is_ok() {}
    pipe.into()
}

fn full_disk() -> File {
    File::options().write(true).open("/dev/full").unwrap()
}

#[test]
fn a_closed_pipe_changes_neither_the_status_nor_what_is_said() {
    let scratch = after_a_session();
    for &(args, status) in PRINTERS {
        let read = run_into(&scratch, args, Stdio::null());
        assert_eq!(read.0, status, "{args:?}: {}", read.1);
        assert_eq!(run_into(&scratch, args, closed_pipe()), read, "{args:?}");
    }
}

#[test]
fn a_full_disk_is_an_error_and_never_a_verdict() {
    let scratch = after_a_session();
    for &(args, _) in PRINTERS {
        let (status, said) = run_into(&scratch, args, full_disk());
        assert_eq!(status, if args[0] == "check" { 125 } else { 1 }, "{args:?}");
        assert!(
            said.contains("standard output: No space"),
            "{args:?}: {said}"
        );
    }
}

#[test]
fn an_undo_outlasts_its_reader_but_not_a_lost_preview() {
    let scratch = after_a_session();
    assert_eq!(run_into(&scratch, &["undo", "--yes"], full_disk()).0, 1);
    assert!(scratch.exists("made"));
    assert_eq!(run_into(&scratch, &["undo", "--yes"], closed_pipe()).0, 0);
    assert!(!scratch.exists("made"));
}

#[test]
fn no_color_makes_the_help_and_the_prompt_plain() {
    let scratch = Scratch::new();
    for (no_color, is_styled) in [("", true), ("1", false)] {
        let has_bold = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).contains("\x1b[1m");
        let mut help = scratch.zapbox(["--help"]).env("NO_COLOR", no_color).tty();
        assert_eq!(help.finish(), 0);
        assert_eq!(has_bold(help.transcript()), is_styled);

        let mut session = scratch.sh("git push").env("NO_COLOR", no_color).tty();
        session.wait_for_text("floor:git-push");
        assert_eq!(has_bold(session.transcript()), is_styled);
        scratch.deny(&session.probe());
        session.finish();
    }
}

#[test]
fn completions_and_the_man_page_omit_what_is_hidden() {
    let scratch = Scratch::new();
    let shells = ["bash", "zsh", "fish", "elvish", "powershell"];
    let completions = shells.map(|shell| vec!["completions", shell]);
    for args in completions.into_iter().chain([vec!["man"]]) {
        let outcome = scratch.zapbox(&args).run();
        let text = outcome.succeeds().stdout.replace("\\-", "-");
        for shown in ["rotate-link-code", "allow-write", "delete-webhook"] {
            assert!(text.contains(shown), "{args:?} lacks {shown}");
        }
        for hidden in [
            "converse",
            "selftest-dial",
            "when-needed",
            "-silence",
            "STRAY",
        ] {
            assert!(!text.contains(hidden), "{args:?} has {hidden}");
        }
    }
}
