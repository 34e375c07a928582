//! The prompt shows the whole truth and takes only a fresh answer.

use zapbox_test_support::{Scratch, Tty, wait_until};

use crate::common::SHORT_TIMEOUT;
use crate::session::terminal::{enter, shell};

const COMMIT: &str = "git commit -q --allow-empty -m x";
const KEYS: &str = "y approve  n deny";
const TITLE: &str = "zapbox asks";

fn answer(tty: &mut Tty, keys: &str) {
    tty.wait_for_text(KEYS);
    tty.send(keys);
}

fn wait_until_gone(tty: &mut Tty) {
    tty.wait_for("the prompt to go", |tty| {
        (!tty.text().contains(TITLE)).then_some(())
    });
}

/// Types `keys`, and waits until the prompt has withdrawn its offer and made it again.
fn disturb(tty: &mut Tty, keys: &str) {
    let before = tty.transcript().len();
    tty.send(keys);
    tty.wait_for("the keys line again", |tty| {
        String::from_utf8_lossy(&tty.transcript()[before..])
            .contains(KEYS)
            .then_some(())
    });
}

#[test]
fn the_prompt_shows_the_probe_and_the_key_decides() {
    for (key, status, commits) in [("y", 0, 1), ("n", 126, 0), ("\x03", 126, 0)] {
        let scratch = Scratch::new();
        let mut tty = scratch.sh(COMMIT).tty();
        let probe = tty.probe();
        tty.wait_for_text(KEYS);
        for part in [
            COMMIT,
            &probe.id,
            &probe.cwd,
            "floor:git-commit",
            "Reason",
            "in 15 min",
        ] {
            assert!(tty.text().contains(part), "{part} in {}", tty.text());
        }
        assert!(tty.transcript().contains(&0x07), "the bell");
        tty.send(key);
        assert_eq!((tty.finish(), scratch.commits()), (status, commits));
        assert!(!tty.text().contains(TITLE));
    }
}

#[test]
fn neither_the_answer_nor_its_enter_reaches_the_agent() {
    let scratch = Scratch::new();
    let mut tty = scratch
        .sh(&format!("{COMMIT}; echo next; read line; echo got-$line-"))
        .tty();
    answer(&mut tty, "y\r");
    tty.wait_for_text("next");
    tty.send("word\r");
    tty.wait_for_text("got-word-");
    assert_eq!(scratch.commits(), 1);
}

#[test]
fn type_ahead_replies_pastes_and_sentences_approve_nothing() {
    let scratch = Scratch::new();
    let mut tty = scratch.sh(&format!("printf 'y\\ny\\n'; {COMMIT}")).tty();
    tty.send("y\ry\ry");
    tty.wait_for_text(KEYS);
    for input in [
        "\x1b[?2026;2$y\r",
        "\x1b]ly\x1b\\\r",
        "\x1b[200~y\r\x1b[201~",
        "you may\r",
        "okay\r",
    ] {
        disturb(&mut tty, input);
        assert_eq!(
            (scratch.probes().len(), scratch.commits()),
            (1, 0),
            "{input:?}"
        );
    }
    // A reply whose last byte comes late.
    tty.send("\x1b[?2026;2$");
    tty.wait_for_text("keyboard is quiet");
    disturb(&mut tty, "y");
    assert_eq!(scratch.probes().len(), 1);

    tty.send("y");
    assert_eq!((tty.finish(), scratch.commits()), (0, 1));
}

#[test]
fn the_agent_cannot_draw_over_the_prompt() {
    let scratch = Scratch::new();
    let painter = r"until test -e go; do sleep 0.05; done; printf '\033[2Jforged\n'; touch painted";
    let mut tty = scratch.sh(&format!("({painter}) & {COMMIT}")).tty();
    tty.wait_for_text(KEYS);
    scratch.write("go", "");
    wait_until("the agent has written", || scratch.exists("painted"));
    disturb(&mut tty, "x");
    assert!(tty.text().contains(COMMIT) && !tty.text().contains("forged"));
    tty.send("n");
    tty.wait_for_text("forged");
}

#[test]
fn control_characters_in_a_command_are_shown_and_not_obeyed() {
    let scratch = Scratch::new();
    let message = "a\x1b[2J\rb\u{202e}c\u{200b}d\ne";
    let mut tty = scratch
        .session(["git", "commit", "-m", message])
        .tty_sized(24, 200);
    let probe = tty.probe();
    tty.wait_for_text(KEYS);
    let text = tty.text();
    assert!(
        text.contains(&probe.action) && text.contains(TITLE),
        "{text}"
    );
    assert!(
        probe.action.is_ascii() && probe.action.contains("[2J"),
        "{text}"
    );
}

#[test]
fn a_long_command_must_be_read_to_its_end() {
    let scratch = Scratch::new();
    let message = format!("{}\tTHE-END", "padding.".repeat(100));
    let mut tty = scratch
        .session(["git", "commit", "--allow-empty", "-m", &message])
        .tty_sized(12, 50);
    tty.wait_for_text("b back  n deny");
    assert!(tty.text().contains("the text is cut") && !tty.text().contains("y approve"));
    let before = tty.transcript().len();
    tty.send("y\r");
    tty.wait_for("the keys line again", |tty| {
        String::from_utf8_lossy(&tty.transcript()[before..])
            .contains("n deny")
            .then_some(())
    });
    assert_eq!((scratch.probes().len(), scratch.commits()), (1, 0));

    let mut seen = String::new();
    for page in 1.. {
        let text = tty.wait_for("the whole page", |tty| {
            let text = tty.text();
            let (_, foot) = text.split_once(&format!("Page {page} of"))?;
            let says_which = foot.contains(": the end") || foot.contains("cut here");
            (says_which && foot.contains("n deny")).then_some(text)
        });
        seen.extend(text.lines().skip(2).take(7).filter_map(|row| row.get(10..)));
        if text.contains(": the end") {
            break;
        }
        tty.send(" ");
    }
    assert!(seen.contains(&tty.probe().action), "{seen}");
    answer(&mut tty, "y");
    assert_eq!((tty.finish(), scratch.commits()), (0, 1));
}

