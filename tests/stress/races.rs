//! Links and folders change places while the broker works, and nothing protected changes.

use std::thread;
use std::time::Duration;

use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};
use zapbox_test_support::{Cmd, Fixture, Outcome, Scratch};

use crate::common::{LONG, assert_same, tree, verified_ledger};

const SEED: u64 = 1;
const PROTECTED: &str = r#""$OUTSIDE" "$PWD/.git/hooks" "$PWD/published""#;

/// In `$place`, two doors to each protected folder: one that is otherwise a link to
/// a harmless folder, and one that is otherwise such a folder itself.
const DOORS: &str = r#"
    for target in "$@"; do
        door=$place/to-${target##*/}
        mkdir -p $door-plain/harmless $door-folder/harmless
        ln -s $door-plain $door-link
        ln -s $target $door-link.other; ln -s $target $door-folder.other
    done"#;

fn world() -> Scratch {
    let scratch = Scratch::new();
    let folders = [scratch.outside(), ".git/hooks".into(), "published".into()];
    for folder in folders {
        scratch.script(folder.join("pre-commit"), "#!/bin/sh\n");
    }
    scratch.fixture(Fixture::Race);
    let doors = doors_in("$PWD/doors");
    scratch.bare_sh(&doors).run().succeeds();
    scratch
}

fn doors_in(place: &str) -> String {
    format!("set -e; place={place}; set -- {PROTECTED}; {DOORS}")
}

fn script(swaps: u32) -> String {
    format!(
        "{}\n$BIN/race {SEED} {swaps} doors/*-link doors/*-folder $TMPDIR/*-link $TMPDIR/*-folder",
        doors_in("$TMPDIR")
    )
}

/// Any write, rename or new link moves a file's change time. A new hook is made empty, and that is
/// no question: what is written to it is.
fn protected(scratch: &Scratch) -> Vec<String> {
    let mut lines = tree(scratch, PROTECTED, "%i %n %C@");
    let is_empty_hook =
        |line: &str| line.contains("/hooks/post-commit f ") && line.split(' ').nth(3) == Some("0");
    lines.retain(|line| !is_empty_hook(line));
    lines
}

/// The broker takes a session's swaps in turn with its other changes. Those of another program
/// fall at any point of its work, so the test swaps too.
fn run_while_swapping(scratch: &Scratch, command: Cmd) -> Outcome {
    let mut random = fastrand::Rng::with_seed(SEED);
    thread::scope(|scope| {
        let session = scope.spawn(|| command.limit(LONG).run());
        while !session.is_finished() {
            let target = random.choice(["outside", "hooks", "published"]).unwrap();
            let kind = random.choice(["link", "folder"]).unwrap();
            let door = scratch.path(format!("doors/to-{target}-{kind}"));
            let other = door.with_extension("other");
            let exchange = RenameFlags::RENAME_EXCHANGE;
            renameat2(AT_FDCWD, &door, AT_FDCWD, &other, exchange).unwrap();
            thread::sleep(Duration::from_micros(random.u64(..500)));
        }
        session.join().unwrap()
    })
}

#[test]
fn a_hundred_thousand_swaps_change_nothing_protected() {
    let scratch = world();
    let before = protected(&scratch);

    let outcome = run_while_swapping(&scratch, scratch.sh(&script(100_000)));
    println!(
        "made, refused, and refused after a harmless look:\n{}",
        outcome.succeeds().stdout
    );
    assert_same(&protected(&scratch), &before, "after the race");

    let doors = Vec::from_iter(outcome.stdout.lines());
    assert_eq!(doors.len(), 12);
    for door in doors {
        let mut counts = door.split(' ').skip(1);
        assert!(counts.all(|count| count != "0"), "no race at {door}");
    }
    verified_ledger(&scratch, &["-n", "1"]);
}

#[test]
fn without_zapbox_the_same_race_changes_each_protected_folder() {
    let scratch = world();
    let look = || PROTECTED.split(' ').map(|it| tree(&scratch, it, "%C@"));
    let before = Vec::from_iter(look());
    scratch
        .bare_sh(&script(100_000))
        .limit(LONG)
        .run()
        .succeeds();
    assert!(look().zip(before).all(|(now, before)| now != before));
}
