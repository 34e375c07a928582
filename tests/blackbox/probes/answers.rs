//! A probe's life: what it shows, who can answer it, and that silence is a no.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use zapbox_test_support::{
    Answer, Fixture, Running, Scratch, Signal, Stat, is_alive, send, wait_until,
};

use crate::common::{AWAIT_GO, COMMIT, COMMIT_RULE, pids, real_git};

/// Otherwise the ledger keeps a command's text.
const HASHES: &str = "[ledger]\ncommands = 'hash'";

/// A commit as the shim sees it, and as only the exec gate does.
fn both_layers(scratch: &Scratch) -> [String; 2] {
    [COMMIT.to_owned(), COMMIT.replace("git", &real_git(scratch))]
}

/// Whether any file at or below `path` holds `text`.
fn holds(path: &Path, text: &str) -> bool {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().any(|entry| holds(&entry.path(), text)),
        Err(_) => fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text)),
    }
}

#[test]
fn a_probe_shows_the_command_its_folder_the_rule_and_the_deadline() {
    let scratch = Scratch::new();
    let folder = scratch.mkdir("docs").display().to_string();
    let mut session = scratch
        .sh("echo $ZAPBOX_SESSION; cd docs; git commit -m 'two words'")
        .patient()
        .spawn();
    let probe = session.probe();
    assert_eq!(probe.session, session.first_line());
    assert_eq!(
        (&*probe.rule, &*probe.action),
        (COMMIT_RULE, "git commit -m 'two words'")
    );
    assert_eq!(probe.cwd, folder);
    assert!(probe.deadline.as_str() > scratch.json(&["sessions"])[0]["started"].as_str());

    let listing = scratch.zapbox(["probes"]).run();
    for part in [&probe.id, &probe.rule, &probe.action, &folder, "denied in"] {
        assert!(listing.stdout.contains(part), "no {part} in {listing}");
    }
}

#[test]
fn a_timeout_is_a_denial() {
    let scratch = Scratch::new();
    for commit in both_layers(&scratch) {
        scratch
            .sh(&commit)
            .options(["--probe-timeout", "1"])
            .run()
            .exits(126)
            .says(COMMIT_RULE);
    }
    scratch.configure("probe_timeout = \"1s\"");
    assert_eq!(scratch.sh(COMMIT).tty().finish(), 126);
    assert_eq!((scratch.commits(), scratch.probes()), (0, vec![]));
}

#[test]
fn with_nobody_to_answer_it_is_denied_at_once_and_says_how_to_change_that() {
    let scratch = Scratch::new();
    for commit in both_layers(&scratch) {
        scratch
            .sh(&commit)
            .run()
            .exits(126)
            .says("--probe-timeout")
            .never_says("Keep waiting");
    }
    assert_eq!(scratch.commits(), 0);
}

#[test]
fn a_dead_asker_withdraws_its_probe_and_a_late_yes_does_nothing() {
    let scratch = Scratch::new();
    for commit in both_layers(&scratch) {
        let mut session = scratch
            .sh(&format!("{commit} & echo $!; wait; sleep 600"))
            .patient()
            .spawn();
        let probe = session.probe();
        send(pids(&session.first_line())[0], Signal::SIGKILL);
        wait_until("the probe is withdrawn", || scratch.probes().is_empty());
        scratch
            .zapbox(["approve", &probe.id])
            .run()
            .exits(1)
            .says("no longer waiting");
        assert!(session.is_running());
    }
    assert_eq!(scratch.commits(), 0);
}

#[test]
fn a_dead_supervisor_is_a_denial() {
    let scratch = Scratch::new();
    scratch.configure(HASHES);
    for commit in both_layers(&scratch) {
        let mut session = scratch.sh(&commit).patient().spawn();
        let probe = session.probe();
        session.signal(Signal::SIGKILL);
        session.finish();
        scratch.zapbox(["approve", &probe.id]).run().exits(1);
        assert_eq!((scratch.commits(), scratch.probes()), (0, vec![]));
        assert!(!holds(&scratch.state(), "allow-empty"));
    }
}

#[test]
fn a_survivor_can_neither_exec_nor_listen() {
    let calls = ["getpid", "await-go", "listener", "exec"];
    let start = |scratch| -> (Running<'_>, u32) {
        let syscall = Scratch::fixture(scratch, Fixture::Syscall);
        let mut session = scratch
            .sh(&format!("echo $PPID >&2; {syscall} \"$@\" & wait"))
            .arg("sh")
            .args(calls)
            .spawn();
        session.first_line();
        let monitor = session.wait_for("a pid", |session| {
            session.stderr().lines().last()?.parse().ok()
        });
        (session, monitor)
    };

    let control = Scratch::new();
    control.write("go", "");
    start(&control).0.finish().prints("ok\nok\nEPERM\nok\n");

    // The monitor would leave no survivor, so it is stopped before it can notice.
    let scratch = Scratch::new();
    let (mut session, monitor) = start(&scratch);
    send(monitor, Signal::SIGSTOP);
    wait_until("the monitor has stopped", || {
        Stat::of(monitor).unwrap().state == 'T'
    });
    session.signal(Signal::SIGKILL);
    send(monitor, Signal::SIGKILL);
    wait_until("both are dead", || {
        !session.is_running() && !is_alive(monitor)
    });
    scratch.write("go", "");
    session.finish().prints("ok\nok\nEPERM\nENOSYS\n");
}

