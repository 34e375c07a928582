//! `zapbox log` shows what happened, to people and to programs, and says whether it is whole.

use serde_json::Value;
use zapbox_test_support::telegram::ChatKind;
use zapbox_test_support::vt100::Color;
use zapbox_test_support::{AGENT, Answer, Chat, Scratch, Signal, wait_until};

use crate::chat::start::QUIET;
use crate::common::COMMIT;

fn parsed(lines: &str) -> Vec<Value> {
    let whole = lines
        .split_inclusive('\n')
        .filter(|line| line.ends_with('\n'));
    whole
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn entries(scratch: &Scratch, options: &[&str]) -> Vec<Value> {
    parsed(
        &scratch
            .zapbox(["log", "--json"])
            .args(options)
            .run()
            .succeeds()
            .stdout,
    )
}

fn each<'a>(entries: &'a [Value], field: &str) -> Vec<&'a str> {
    entries
        .iter()
        .filter_map(|entry| entry[field].as_str())
        .collect()
}

/// A script that issues `count` commands, each with its own number.
fn numbered_commands(count: usize) -> String {
    format!("i=0; while [ $i -lt {count} ]; do i=$((i+1)); /bin/true n$i; done")
}

#[test]
fn filters_choose_entries_and_an_answer_names_what_was_asked() {
    let scratch = Scratch::new();
    scratch
        .zapbox(["log"])
        .run()
        .succeeds()
        .says("no such entry");
    scratch.sh(COMMIT).answering(Answer::Deny).fails();
    scratch.sh("/bin/true second").run().succeeds();

    let all = entries(&scratch, &[]);
    for (entry, seq) in all.iter().zip(1..) {
        assert_eq!(entry["seq"], seq);
        assert!(
            entry
                .as_object()
                .unwrap()
                .values()
                .all(|it| !it.is_object()),
            "{entry}"
        );
    }
    let denied = entries(&scratch, &["--verdict", "DENY"]);
    assert_eq!(each(&denied, "event"), ["answer"]);
    assert_eq!(each(&denied, "rule"), ["floor:git-commit"]);
    assert!(
        each(&denied, "action")[0].starts_with("git commit"),
        "{denied:?}"
    );
    assert_eq!(
        each(&entries(&scratch, &["--verdict", "ask"]), "probe"),
        each(&denied, "probe")
    );

    let start = all
        .iter()
        .rposition(|entry| entry["event"] == "start")
        .unwrap();
    let (id, time) = (each(&all, "session")[start], each(&all, "time")[start]);
    for options in [&[&id[..8]][..], &["--session", id], &["--since", time]] {
        assert_eq!(entries(&scratch, options), all[start..], "{options:?}");
    }
    assert_eq!(
        entries(&scratch, &["--until", each(&all, "time")[start - 1]]),
        all[..start]
    );
    assert_eq!(
        entries(&scratch, &["--since", "1h", "--until", "2999-01-01"]),
        all
    );
    assert!(entries(&scratch, &["--until", "1h"]).is_empty());
    assert_eq!(entries(&scratch, &["-n", "2"]), all[all.len() - 2..]);

    let log = |options: &[&str]| scratch.zapbox(["log"]).args(options).run();
    log(&["--since", "soon"]).exits(2).says("is not a moment");
    log(&["--since", "1h", "--until", "2h"])
        .exits(1)
        .says("swap them");
    log(&["nonesuch"]).exits(1).says("nonesuch");
}

#[test]
fn a_terminal_gets_a_page_that_fits_and_a_pipe_gets_everything_in_local_time() {
    let scratch = Scratch::new();
    let hostile = format!(
        "/bin/true \"$(printf '\\033[2J\\nforged')\" {}",
        "long ".repeat(40)
    );
    scratch
        .sh(&format!("{}; {hostile}", numbered_commands(40)))
        .run()
        .succeeds();

    let mut tty = scratch.zapbox(["log"]).tty_sized(20, 80);
    assert_eq!(tty.finish(), 0);
    let screen = tty.text();
    for expected in [
        "earlier entries are left out",
        "true n40",
        "x1b[2J",
        "...(+",
        "lines are cut",
    ] {
        assert!(screen.contains(expected), "{expected} in {screen}");
    }
    assert!(!String::from_utf8_lossy(&tty.transcript()).contains("true n20"));
    let mut tty = scratch
        .zapbox(["log", "--all"])
        .env("NO_COLOR", "1")
        .tty_sized(20, 80);
    assert_eq!(tty.finish(), 0);
    let transcript = String::from_utf8(tty.transcript()).unwrap();
    assert!(
        transcript.contains("true n20") && !transcript.contains('\x1b'),
        "{transcript}"
    );

    let all = entries(&scratch, &[]);
    let piped = scratch.zapbox(["log"]).env("TZ", "XYZ-9").run();
    piped
        .succeeds()
        .shows(&"long ".repeat(39))
        .never_says("\x1b");
    assert_eq!(piped.stdout.lines().count(), all.len());
    let hour = |time: &str| time[11..13].parse::<u32>().unwrap();
    assert_eq!(hour(&piped.stdout), (hour(each(&all, "time")[0]) + 9) % 24);
}

