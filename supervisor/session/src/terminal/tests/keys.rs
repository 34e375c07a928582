use std::time::{Duration, Instant};

use zapbox_test_support::Fuzzer;

use super::{mix, reads, seeds};
use crate::terminal::keys::{Key, Keyboard};

const REPLIES: [&str; 10] = [
    "\x1b[?2026;2$y",
    "\x1b[12;40R",
    "\x1b[?62;22c",
    "\x1b[?1u",
    "\x1b[I",
    "\x1b[<0;3;4M",
    "\x1b[Myyy",
    "\x1b]ly\ry\x1b\\",
    "\x1b]52;c;eQ==y\x07",
    "\x1bP>|y\x07y\x1by\x1b\\",
];

/// The keys in `input`, when it arrives in pieces with short gaps.
fn keys_in(rng: &mut fastrand::Rng, input: &[u8]) -> Vec<Key> {
    let mut now = Instant::now();
    let mut keyboard = Keyboard::new(now);
    let mut keys = Vec::new();
    for read in reads(rng, input) {
        now += Duration::from_millis(rng.u64(..300));
        keys.extend(keyboard.read(read, now));
    }
    keys
}

#[test]
fn replies_are_never_keys_however_they_are_cut() {
    for mut rng in seeds() {
        let input = mix(&mut rng, &REPLIES, 8) + "n";
        assert_eq!(
            keys_in(&mut rng, input.as_bytes()),
            [Key::Char('n')],
            "{input:?}"
        );
    }
}

#[test]
fn nothing_in_a_paste_is_a_letter_or_enter() {
    for mut rng in seeds() {
        let text = mix(
            &mut rng,
            &["y", "\r", "\x03", "\x1b", "\x1b[201", "\x1b[A", "é"],
            12,
        );
        let mut keys = keys_in(&mut rng, format!("\x1b[200~{text}\x1b[201~n").as_bytes());
        assert_eq!(keys.pop(), Some(Key::Char('n')), "{text:?}");
        assert!(keys.iter().all(|&key| key == Key::Other), "{text:?}");
    }
}

#[test]
fn fuzz_keys_come_only_from_their_bytes_and_any_input_is_recovered_from() {
    let words = "\x1b|\x1b[|\x1b]|O|P|M|200~|201~|;|\\|\x07|\x03|\r|y|é|65536";
    let mut rng = fastrand::Rng::with_seed(1);
    Fuzzer::new(REPLIES, words.split('|')).bytes(3000, |input| {
        let start = Instant::now();
        let mut keyboard = Keyboard::new(start);
        let keys = keyboard.read(input, start);
        assert_eq!(keys_in(&mut rng, input), keys);
        let mut bytes = input.iter();
        for key in &keys {
            if let Key::Char(letter) = key {
                assert!(bytes.any(|byte| char::from(*byte) == *letter));
            }
        }
        let is_between_keys = keyboard.is_between_keys();
        if is_between_keys {
            assert_eq!(keyboard.read(REPLIES.concat().as_bytes(), start), []);
        }
        let later = start + Duration::from_secs(5);
        assert_eq!(keyboard.read(b"y", later), [Key::Char('y')]);
        is_between_keys
    });
}

#[test]
fn a_slow_reply_is_waited_for_but_the_escape_key_is_not() {
    let start = Instant::now();
    for (before, keys) in [("\x1b[?2026;2$", vec![]), ("\x1b", vec![Key::Char('y')])] {
        let mut keyboard = Keyboard::new(start);
        keyboard.read(before.as_bytes(), start);
        assert_eq!(keyboard.read(b"y", start + Duration::from_secs(2)), keys);
    }
}
