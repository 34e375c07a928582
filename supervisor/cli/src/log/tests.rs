use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fastrand::Rng;
use jiff::civil::{Time, date};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use serde_json::Value;
use zapbox_base::Shown;
use zapbox_store::{Action, Kind, LedgerEntry, Numbered};

use super::line::Lines;
use super::{Row, json, moment};

/// 08:00 UTC, on the morning after the clocks went forward.
fn now() -> ZonedDateTime {
    let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
    "2026-03-29T08:00:00Z"
        .parse::<Timestamp>()
        .unwrap()
        .to_zoned_datetime(zone)
}

fn since(text: &str) -> Result<SystemTime, String> {
    moment::parse(text, Time::MIN, &now())
}

fn utc(text: &str) -> Result<SystemTime, String> {
    Ok(text.parse::<Timestamp>().unwrap().try_into().unwrap())
}

fn noise(rng: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(..most))
        .map(|_| pieces[rng.usize(..pieces.len())])
        .collect()
}

#[test]
fn moments_are_read_as_people_write_them() {
    for (text, expected) in [
        ("90", "2026-03-29T07:58:30Z"),
        (" 8H ", "2026-03-29T00:00:00Z"),
        ("2d ago", "2026-03-27T08:00:00Z"),
        ("9:15", "2026-03-29T07:15:00Z"),
        ("23:30", "2026-03-28T22:30:00Z"),
        ("23:30:10", "2026-03-28T22:30:10Z"),
        ("2026-03-01", "2026-02-28T23:00:00Z"),
        ("2026-07-01 23:30", "2026-07-01T21:30:00Z"),
        ("2026-03-01t23:30:00z", "2026-03-01T23:30:00Z"),
        ("2026-03-01T23:30:00.250-05:00", "2026-03-02T04:30:00.250Z"),
        ("1900-01-01", "1970-01-01T00:00:00Z"),
    ] {
        assert_eq!(since(text), utc(expected), "{text}");
    }
    let until = |text| moment::parse(text, Time::MAX, &now());
    assert_eq!(until("2026-03-01"), utc("2026-03-01T22:59:59.999999999Z"));
    assert_eq!(until("2026-03-01 00:00"), utc("2026-02-28T23:00:00Z"));
    for text in ["", "soon", "-1h", "25:00", "2026-02-30", "03/01/2026", "2y"] {
        assert!(since(text).is_err(), "{text}");
    }
}

#[test]
fn any_moment_reads_back_and_no_text_panics() {
    let mut rng = Rng::with_seed(8);
    let pieces = [
        "2026", "9999", "-", "12", "31", "T", " ", ":", "59", "Z", "+", "h", " ago", "é", "[", ".",
    ];
    for _ in 0..3000 {
        let time = UNIX_EPOCH + Duration::from_millis(rng.u64(..4_000_000_000_000));
        assert_eq!(since(&zapbox_base::time::precise_timestamp(time)), Ok(time));

        let day = date(rng.i16(1971..2100), rng.i8(1..=12), rng.i8(1..=28)).to_string();
        let length = moment::parse(&day, Time::MAX, &now())
            .unwrap()
            .duration_since(since(&day).unwrap());
        assert!(
            (22..=24).contains(&(length.unwrap().as_secs() / 3600)),
            "{day}"
        );

        let text = noise(&mut rng, &pieces, 10);
        match since(&text) {
            Ok(time) => assert!(time >= UNIX_EPOCH, "{text}"),
            Err(problem) => assert!(problem.contains("is not a moment"), "{text}"),
        }
    }
}

/// Any kind of entry, with hostile text wherever text can be.
fn hostile_row(rng: &mut Rng) -> (Row, String) {
    let pieces = [
        "git ",
        "\n",
        "\r",
        "\x1b[2J",
        "\u{9b}",
        "\x7f",
        "\u{202e}",
        "\u{e0041}",
        "漢字",
        "\"",
        "\\",
        "\0",
    ];
    let (text, number) = (noise(rng, &pieces, 40), rng.u64(..) >> rng.u32(..64));
    let event = serde_json::json!({
        "event": rng.choice(["start", "end", "action", "ask", "answer", "pruned", "newer"]),
        "agent": text, "project": text, "argv": {"text": text}, "protections": [], "missing": [text],
        "policy": text, "posture": text, "version": text, "status": 3, "seconds": number,
        "files_changed": number, "kind": "command", "action": {"text": text}, "cwd": text,
        "verdict": "deny", "rule": text, "reason": text, "count": number, "probe": text,
        "outcome": text, "by": text, "medium": text, "waited_ms": number, "span": text,
        "entries": number, "before": number, "through": number, "through_hash": text, "seq": 0,
    });
    let entry = LedgerEntry {
        time: UNIX_EPOCH + Duration::from_millis(number),
        session: noise(rng, &pieces, 5),
        event: serde_json::from_value(event).unwrap(),
    };
    let row = Row {
        numbered: Numbered {
            seq: 7,
            hash: String::new(),
            entry,
        },
        about: Some((Kind::Command, Action::Text(text.clone()))),
    };
    (row, text)
}

#[test]
fn any_entry_is_one_visible_line_that_fits_and_owns_up_to_a_cut() {
    let mut rng = Rng::with_seed(8);
    for _ in 0..2000 {
        let (row, text) = hostile_row(&mut rng);
        let whole = Lines::new(None).render(&row);
        let whole = without_colour(whole.strip_suffix('\n').unwrap());
        assert!(whole.chars().all(Shown::is_visible), "{whole:?}");

        let columns = rng.usize(50..200);
        let mut lines = Lines::new(Some(columns));
        assert_eq!(
            lines.render(&row).lines().count(),
            2,
            "a heading, then the entry"
        );
        let line = without_colour(lines.render(&row).strip_suffix('\n').unwrap());
        assert!(line.chars().all(Shown::is_visible), "{line:?}");
        let size = |cells: usize| std::num::NonZero::new(cells as u16).unwrap();
        let mut screen = vt100::Parser::new(size(2), size(columns), 0);
        screen.process(line.as_bytes());
        assert_eq!(
            screen.screen().cursor_position().0,
            0,
            "{line:?} in {columns}"
        );
        assert_eq!(line.contains("...(+"), lines.cut_any, "{line:?}");

        let json = json::entry(&row);
        assert!(json.chars().all(Shown::is_visible), "{json:?}");
        let read: Value = serde_json::from_str(&json).unwrap();
        assert_eq!((&read["seq"], &read["action"]), (&7.into(), &text.into()));
    }
}

/// The tests may themselves run at a terminal.
fn without_colour(line: &str) -> String {
    let codes = ["", "2", "31", "32", "33"];
    codes.iter().fold(line.to_owned(), |line, code| {
        line.replace(&format!("\x1b[{code}m"), "")
    })
}
