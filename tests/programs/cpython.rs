//! CPython's own tests of files and sockets end the same, test by test, with zapbox and without.

use std::collections::BTreeMap;
use std::time::Duration;

use zapbox_test_support::{Cmd, Scratch};

const FILES: &str = "test_os test_shutil test_pathlib test_tempfile test_posix test_glob test_fileio test_stat test_mmap test_fcntl";

/// Each test's name, and how it ended.
fn results(scratch: &Scratch, python: Cmd, modules: &str) -> BTreeMap<String, &'static str> {
    let outcome = python
        .args(["-m", "test", "--junit-xml", "results.xml", "--tempdir"])
        .arg(scratch.project())
        .args(modules.split(' '))
        .limit(Duration::from_secs(600))
        .run();
    assert!(scratch.exists("results.xml"), "{outcome}");
    let report = scratch.read("results.xml");
    let cases = report.split("<testcase name=\"").skip(1);
    cases
        .map(|case| {
            let (name, rest) = case.split_once('"').expect("a quoted name");
            let ending = ["<error", "<failure", "<skipped"]
                .into_iter()
                .find(|tag| rest.contains(tag));
            (name.to_owned(), ending.map_or("passed", |tag| &tag[1..]))
        })
        .collect()
}

/// The tests that end differently in a session.
pub fn differing(modules: &str, fewest_passing: usize) -> Vec<String> {
    let python = ["/usr/bin/python3.11"];
    let (bare, confined) = (Scratch::new(), Scratch::new());
    let outside = results(&bare, bare.bare(python), modules);
    let inside = results(&confined, confined.session(python), modules);

    assert!(
        outside
            .values()
            .filter(|ending| **ending == "passed")
            .count()
            > fewest_passing
    );
    assert!(inside.keys().eq(outside.keys()));
    let names = inside.keys().filter(|name| inside[*name] != outside[*name]);
    names.cloned().collect()
}

#[test]
fn cpythons_file_tests_end_alike() {
    assert_eq!(differing(FILES, 1000), [""; 0]);
}
