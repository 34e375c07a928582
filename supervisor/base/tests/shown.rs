//! Untrusted text is escaped visibly, and different argument lists never render alike.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use zapbox_base::Shown;

const INVISIBLE: &str = "\0\x07\x1b\n\r\t\x7f\u{85}\u{9b}\u{a0}\u{ad}\u{301}\u{34f}\u{61c}\u{115f}\
    \u{180e}\u{2003}\u{200b}\u{200d}\u{200f}\u{2028}\u{202e}\u{2060}\u{2066}\u{2800}\u{3000}\u{3164}\
    \u{e000}\u{fe0f}\u{feff}\u{ffa0}\u{e0041}\u{e0100}";

fn shown(argv: &[&str]) -> String {
    Shown::command(&argv.iter().map(OsString::from).collect::<Vec<_>>()).to_string()
}

#[test]
fn an_everyday_command_reads_as_typed() {
    assert_eq!(
        shown(&["git", "push", "--force-with-lease=main", "HEAD~1:main"]),
        "git push --force-with-lease=main HEAD~1:main"
    );
    assert_eq!(
        shown(&["git", "commit", "-m", "fix parser"]),
        "git commit -m 'fix parser'"
    );
    assert_eq!(
        shown(&["git", "commit", "-m", "don't panic"]),
        "git commit -m \"don't panic\""
    );
    assert_eq!(
        shown(&["rm", "café/日本語", "", "*", "~"]),
        "rm café/日本語 '' '*' '~'"
    );
}

#[test]
fn what_cannot_be_seen_is_spelt_out() {
    assert_eq!(
        shown(&["a\nb", "\x1b[2J", "it's\u{202e}"]),
        r"$'a\nb' $'\x1b[2J' $'it\'s\u202e'"
    );
    assert_eq!(
        Shown::text(OsStr::from_bytes(b"a\xff\\xff")).to_string(),
        r"a\xff\\xff"
    );
    for c in INVISIBLE.chars() {
        let line = Shown::text(c.to_string().as_ref()).to_string();
        assert!(
            line.starts_with('\\') && line.bytes().all(|byte| byte.is_ascii_graphic()),
            "{c:?}"
        );
    }
}

#[test]
fn different_inputs_never_render_alike() {
    // Few pieces, chosen to imitate the escapes and the quotes, so that near misses are common.
    let pieces: [&[u8]; 16] = [
        b" ",
        b"'",
        b"\"",
        b"\\",
        b"$",
        b"$'",
        b"n",
        b"\n",
        b"x85",
        b"\x85",
        b"\xc2",
        b"u0085",
        b"a",
        b"\\'",
        b"u200b",
        "\u{200b}".as_bytes(),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let (mut commands, mut texts) = (HashMap::new(), HashMap::new());
    for _ in 0..50_000 {
        let mut argv = Vec::new();
        for _ in 0..random.usize(..4) {
            let bytes = (0..random.usize(..5)).flat_map(|_| random.choice(pieces).unwrap());
            let word = OsString::from_vec(bytes.copied().collect());
            assert_eq!(
                *texts
                    .entry(Shown::text(&word).to_string())
                    .or_insert(word.clone()),
                word
            );
            argv.push(word);
        }
        let line = Shown::command(&argv).to_string();
        assert!(!line.contains(|c| INVISIBLE.contains(c)), "{line:?}");
        assert_eq!(*commands.entry(line).or_insert(argv.clone()), argv);
    }
}
