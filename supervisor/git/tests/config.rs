//! The reader of git's configuration, compared with git itself.

use std::fs;
use std::process::Command;

use fastrand::Rng;
use zapbox_git::config;

fn jumble(rng: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(..=most))
        .map(|_| pieces[rng.usize(..pieces.len())])
        .collect()
}

/// What real git reads from `text`, or `None` if it rejects it.
fn read_by_git(text: &str) -> Option<Vec<u8>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    let output = Command::new("git")
        .args(["config", "--list", "--null", "--file"])
        .arg(file.path())
        .output()
        .unwrap();
    output.status.success().then_some(output.stdout)
}

#[test]
fn git_reads_a_copy_as_it_reads_the_original() {
    let pieces = [
        "\n[a]",
        "\n[a] b = [c]",
        "\x0c",
        "\n[B.c]",
        "\n[d \"E \\\" \\\\\"] ",
        "\nkey = ",
        "\r\n  Other=",
        "\nbare\n",
        "word",
        "é",
        " ",
        "\"  # ; \"",
        "\"\"",
        "\\\n",
        "\\n",
        "\\t",
        "\\\\",
        "\\\"",
        " # note",
        ";",
    ];
    let mut rng = Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..200 {
        let text = format!("[s]\nk = {}", jumble(&mut rng, &pieces, 10));
        let (parsed, original) = (config::parse(&text), read_by_git(&text));
        assert_eq!(parsed.is_ok(), original.is_some(), "{text:?}");
        let entries = parsed.unwrap_or_else(|malformed| malformed.readable);
        let copy = config::render(&entries);
        assert_eq!(config::parse(&copy), Ok(entries), "{text:?}");
        if original.is_some() {
            assert_eq!(read_by_git(&copy), original, "{text:?}");
            accepted += 1;
        }
    }
    assert!(accepted > 100);
}

#[test]
fn a_git_configuration_that_is_not_plainly_valid_is_not_guessed_at() {
    let long = format!("[a \"{}\"]\nb = c", "x".repeat(600));
    for text in [
        "b = c",
        "[a\nb = c",
        "[a\"b\"]\nc = d",
        "[a]\nb.c = d",
        "[a]\nb c",
        "[a]\n\x0cb = c",
        "[a]\nb = \"c",
        "[a]\nb = c\\d",
        "[core \"pager\0\"]\nb = c",
        &long,
    ] {
        let parsed = config::parse(&format!("{text}\n[last]\nline = read"));
        let malformed = parsed.expect_err(text);
        assert_eq!(malformed.readable.last().unwrap().name(), "last.line");
    }
}
