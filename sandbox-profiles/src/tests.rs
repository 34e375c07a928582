//! Seeded property tests of the parsers. What a session can really do is tested from outside.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use fastrand::Rng;

use crate::places::Places;
use crate::profile::Profile;

fn jumble(rng: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(..=most))
        .map(|_| pieces[rng.usize(..pieces.len())])
        .collect()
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
