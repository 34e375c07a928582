//! A journal that is damaged, cut short or crowded.

use std::fs;
use std::path::PathBuf;

use zapbox_test_support::{Answer, Scratch};

use super::{journals, undo};

const NAMES: [&str; 7] = ["f1", "f2", "f3", "f4", "f5", "f6", "f7"];

/// An earlier session, then one that overwrites seven files. Returns the latter's journal.
fn with_two_sessions(scratch: &Scratch) -> PathBuf {
    NAMES
        .iter()
        .for_each(|name| drop(scratch.write(name, format!("old {name}"))));
    scratch.sh("echo earlier > earlier").run().succeeds();
    let earlier = journals(scratch);
    scratch
        .sh("for f in f?; do printf new > $f; done")
        .run()
        .succeeds();
    scratch.zapbox(["doctor"]).run().never_says("damaged");
    journals(scratch)
        .into_iter()
        .find(|it| !earlier.contains(it))
        .unwrap()
}

#[test]
fn what_is_sound_comes_back_and_the_rest_is_named() {
    type Damage = fn(&mut Vec<u8>, usize);
    let damages: [(Damage, &[&str]); 4] = [
        (|log, _| log.clear(), &NAMES),
        (|log, at| log.truncate(at), &NAMES[3..]),
        (|log, at| log[at] ^= 1, &["f4"]),
        (|log, at| log[at - 60..at].fill(0), &["f3", "f4"]),
    ];
    for (damage, lost) in damages {
        let scratch = Scratch::new();
        let path = with_two_sessions(&scratch).join("log");
        let mut log = fs::read(&path).unwrap();
        let at = log.windows(6).position(|it| it == b"old f4").unwrap();
        damage(&mut log, at);
        fs::write(path, log).unwrap();
        let undone = undo(&scratch, &[]);
        undone.exits(1).shows("The journal is damaged");
        for name in NAMES {
            let expected = if lost.contains(&name) {
                "new".into()
            } else {
                format!("old {name}")
            };
            assert_eq!(scratch.read(name), expected, "{undone}");
            assert_eq!(
                undone.stdout.contains(&format!("leave     {name}")),
                lost.contains(&name),
                "{undone}"
            );
        }
        assert!(scratch.exists("earlier"));
        scratch.zapbox(["doctor"]).run().exits(1).shows("damaged");
    }
}

#[test]
fn a_journal_with_nothing_left_does_not_pass_the_undo_to_an_earlier_session() {
    let scratch = Scratch::new();
    let journal = with_two_sessions(&scratch);
    ["log", "summary"]
        .iter()
        .for_each(|name| fs::write(journal.join(name), "").unwrap());
    undo(&scratch, &[]).exits(1).says("is damaged");
    assert!(scratch.exists("earlier"));
}

#[test]
fn a_damaged_copy_never_replaces_a_file() {
    let scratch = Scratch::new();
    scratch
        .bare_sh("seq 50000 > large; echo old > small")
        .run()
        .succeeds();
    scratch
        .sh("echo new > large; echo new > small")
        .run()
        .succeeds();
    let files = fs::read_dir(&journals(&scratch)[0])
        .unwrap()
        .map(|it| it.unwrap().path());
    let copy = files.max_by_key(|it| it.metadata().unwrap().len()).unwrap();
    let mut bytes = fs::read(&copy).unwrap();
    bytes[1000] ^= 1;
    fs::write(copy, bytes).unwrap();
    scratch.zapbox(["doctor"]).run().exits(1).shows("damaged");
    undo(&scratch, &["--force"])
        .exits(1)
        .shows("large  (its record in the journal is damaged");
    scratch
        .bare_sh("cat large small")
        .run()
        .prints("new\nold\n");
}

#[test]
fn a_deleted_file_comes_back_although_a_power_cut_took_its_record() {
    let scratch = Scratch::new();
    scratch.write("first", "first");
    scratch.write("src/50% second", "second");
    scratch.sh("rm first src/*").run().succeeds();
    let path = journals(&scratch)[0].join("log");
    let log = fs::read(&path).unwrap();
    fs::write(
        path,
        &log[..log.windows(6).position(|it| it == b"second").unwrap()],
    )
    .unwrap();
    undo(&scratch, &[]).exits(1);
    scratch
        .bare_sh("cat first src/*")
        .run()
        .prints("firstsecond");
}

#[test]
fn the_cap_bounds_the_log_and_passing_files_ask_nothing() {
    let scratch = Scratch::new();
    scratch.configure("[undo]\nmax_size = \"128 KiB\"");
    scratch.write("old", "old\n");
    let size = || {
        let files = journals(&scratch)
            .into_iter()
            .flat_map(|it| fs::read_dir(it).unwrap());
        files
            .map(|it| it.unwrap().metadata().unwrap().len())
            .sum::<u64>()
    };
    let script = "for round in $(seq 50); do seq -f t%g 100 | xargs touch; rm t*
        for n in $(seq 20); do echo $round $n >> old; done; done";
    scratch
        .sh(script)
        .answering(Answer::Deny)
        .succeeds()
        .asks(&[]);
    assert!(size() <= 128 << 10, "{}", size());
    undo(&scratch, &[]).succeeds();
    assert_eq!(scratch.read("old"), "old\n");

    fs::remove_dir_all(scratch.state().join("journal")).unwrap();
    let outcome = scratch
        .sh("seq 3000 | xargs touch")
        .answering(Answer::Approve);
    outcome.succeeds().asks(&["floor:unsaved"]);
    assert!(size() <= 128 << 10, "{}", size());
    undo(&scratch, &[]).exits(1).shows("More paths changed");
}
