//! `floor:rm-rf:own`: removing what is absent, disposable or made in the session, and nothing else.

use std::fs::OpenOptions;
use std::io::Write;

use zapbox_test_support::telegram::ChatKind;
use zapbox_test_support::{Answer, Chat, Cmd, Scratch};

use crate::chat::start::QUIET;
use crate::common::AWAIT_GO;

const RULE: &str = "floor:rm-rf";
const OWN: &str = "floor:rm-rf:own";
const SAYS_OWN: &str = "absent, disposable or made in this session";

fn project() -> Scratch {
    let scratch = Scratch::new();
    for file in ["old/file", "notes", "dist/file", "node_modules/a/index.js"] {
        scratch.write(file, "the owner's\n");
    }
    scratch
}

fn approved<'a>(scratch: &'a Scratch, script: &str) -> Cmd<'a> {
    scratch.sh(script).options(["--approve", OWN])
}

/// The reason of the first probe.
fn reason(scratch: &Scratch, session: Cmd) -> String {
    let mut session = session.patient().spawn();
    session.probe();
    let reason = scratch.json(&["probes"])[0]["reason"].to_string();
    session.finish_answering(|_| Answer::Deny);
    reason
}

#[test]
fn given_in_advance_it_removes_the_sessions_own_wherever_it_lies() {
    let scratch = project();
    let script = "set -e; rm -rf absent node_modules
        mkdir -p new/deep old/new; echo a > new/deep/a; echo b >> new/deep/a; sed -i s/a/c/ new/deep/a
        for n in $(seq 40); do echo $n > new/$n; done; chmod +x new/1; touch new/2; ln new/3 new/twin
        cp -r old/file dist new; ln -s ../old new/link; mv new renamed; rm -rf renamed old/new
        git init -q clone; echo a > clone/a; git -C clone add a; rm -rf clone
        mkdir -p app/node_modules/a; echo a > app/node_modules/a/a; rm -rf app
        mkdir held; exec 3> held/log; echo a >&3; rm -rf held
        ln -s old link; rm -rf link
        mkdir -p ~/.cache/tool; echo a > ~/.cache/tool/a; rm -rf ~/.cache/tool
        shared=$(mktemp -d -p /tmp); echo a > $shared/a; rm -rf $shared; test ! -e $shared";
    let outcome = approved(&scratch, script).answering(Answer::Deny);
    outcome.succeeds().asks(&[]).says(OWN);
    for gone in [
        "node_modules",
        "renamed",
        "old/new",
        "clone",
        "app",
        "held",
        "link",
    ] {
        assert!(!scratch.exists(gone), "{gone}");
    }
    assert!(scratch.exists("old/file"));
    let log = scratch.zapbox(["log", "--json"]).run();
    log.shows(&format!("--approve {OWN}"));
}

#[test]
fn anything_older_still_asks() {
    for (script, kept) in [
        ("rm -rf old", "old/file"),
        ("rm -rf dist", "dist/file"),
        ("mkdir new; rm -rf new absent notes", "notes"),
        ("mkdir new; mv notes new; rm -rf new", "new/notes"),
        ("mkdir new; ln notes new; rm -rf new", "new/notes"),
        ("mv old new; rm -rf new", "new/file"),
        ("sed -i s/the/an/ notes; rm -rf notes", "notes"),
        (
            "mv notes node_modules/a; rm -rf node_modules",
            "node_modules/a/notes",
        ),
        ("mv old __pycache__; rm -rf __pycache__", "__pycache__/file"),
        (
            "echo Signature: 8a477f597d28d172789f06886806bc55 > old/CACHEDIR.TAG; rm -rf old",
            "old/file",
        ),
        ("ln -s old link; rm -rf link/", "old/file"),
        ("ln -s old link; rm -rf link/file", "old/file"),
        ("cd old; rm -rf /proc/self/cwd/file", "old/file"),
        ("echo old | xargs rm -rf", "old/file"),
    ] {
        let scratch = project();
        let outcome = approved(&scratch, script).answering(Answer::Deny);
        outcome.fails().asks(&[RULE]);
        assert!(scratch.exists(kept), "{script}");
    }
}

fn append(scratch: &Scratch, path: &str) {
    let file = OpenOptions::new().append(true).open(scratch.path(path));
    file.unwrap().write_all(b"the owner's\n").unwrap();
}

#[test]
fn the_owners_work_in_a_folder_of_the_sessions_asks() {
    let add = |scratch: &Scratch| drop(scratch.write("new/added", "the owner's"));
    let edit = |scratch: &Scratch| append(scratch, "new/a");
    type Work<'a> = &'a dyn Fn(&Scratch);
    let cases: [(Work, &str, &[&str]); 6] = [
        (&|_| (), "", &[]),
        (&add, "", &[RULE]),
        (&add, "echo more >> new/added;", &[RULE]),
        (&edit, "", &[RULE]),
        (&edit, "echo more >> new/a;", &[RULE]),
        (&edit, "sed -i s/a/b/ new/a;", &[RULE]),
    ];
    for (work, then, asked) in cases {
        let scratch = Scratch::new();
        // The next change has the journal take in that the file is closed.
        let script = format!(
            "mkdir new; echo a > new/a; mkdir other; echo ready; {AWAIT_GO}; {then} rm -rf new"
        );
        let mut session = approved(&scratch, &script).patient().spawn();
        session.wait_for_text("ready");
        work(&scratch);
        scratch.write("go", "");
        session.finish_answering(|_| Answer::Deny).asks(asked);
        assert_eq!(scratch.exists("new/a"), !asked.is_empty(), "{then}");
    }
}

