use std::time::{Duration, Instant, SystemTime};

use zapbox_store::{Answer, Probe, Span};

use super::{emulator, mix, seeds};
use crate::terminal::keys::Keyboard;
use crate::terminal::layout::{KeyHint, Layout, notice, paint};
use crate::terminal::prompt::Prompt;

const MINUTE: Duration = Duration::from_secs(60);
const DENY: Option<Answer> = Some(Answer::DENY);

fn probe(action: &str) -> Probe {
    Probe {
        id: "0123456789ab".into(),
        session: "session".into(),
        rule: "floor:rm-rf".into(),
        reason: "It deletes a whole folder".into(),
        action: action.into(),
        cwd: "/project".into(),
        allowance: "floor:rm-rf under /project".into(),
        stake: None,
        send_at: SystemTime::UNIX_EPOCH,
        deadline: SystemTime::UNIX_EPOCH,
    }
}

/// Types each text after its pause in milliseconds, then waits. Returns the first answer.
fn answer_to(action: &str, size: (u16, u16), typing: &[(u64, &str)]) -> Option<Answer> {
    let mut now = Instant::now();
    let mut keyboard = Keyboard::new(now);
    let mut prompt = Prompt::new(&probe(action), size, now);
    let reads = typing
        .iter()
        .chain(&[(1000, "")])
        .flat_map(|&(pause, text)| std::iter::repeat_n("", pause as usize / 50).chain([text]));
    for read in reads {
        prompt.rows(MINUTE, 0);
        now += Duration::from_millis(if read.is_empty() { 50 } else { 0 });
        let keys = keyboard.read(read.as_bytes(), now);
        if let Some(answer) = prompt.handle_keys(&keys, keyboard.is_between_keys(), now) {
            return Some(answer);
        }
    }
    None
}

#[test]
fn only_a_key_that_stands_alone_answers() {
    let cases: [(&[(u64, &str)], _); 10] = [
        (&[(500, "y")], Some(Answer::Approve)),
        (&[(500, "y\r")], Some(Answer::Approve)),
        (&[(500, "\x1b[?1;2$y"), (0, "y")], Some(Answer::Approve)),
        (&[(500, "x"), (500, "y")], Some(Answer::Approve)),
        (&[(500, "n")], DENY),
        (&[(0, "\x03")], DENY),
        (&[(100, "y")], None),
        (&[(500, "x"), (300, "y\r")], None),
        (&[(500, "y"), (150, "o"), (150, "u")], None),
        (&[(500, "\x1b[?1;2$"), (2000, "y")], None),
    ];
    for (typing, answer) in cases {
        assert_eq!(
            answer_to("rm -rf src", (24, 80), typing),
            answer,
            "{typing:?}"
        );
    }
}

#[test]
fn an_allowance_needs_enter_and_a_reason_can_be_edited() {
    let answer = |typing| answer_to("rm -rf src", (24, 80), typing);
    assert_eq!(
        answer(&[(500, "t"), (900, "\r")]),
        Some(Answer::Allow(Span::TEN_MINUTES))
    );
    assert_eq!(answer(&[(500, "s\r")]), Some(Answer::Allow(Span::Session)));
    assert_eq!(answer(&[(500, "s")]), None);
    assert_eq!(answer(&[(500, "s"), (900, "top\r")]), None);
    let reason = Some("yes, später".to_owned());
    assert_eq!(
        answer(&[(500, "r"), (500, "yes, späteré\x7f\r")]),
        Some(Answer::deny(reason))
    );
}

#[test]
fn steady_typing_never_answers() {
    for mut rng in seeds() {
        let mut typing = vec![
            (rng.u64(..2000), ["y", "n", "a"][rng.usize(..3)]),
            (rng.u64(..250), "o"),
        ];
        typing.extend((0..20).map(|_| (rng.u64(..400), ["y", "n", " ", "\r"][rng.usize(..4)])));
        assert_eq!(
            answer_to("rm -rf src", (24, 80), &typing),
            None,
            "{typing:?}"
        );
    }
}

#[test]
fn approval_needs_every_page_drawn() {
    let three_pages = "x".repeat(70 * 40);
    let answer = |typing| answer_to(&three_pages, (24, 80), typing);
    assert_eq!(answer(&[(500, "y")]), None);
    assert_eq!(answer(&[(500, "    "), (500, "y")]), None);
    assert_eq!(answer(&[(500, " "), (50, " "), (50, "y")]), None);
    assert_eq!(
        answer(&[(500, " "), (50, " "), (500, "y")]),
        Some(Answer::Approve)
    );
    assert_eq!(answer(&[(500, "n")]), DENY);
    assert_eq!(answer_to("rm", (3, 10), &[(500, " "), (500, "y")]), None);
}

#[test]
fn the_pages_show_the_whole_command_in_any_window() {
    for mut rng in seeds() {
        let size = (rng.u16(6..30), rng.u16(20..100));
        let action = mix(
            &mut rng,
            &[
                "rm",
                "-rf",
                "漢字",
                "é",
                "🦀",
                "'",
                "\\n",
                "/long/path/name",
            ],
            200,
        );
        let layout = Layout::new(&probe(&action), size);
        let mut terminal = emulator(size);
        let (mut drawn, mut seen) = (Vec::new(), String::new());
        for page in 0..layout.pages() {
            let rows = layout.rows(page, KeyHint::Approval, MINUTE, rng.usize(..3));
            terminal.process(paint(&drawn, &rows, true).as_bytes());
            let screen: Vec<_> = terminal.screen().rows(0, size.1).collect();
            let [_, _, text @ .., _, cut, keys] = &screen[..rows.len()] else {
                panic!("{screen:?}")
            };
            seen.extend(text.iter().map(|row| &row[10..]));
            assert_eq!(cut.starts_with("Page"), layout.pages() > 1);
            assert!(keys.starts_with("y approve  n deny"));
            drawn = rows;
        }
        assert!(
            seen.starts_with(&format!("{action}/projectfloor:rm-rf")),
            "{size:?} {seen}"
        );
    }
}

#[test]
fn no_field_reaches_the_terminal_as_a_control() {
    let hostile = [
        "\x1b[2J", "\r", "\n", "\t", "\u{9b}", "\u{202e}", "\u{200b}", "\x7f",
    ];
    for mut rng in seeds() {
        let text = mix(&mut rng, &hostile, 6);
        let probe = Probe {
            rule: text.clone(),
            reason: text.clone(),
            cwd: text.clone(),
            ..probe(&text)
        };
        let layout = Layout::new(&probe, (rng.u16(1..40), rng.u16(1..100)));
        let shown = layout.rows(0, KeyHint::Wait, MINUTE, 0).concat() + &notice(&probe);
        assert!(
            shown.bytes().all(|byte| (b' '..=b'~').contains(&byte)),
            "{shown:?}"
        );
    }
}
