//! Random file operations give the same errno and the same tree with zapbox as without.

use std::collections::BTreeSet;
use std::ops::Range;

use zapbox_test_support::{Cmd, Fixture, Scratch};

const STEPS: usize = 1500;

/// Where the second of the two folders is made. The first is always in the project.
const PROJECT: &str = "$PWD";
const TEMP: &str = "$TMPDIR";
const SHARED: &str = "/tmp";

struct Trial<'a> {
    scratch: &'a Scratch,
    seed: u32,
    links: bool,
    second: &'a str,
}

impl Trial<'_> {
    fn inside(&self) -> String {
        let session = self.suited(self.scratch.sh(&self.script("")));
        session.run().succeeds().stdout.clone()
    }

    fn outside(&self, skipped: &str) -> String {
        let command = self.suited(self.scratch.bare_sh(&self.script(skipped)));
        command.run().succeeds().stdout.clone()
    }

    fn script(&self, skipped: &str) -> String {
        let Trial { seed, second, .. } = self;
        let links = if self.links { "links" } else { "no-links" };
        format!(
            r#"set -e; one=$(mktemp -d -p "$PWD"); two=$(mktemp -d -p "{second}")
            {} {seed} {STEPS} {links} "$one" "$two" {skipped}
            find "$one" "$two" -delete"#,
            self.scratch.fixture(Fixture::RandomChanges)
        )
    }

    fn suited<'a>(&self, mut command: Cmd<'a>) -> Cmd<'a> {
        // Below this ABI a session has no openat2, and the kernel may have no fchmodat2.
        if self.scratch.landlock_abi() < 5 {
            command = command
                .env("WITHOUT_OPENAT2", "1")
                .env("WITHOUT_FCHMODAT2", "1");
        }
        command
    }

    #[track_caller]
    fn assert_alike(&self, inside: &str, outside: &str) {
        for (inside, outside) in inside.lines().zip(outside.lines()) {
            assert_eq!(
                inside, outside,
                "inside and outside, with seed {}",
                self.seed
            );
        }
        assert_eq!(inside.lines().count(), outside.lines().count());
    }
}

fn trials<'a>(
    scratch: &'a Scratch,
    seeds: Range<u32>,
    links: bool,
    second: &'a str,
) -> impl Iterator<Item = Trial<'a>> {
    seeds.map(move |seed| Trial {
        scratch,
        seed,
        links,
        second,
    })
}

#[test]
fn random_changes_in_the_project_end_alike() {
    let scratch = Scratch::new();
    let mut results = BTreeSet::new();
    for trial in trials(&scratch, 0..12, true, PROJECT) {
        let inside = trial.inside();
        trial.assert_alike(&inside, &trial.outside(""));
        results.extend(
            inside
                .lines()
                .filter_map(|line| Some(line.rsplit_once(" = ")?.1.to_owned())),
        );
    }
    // The runs were not dull.
    for result in
        "ok EACCES EEXIST EINVAL EISDIR ELOOP ENODATA ENOENT ENOTDIR ENOTEMPTY ENXIO EPERM"
            .split(' ')
    {
        assert!(results.contains(result), "no {result} in {results:?}");
    }
}

#[test]
fn without_hard_links_the_line_around_the_project_cannot_be_seen() {
    let scratch = Scratch::new();
    for trial in
        trials(&scratch, 20..26, false, TEMP).chain(trials(&scratch, 30..34, false, SHARED))
    {
        trial.assert_alike(&trial.inside(), &trial.outside(""));
    }
}

#[test]
fn with_hard_links_only_exdev_shows_the_line() {
    let scratch = Scratch::new();
    let mut crossed = 0;
    for trial in trials(&scratch, 40..46, true, TEMP) {
        let inside = trial.inside();
        let crossings: Vec<_> = inside
            .lines()
            .filter(|line| {
                line.ends_with("= EXDEV")
                    && (line.contains(" links ") || line.contains(" renames "))
            })
            .filter_map(|line| line.split(' ').next())
            .collect();
        crossed += crossings.len();
        trial.assert_alike(&inside, &trial.outside(&crossings.join(" ")));
    }
    assert!((1..STEPS / 10).contains(&crossed), "{crossed} crossings");
}