#[test]
fn work_that_arrives_while_the_probe_waits_is_asked_about_anew() {
    let scratch = Scratch::new();
    let mut session = scratch.sh("mkdir new; rm -rf new").patient().spawn();
    let probe = session.probe();
    scratch.write("new/added", "the owner's");
    scratch.approve(&probe);
    session.finish_answering(|_| Answer::Deny).asks(&[RULE]);
    assert!(scratch.exists("new/added"));
}

#[test]
fn the_question_says_so_and_its_allowance_reaches_other_folders() {
    let scratch = project();
    let script = "mkdir -p a/new old/new; rm -rf a/new; rm -rf old/new; rm -rf old";
    let mut session = scratch.sh(script).patient().spawn();
    let (probe, row) = (session.probe(), &scratch.json(&["probes"])[0]);
    assert_eq!(probe.rule, RULE);
    assert!(row["reason"].to_string().contains(SAYS_OWN), "{row}");
    assert!(row["allowance"].to_string().contains(OWN), "{row}");
    let allow = scratch.zapbox(["approve", &probe.id, "--for", "session"]);
    allow.run().succeeds();
    session.finish_answering(|_| Answer::Deny).asks(&[RULE]);
    assert!(!scratch.exists("old/new") && scratch.exists("old/file"));
    let later = scratch.sh("rm -rf absent");
    later.answering(Answer::Deny).asks(&[RULE]);
}

#[test]
fn always_is_kept_for_later_sessions_and_is_offered_for_nothing_older() {
    let scratch = project();
    let mut session = scratch.sh("rm -rf old; rm -rf absent").patient().spawn();
    let always = |id: &str| scratch.zapbox(["approve", id, "--for", "always"]).run();
    let older = session.probe();
    always(&older.id).fails();
    scratch.deny(&older);
    always(&session.probe().id).succeeds();
    session.finish().succeeds();
    let saved = scratch.zapbox(["config", "get", "rules.approve"]).run();
    saved.shows(OWN);

    let later = scratch.sh("mkdir new; rm -rf new; rm -rf old");
    later.answering(Answer::Deny).asks(&[RULE]);
    assert!(!scratch.exists("new") && scratch.exists("old/file"));
}

#[test]
fn a_chat_session_has_it_from_the_configuration() {
    let scratch = project();
    let toml = format!("[rules]\napprove = [\"{OWN}\"]");
    let chat = Chat::configured(&scratch, ChatKind::Private, &toml);
    let topic = chat.start(QUIET);
    let sent = topic.send("run mkdir new; rm -rf new; rm -rf old");
    assert!(topic.probe_after(&sent).text.contains("rm -rf old"));
    assert!(!scratch.exists("new") && scratch.exists("old/file"));
}

#[test]
fn only_the_owners_file_gives_it_and_it_gives_no_whole_rule() {
    let scratch = Scratch::new();
    scratch.write(".zapbox.toml", format!("[rules]\napprove = [\"{OWN}\"]"));
    scratch.zapbox(["trust", "--yes"]).run();
    let outcome = scratch.sh("rm -rf absent").answering(Answer::Deny);
    outcome.asks(&[RULE]).says("rules.approve");
    scratch.configure(format!("[rules]\napprove = [\"{RULE}\"]"));
    scratch.sh("touch ran").run().fails().says(OWN);
    assert!(!scratch.exists("ran"));
}

#[test]
fn the_whole_rule_covers_both_kinds() {
    let scratch = project();
    let session = scratch.sh("rm -rf absent; rm -rf old");
    let outcome = session.options(["--approve", RULE]).answering(Answer::Deny);
    outcome.succeeds().asks(&[]);
    assert!(!scratch.exists("old"));
}

#[test]
fn without_the_broker_only_what_is_absent_counts() {
    let scratch = Scratch::new();
    let session = approved(&scratch, "rm -rf absent; mkdir new; rm -rf new");
    let outcome = session
        .options(["--files", "direct"])
        .answering(Answer::Deny);
    assert_eq!(outcome.asks(&[RULE]).probes()[0].action, "rm -rf new");
    assert!(scratch.exists("new"));
}

#[test]
fn the_reason_says_whether_undo_can_bring_it_back() {
    const LOST: &str = "cannot be taken back";
    let scratch = project();
    let kept = reason(&scratch, scratch.sh("rm -rf old"));
    assert!(
        kept.contains("can bring it back") && !kept.contains(LOST),
        "{kept}"
    );
    let direct = scratch.sh("rm -rf old").options(["--files", "direct"]);
    assert!(reason(&scratch, direct).contains(LOST));
    let partly = reason(&scratch, scratch.sh("rm -rf old node_modules"));
    assert!(
        partly.contains(LOST) && partly.contains("node_modules"),
        "{partly}"
    );

    scratch.sh("rm -rf old").answering(Answer::Approve);
    assert!(!scratch.exists("old"));
    scratch.zapbox(["undo", "--yes"]).run().succeeds();
    assert_eq!(scratch.read("old/file"), "the owner's\n");
}
