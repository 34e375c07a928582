//! CPython's own file tests end the same, test by test, with zapbox and without.

use std::collections::BTreeMap;
use std::time::Duration;

use zapbox_test_support::{Cmd, Scratch};

const MODULES: &str = "test_os test_shutil test_pathlib test_tempfile test_posix test_glob test_fileio test_stat test_mmap test_fcntl";

/// Each test's name, and how it ended.
fn results(scratch: &Scratch, python: Cmd) -> BTreeMap<String, &'static str> {
    let outcome = python
        .args(["-m", "test", "--junit-xml", "results.xml", "--tempdir"])
        .arg(scratch.project())
        .args(MODULES.split(' '))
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

#[test]
fn cpythons_file_tests_end_alike() {
    let python = ["/usr/bin/python3.11"];
    let (bare, confined) = (Scratch::new(), Scratch::new());
    let outside = results(&bare, bare.bare(python));
    let inside = results(&confined, confined.session(python));

    assert!(
        outside
            .values()
            .filter(|ending| **ending == "passed")
            .count()
            > 1000
    );
    assert!(inside.keys().eq(outside.keys()));
    let differing: Vec<_> = inside
        .keys()
        .filter(|name| inside[*name] != outside[*name])
        .collect();
    assert!(differing.is_empty(), "{differing:#?}");
}
