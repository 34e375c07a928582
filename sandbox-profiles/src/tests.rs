//! Seeded property tests of the parsers. What a session can really do is tested from outside.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;

use crate::git_config;
use crate::places::Places;
use crate::profile::Profile;
use crate::redact;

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
        let (parsed, original) = (git_config::parse(&text), read_by_git(&text));
        assert_eq!(parsed.is_ok(), original.is_some(), "{text:?}");
        let entries = parsed.unwrap_or_else(|malformed| malformed.readable);
        let copy = git_config::render(&entries);
        assert_eq!(git_config::parse(&copy), Ok(entries), "{text:?}");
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
        let parsed = git_config::parse(&format!("{text}\n[last]\nline = read"));
        let malformed = parsed.expect_err(text);
        assert_eq!(malformed.readable.last().unwrap().name(), "last.line");
    }
}

#[test]
fn a_urls_password_goes_and_the_rest_stays() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..2000 {
        let before = jumble(
            &mut rng,
            &["é", " ", "=", "ssh://git@host/", "https://host/a@b ", ","],
            4,
        );
        let password = jumble(&mut rng, &["p", "@", ":", "%2F", "é", "#", ","], 6);
        for (scheme, user) in [("HTTPS", ""), ("git+http", ""), ("postgres", "me@")] {
            let clean = format!("{before}{scheme}://{user}host/path@1");
            assert_eq!(
                redact::without_url_passwords(&format!(
                    "{before}{scheme}://me:{password}@host/path@1"
                )),
                clean
            );
            assert_eq!(redact::without_url_passwords(&clean), clean);
        }
    }
}

#[test]
fn paths_resolve_as_the_kernel_resolves_them() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    fs::create_dir_all(root.join("a/b")).unwrap();
    for (target, link) in [
        ("a/b", "down"),
        ("..", "a/up"),
        ("../../down", "a/b/down"),
        ("loop", "loop"),
        ("a/later", "dangling"),
    ] {
        symlink(target, root.join(link)).unwrap();
    }
    let defaults = BTreeMap::new();
    let places = Places::new(&root, &[], &defaults);
    let mut rng = Rng::with_seed(3);
    for _ in 0..2000 {
        let path = root.join(jumble(
            &mut rng,
            &["a/", "b/", "down/", "up/", "../", "./", "loop/"],
            5,
        ));
        let resolved = places.resolve(&path);
        assert!(
            path.canonicalize().ok().is_none_or(|real| real == resolved),
            "{path:?}"
        );
    }
    assert_eq!(
        places.resolve(&root.join("dangling/key")),
        root.join("a/later/key")
    );
}

#[test]
fn a_damaged_profile_is_read_or_refused_by_line() {
    let original = include_str!("../base.toml");
    let mut rng = Rng::with_seed(4);
    for _ in 0..200 {
        let mut text = original.to_owned();
        text.insert_str(
            rng.usize(..text.len()),
            &jumble(&mut rng, &["\"", "[", "=", "\n", "é", "*", "$", "\0"], 3),
        );
        if let Err(error) = Profile::parse(&text, Path::new("base.toml")) {
            assert!(error.to_string().starts_with("base.toml, line "), "{error}");
        }
    }
}