#[test]
fn a_resize_redraws_the_prompt_and_then_reaches_the_agent() {
    let scratch = Scratch::new();
    let mut tty = scratch.sh(&format!("{COMMIT}; stty size")).tty_sized(4, 18);
    tty.wait_for_text("Enlarge the window");
    tty.resize(30, 100);
    tty.wait_for_text(COMMIT);
    answer(&mut tty, "y");
    tty.wait_for_text("30 100");
}

#[test]
fn the_prompt_names_the_folder_behind_a_link() {
    let scratch = Scratch::new();
    let real = scratch.mkdir("real");
    scratch.symlink(&real, "link");
    let mut tty = scratch.sh(&format!("cd link && {COMMIT}")).tty();
    tty.wait_for_text(&format!("Folder    {}", real.display()));
}

#[test]
fn both_screens_come_back_as_they_were() {
    for switch in ["", r"\033[?1049h"] {
        let scratch = Scratch::new();
        let picture =
            r"\033[2;9r\033[3;4H\033[1;32mgreen\033[?25l\033[?1002;1006h\033[8m\033[5;6H+";
        let script = format!(
            "stty -echo; echo below; printf '{switch}{picture}'; read go; {COMMIT} >/dev/null 2>&1; read go"
        );
        let mut tty = scratch.sh(&script).tty();
        tty.wait_for_text("     +");
        let before = tty.screen();
        tty.send("\r");
        tty.wait_for_text(KEYS);
        assert!(!tty.text().contains("green"));
        assert_eq!(tty.screen().mouse_protocol_mode(), Default::default());
        tty.send("y");
        tty.wait_for("the old screen", |tty| {
            let now = tty.screen();
            let same = now.state_formatted() == before.state_formatted();
            (same && now.alternate_screen() == before.alternate_screen()).then_some(())
        });
        wait_until("the commit is made", || scratch.commits() == 1);
    }
}

#[test]
fn probes_are_asked_in_turn_and_go_when_answered_elsewhere() {
    let scratch = Scratch::new();
    let mut tty = scratch
        .sh(&format!("{COMMIT}1 & {COMMIT}2; wait; read line"))
        .tty();
    tty.wait_for_text("1 more waiting");
    let mut probes = scratch.probes();
    probes.sort_by_key(|probe| !tty.text().contains(&probe.id));
    scratch.deny(&probes[0]);
    tty.wait_for_text(&probes[1].id);
    assert!(!tty.text().contains("more waiting"));
    scratch.approve(&probes[1]);
    wait_until_gone(&mut tty);
    wait_until("the commit is made", || scratch.commits() == 1);
}

#[test]
fn an_expired_prompt_goes_away() {
    let scratch = Scratch::new();
    let session = scratch.sh(&format!("{COMMIT}; echo status-$?; read line"));
    let mut tty = session.options(["--probe-timeout", SHORT_TIMEOUT]).tty();
    tty.wait_for_text("status-126");
    assert!(String::from_utf8_lossy(&tty.transcript()).contains(TITLE));
    assert!(!tty.text().contains(TITLE));
    assert_eq!(scratch.commits(), 0);
}

#[test]
fn with_no_terminal_a_probe_is_one_line_on_stderr() {
    let scratch = Scratch::new();
    let mut running = scratch
        .sh(&format!("{COMMIT} 2>/dev/null"))
        .patient()
        .spawn();
    let probe = running.probe();
    running.wait_for_text(&format!("zapbox deny {}", probe.id));
    scratch.approve(&probe);
    let stderr = running.finish().stderr;
    let lines: Vec<_> = stderr
        .lines()
        .filter(|line| line.contains(&probe.id))
        .collect();
    let [line] = lines[..] else {
        panic!("{stderr}")
    };
    assert!(
        [COMMIT, "floor:git-commit", "zapbox approve"]
            .iter()
            .all(|part| line.contains(part))
    );
}

#[test]
fn a_background_job_announces_its_probe_and_prompts_after_fg() {
    let scratch = Scratch::new();
    let mut shell = shell(&scratch);
    enter(&mut shell, &format!("$ZB run -- {COMMIT} &"));
    shell.wait_for_text("zapbox: probe");
    assert!(!shell.text().contains(TITLE));
    shell.send("fg\r");
    answer(&mut shell, "y");
    wait_until("the commit is made", || scratch.commits() == 1);
}

#[test]
fn a_pipeline_borrows_the_keyboard_for_the_prompt() {
    let scratch = Scratch::new();
    let script = format!("echo data | $ZB run -- sh -c '{COMMIT}; cat' | cat >out");
    let mut tty = scratch.bare_sh(&script).tty();
    answer(&mut tty, "y");
    assert_eq!((tty.finish(), scratch.commits()), (0, 1));
    assert_eq!(scratch.read("out"), "data\n");
}