#[test]
fn a_terminal_gets_each_verdict_in_its_colour_and_the_agents_words_in_none() {
    const GREEN: Color = Color::Idx(2);
    const YELLOW: Color = Color::Idx(3);
    const RED: Color = Color::Idx(1);
    let scratch = Scratch::new();
    for answer in [Answer::Approve, Answer::Deny] {
        scratch.sh(COMMIT).answering(answer);
    }
    for (term, is_coloured) in [("xterm-256color", true), ("dumb", false)] {
        let mut tty = scratch.zapbox(["log"]).env("TERM", term).tty_sized(24, 200);
        assert_eq!(tty.finish(), 0);
        let (screen, text) = (tty.screen(), tty.text());
        for (word, colour) in [(" ask ", YELLOW), (" approved ", GREEN), (" denied ", RED)] {
            let (row, line) = (0..)
                .zip(text.lines())
                .find(|(_, line)| line.contains(word))
                .unwrap();
            let colour_of = |part| {
                let column = u16::try_from(line.find(part).unwrap() + 1).unwrap();
                screen.cell(row, column).unwrap().fgcolor()
            };
            let expected = if is_coloured { colour } else { Color::Default };
            assert_eq!(
                (colour_of(word), colour_of(COMMIT)),
                (expected, Color::Default),
                "{line}"
            );
        }
    }
}

#[test]
fn following_misses_nothing_and_repeats_nothing() {
    let scratch = Scratch::new();
    scratch.sh("/bin/true before").run().succeeds();
    let mut follower = scratch.zapbox(["log", "--json", "--follow"]).spawn();
    follower.wait_for_text("before");
    // Together they fill more than one page.
    for session in [(); 2].map(|()| scratch.sh(&numbered_commands(550)).spawn()) {
        session.finish().succeeds();
    }
    let all = entries(&scratch, &[]);
    assert_eq!(all.last().unwrap()["seq"], all.len());
    assert!(all.len() > 1100);
    assert_eq!(entries(&scratch, &["-n", "1050"]), all[all.len() - 1050..]);
    follower.wait_for("every entry", |it| {
        (it.stdout().lines().count() >= all.len() && it.stdout().ends_with('\n')).then_some(())
    });
    assert_eq!(parsed(&follower.stdout()), all);
    follower.signal(Signal::SIGTERM);

    let script = format!(
        "set -o pipefail; {} log --json | head -1",
        scratch.binary().display()
    );
    assert_eq!(
        scratch
            .bare(["bash", "-c", &script])
            .run()
            .succeeds()
            .stderr,
        ""
    );
}

#[test]
fn a_conversations_id_covers_the_sessions_that_it_resumes_in() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    scratch.scripted_agent(AGENT, &[]);
    chat.start(QUIET).ask("say bye\nquit", "bye");
    wait_until("the session rests", || chat.hosts().is_empty());
    let id = each(&entries(&scratch, &[]), "session")[0].to_owned();
    let mut follower = scratch.zapbox(["log", "--json", "--follow", &id]).spawn();
    follower.wait_for_text("\"end\"");

    scratch.sh("/bin/true stranger").run().succeeds();
    chat.main().ask("say again\nquit", "again");
    follower.wait_for("the second end", |it| {
        (each(&parsed(&it.stdout()), "event")
            .iter()
            .filter(|it| **it == "end")
            .count()
            == 2)
            .then_some(())
    });
    let shown = entries(&scratch, &[&id]);
    assert_eq!(parsed(&follower.stdout()), shown);
    assert!(!follower.stdout().contains("stranger"));
    let mut sessions = each(&shown, "session");
    sessions.dedup();
    assert_eq!(sessions.len(), 2);
    follower.signal(Signal::SIGTERM);
}

#[test]
fn a_noted_head_exposes_a_forged_chain_that_verifies_by_itself() {
    let (scratch, forger) = (Scratch::new(), Scratch::new());
    scratch.sh("/bin/true real").run().succeeds();
    let all = entries(&scratch, &[]);
    let head = each(&all, "hash").pop().unwrap();
    let verify = |options: &[&str]| scratch.zapbox(["log", "verify"]).args(options).run();
    verify(&[])
        .succeeds()
        .shows(&format!("{} entries", all.len()))
        .shows(head);
    scratch.sh("/bin/true later").run().succeeds();
    verify(&["--head", &format!("{}\r\n", head.to_uppercase())])
        .succeeds()
        .shows(&format!("is entry {}", all.len()));
    verify(&["--head", &head[..8]])
        .exits(2)
        .says("64 hex digits");

    forger.sh("/bin/true forged").run().succeeds();
    std::fs::remove_dir_all(scratch.state()).unwrap();
    std::fs::rename(forger.state(), scratch.state()).unwrap();
    verify(&[]).succeeds();
    verify(&["--head", head]).exits(1).shows("rewritten");
    verify(&["--json", "--head", head])
        .exits(1)
        .shows(r#""ok":false"#);
}

#[test]
fn inside_a_session_the_ledger_is_closed() {
    let scratch = Scratch::new();
    for command in ["", "verify", "report", "rescan"] {
        let script = format!("{} log {command}", scratch.binary().display());
        scratch
            .sh(&script)
            .run()
            .exits(1)
            .says("state is closed to sessions");
        scratch.bare_sh(&script).run().succeeds();
    }
}