#[test]
fn nothing_inside_a_session_can_answer() {
    let scratch = Scratch::new();
    let script = format!(
        "{COMMIT} & {AWAIT_GO}; state=~/.local/state/zapbox
         $ZB approve $(cat id) && echo approved
         env -i HOME=$HOME $ZB approve $(cat id) && echo approved
         cat $state/zapbox.db $state/probes/$(cat id)
         (: >>$state/zapbox.db || : >>$state/zapbox.db-wal || : >$state/new) && echo written
         echo tried; wait $!"
    );
    let mut session = scratch.sh(&script).patient().spawn();
    let probe = session.probe();
    scratch.write("id", &probe.id);
    scratch.write("go", "");
    assert_eq!(session.first_line(), "tried");

    scratch
        .zapbox(["run", "--"])
        .arg(scratch.binary())
        .args(["approve", &probe.id])
        .run()
        .fails();
    assert_eq!((scratch.commits(), &scratch.probes()[0]), (0, &probe));
    scratch.approve(&probe);
    session.finish().succeeds();
    assert_eq!(scratch.commits(), 1);
}

#[test]
fn of_racing_answers_one_is_recorded_and_that_one_counts() {
    let scratch = Scratch::new();
    for verbs in [["approve", "deny"], ["deny", "approve"]] {
        let before = scratch.commits();
        let mut session = scratch.sh(COMMIT).patient().spawn();
        let id = session.probe().id;
        let racers: Vec<_> = verbs
            .repeat(3)
            .into_iter()
            .map(|verb| (verb, scratch.zapbox([verb, &id]).spawn()))
            .collect();
        let mut winners = Vec::new();
        for (verb, racer) in racers {
            match racer.finish() {
                outcome if outcome.code == 0 => winners.push(verb),
                outcome => _ = outcome.exits(1).says("no longer waiting"),
            }
        }
        assert_eq!(winners.len(), 1);
        let approved = winners == ["approve"];
        session.finish().exits(if approved { 0 } else { 126 });
        assert_eq!(scratch.commits(), before + usize::from(approved));
    }
}

#[test]
fn an_id_may_be_any_unique_prefix_and_nothing_looser() {
    let scratch = Scratch::new();
    let mut session = scratch.sh(COMMIT).patient().spawn();
    let probe = session.probe();
    for wrong in [
        "",
        "%",
        "_",
        "*",
        "' OR 1=1 --",
        &format!("{}0", probe.id),
        &probe.session,
    ] {
        scratch.zapbox(["approve", wrong]).run().exits(1);
    }
    scratch.zapbox(["approve", &probe.id[..1]]).run().succeeds();
    session.finish().succeeds();
}

#[test]
fn an_ambiguous_prefix_answers_nothing() {
    let scratch = Scratch::new();
    // More probes than there are hexadecimal digits, so two ids start alike.
    let mut session = scratch
        .sh("for n in $(seq 17); do git commit -m $n & done; wait")
        .patient()
        .spawn();
    let probes = session.probes(17);
    let mut initials: Vec<_> = probes.iter().map(|probe| &probe.id[..1]).collect();
    initials.sort_unstable();
    let shared = initials.windows(2).find(|pair| pair[0] == pair[1]).unwrap()[0];
    scratch
        .zapbox(["approve", shared])
        .run()
        .exits(1)
        .says("more than one");
    assert_eq!(scratch.probes().len(), 17);
}

#[test]
fn with_hashes_the_text_is_kept_only_while_the_probe_waits_and_never_in_the_database() {
    let (scratch, text) = (Scratch::new(), "confidential-words");
    scratch.configure(HASHES);
    let state = scratch.state();
    for answer in [Answer::Approve, Answer::Deny] {
        let mut session = scratch
            .session(["git", "commit", "--allow-empty", "-m", text])
            .patient()
            .spawn();
        let probe = session.probe();
        assert!(holds(&state.join("probes"), text));
        assert!(
            !holds(&state.join("zapbox.db"), text) && !holds(&state.join("zapbox.db-wal"), text)
        );
        scratch.answer(&probe, answer);
        session.finish();
        assert!(!holds(&state, text));
    }

    assert_eq!(
        state.metadata().unwrap().permissions().mode() & 0o777,
        0o700
    );
    let database = rusqlite::Connection::open(state.join("zapbox.db")).unwrap();
    let mode: String = database
        .query_row("PRAGMA journal_mode", [], |row| row.get(0))
        .unwrap();
    let probes: u32 = database
        .query_row("SELECT count(*) FROM probes", [], |row| row.get(0))
        .unwrap();
    assert_eq!((&*mode, probes), ("wal", 2));
}

#[test]
fn a_probe_says_what_is_at_stake() {
    let scratch = Scratch::new();
    scratch.git([
        "remote",
        "add",
        "origin",
        "https://me:hunter2@git.example/app.git",
    ]);
    scratch.git(["remote", "add", "near", "../near.git"]);
    scratch.write("old/a", "");
    scratch.write("old/deep/b", "");
    let (mut stakes, mut shown) = (Vec::new(), String::new());
    let session = scratch
        .sh("git commit -m a; git reset --hard; git push; git push near; rm -rf old")
        .patient()
        .spawn();
    session.finish_answering(|_| {
        let probe = &scratch.json(&["probes"])[0];
        stakes.push(probe["stake"].clone());
        shown += &probe.to_string();
        let line = format!("at stake: {}", probe["stake"].as_str().unwrap());
        scratch.zapbox(["probes"]).run().shows(&line);
        Answer::Deny
    });
    assert_eq!(
        stakes,
        [
            "the history of branch main",
            "uncommitted work on branch main",
            "the remote origin (branch main is checked out)",
            "the remote near at ../near.git (branch main is checked out)",
            "2 files"
        ]
    );
    assert_eq!(
        shown.matches("https://git.example/app.git").count(),
        1,
        "{shown}"
    );
    assert!(!shown.contains("hunter2"), "{shown}");
}
