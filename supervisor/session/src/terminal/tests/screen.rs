use zapbox_test_support::Fuzzer;

use super::{emulator, mix, reads, seeds};
use crate::terminal::layout::paint;
use crate::terminal::modes::Modes;
use crate::terminal::scanner::{LONGEST_SEQUENCE, Piece, Scanner};
use crate::terminal::screen::Screen;

const SIZE: (u16, u16) = (8, 30);
const OUTPUT: [&str; 22] = [
    "text ",
    "漢é",
    "\r\n",
    "\x1b[1;31m",
    "\x1b[8m",
    "\x1b[m",
    "\x1b[3;5H",
    "\x1b[K",
    "\x1b[2;6r",
    "\x1b[r",
    // As programs do it. Terminals differ on what else carries from one screen to the other.
    "\x1b[r\x1b[m\x1b[?1049h\x1b[H",
    "\x1b[r\x1b[?1049h\x1b[?1049l\x1b[r",
    "\x1b[?25l",
    "\x1b[?25h",
    "\x1b[?1002;1006h",
    "\x1b[?1002l",
    "\x1b[?2004h",
    "\x1b[?2004l",
    "\x1b[>1u",
    "\x1b[<u",
    "\x1b[>4;2m",
    "\x1b]0;title\x07",
];

fn modes_after(reads: &[&[u8]]) -> (Modes, Vec<u8>) {
    let (mut scanner, mut modes) = (Scanner::default(), Modes::default());
    for read in reads {
        scanner.scan(read, |piece| {
            if let Piece::Sequence(sequence) = piece {
                modes.apply(sequence);
            }
        });
    }
    (modes, scanner.unfinished().to_vec())
}

#[test]
fn fuzz_no_output_hides_the_prompt_or_depends_on_where_reads_end() {
    let words = "\x1b|\x1b[|\x1b[?|\x1b]|\x1bP|\x1b(|\x1b\\|\x1bc|\x07|\x18|\x0e|\x0f|\n|;|:|>|<|0|2|4|6|47|1049|65535|\
        h|l|m|r|u|H|L|S|@|b|漢|\u{301}|\u{9b}";
    let mut rng = fastrand::Rng::with_seed(1);
    Fuzzer::new(OUTPUT, words.split('|').chain(OUTPUT)).bytes(1000, |output| {
        let (modes, unfinished) = modes_after(&[output]);
        assert!(unfinished.len() <= LONGEST_SEQUENCE);
        assert_eq!(modes_after(&reads(&mut rng, output)), (modes, unfinished));

        let (mut screen, mut terminal) = (Screen::new(SIZE), emulator(SIZE));
        screen.watch(output);
        terminal.process(output);
        terminal.process(&screen.cover());
        terminal.process(paint(&[], &["the".into(), "prompt".into()], true).as_bytes());
        assert_eq!(terminal.screen().contents(), "the\nprompt");
        screen.uncover();
        assert_eq!(modes_after(&[output, &screen.tidy()]), Default::default());
        !screen.is_mid_sequence()
    });
}

#[test]
fn a_prompt_at_any_byte_leaves_no_trace() {
    for mut rng in seeds() {
        let output = mix(&mut rng, &OUTPUT, 40);
        // Not inside a character, for which an interrupted terminal shows a replacement.
        let (before, after) =
            output.split_at(output.floor_char_boundary(rng.usize(..output.len())));
        let (mut screen, mut terminal, mut undisturbed) =
            (Screen::new(SIZE), emulator(SIZE), emulator(SIZE));
        reads(&mut rng, before.as_bytes())
            .into_iter()
            .for_each(|read| screen.watch(read));
        terminal.process(before.as_bytes());

        terminal.process(&screen.cover());
        terminal.process(paint(&[], &["the".into(), "prompt".into()], true).as_bytes());
        assert_eq!(terminal.screen().contents(), "the\nprompt", "{before:?}");
        assert_eq!(
            terminal.screen().mouse_protocol_mode(),
            vt100::MouseProtocolMode::None
        );
        terminal.process(&screen.uncover());

        terminal.process(after.as_bytes());
        undisturbed.process(output.as_bytes());
        let look = |terminal: &vt100::Parser| {
            let screen = terminal.screen();
            let rows: Vec<_> = screen
                .rows(0, SIZE.1)
                .map(|row| row.trim_end().to_owned())
                .collect();
            let modes = (
                screen.alternate_screen(),
                screen.hide_cursor(),
                screen.input_mode_formatted(),
            );
            (
                rows,
                modes,
                screen.cursor_position(),
                screen.attributes_formatted(),
            )
        };
        assert_eq!(
            look(&terminal),
            look(&undisturbed),
            "{before:?} then {after:?}"
        );
    }
}

#[test]
fn the_modes_that_the_prompt_changes_come_back() {
    let more = [
        "\x1b[4h",
        "\x1b[?7l",
        "\x1b[?6;69;1004h",
        "\x1b(0",
        "\x0e",
        "\x0f",
        "\x1bc",
    ];
    for mut rng in seeds() {
        let output = mix(&mut rng, &[&OUTPUT[..], &more].concat(), 30);
        let (modes, _) = modes_after(&[output.as_bytes()]);
        let then = |added: String| modes_after(&[output.as_bytes(), added.as_bytes()]).0;
        assert_eq!(
            then(modes.for_prompt() + &modes.for_agent()),
            modes,
            "{output:?}"
        );
        assert_eq!(then(modes.for_shell()), Modes::default(), "{output:?}");
    }
}

#[test]
fn an_endless_string_takes_bounded_memory() {
    let (_, unfinished) = modes_after(&[b"\x1b_G", &[b'A'; 100_000]]);
    assert_eq!(unfinished.len(), LONGEST_SEQUENCE);
}

#[test]
fn a_cut_character_is_sent_again() {
    let (_, unfinished) = modes_after(&[b"a\xf0", b"\x9f", b"\xa6"]);
    assert_eq!(unfinished, "🦀".as_bytes()[..3]);
}

#[test]
fn dim_text_after_bold_is_not_redrawn_as_both() {
    let mut screen = Screen::new(SIZE);
    screen.watch(b"\x1b[?1049h\x1b[1ma\x1b[0;2mb\x1b[38;2;1;2;1mc");
    let drawing = String::from_utf8(screen.uncover()).unwrap();
    assert!(
        drawing.contains("a\x1b[22m\x1b[2mb\x1b[38;2;1;2;1mc"),
        "{drawing:?}"
    );
}
