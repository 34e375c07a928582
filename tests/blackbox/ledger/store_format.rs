//! The files that a released zapbox wrote, as `tests/fixtures/make-format-1.sh` made them.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use zapbox_test_support::{Answer, Scratch};

use crate::common::COMMIT;
use crate::ledger::store::{assert_whole, database, events};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/format-1");
/// The folder that the fixture names in place of a scratch folder.
const ROOT: &[u8] = b"/var/tmp/zbFORMAT";

fn install(scratch: &Scratch, from: &Path, to: &Path) {
    if from.is_dir() {
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            install(scratch, &entry.path(), &to.join(entry.file_name()));
        }
        return;
    }
    let mut bytes = fs::read(from).unwrap();
    while let Some(at) = bytes.windows(ROOT.len()).position(|word| word == ROOT) {
        bytes[at..at + ROOT.len()].copy_from_slice(scratch.root().as_os_str().as_bytes());
    }
    scratch.write(to, bytes);
}

#[test]
fn format_1_opens_with_all_that_it_held() {
    let (scratch, fixture) = (Scratch::new(), Path::new(FIXTURE));
    install(&scratch, &fixture.join("state"), &scratch.state());
    scratch.configure(fs::read(fixture.join("config.toml")).unwrap());
    let version = || -> u32 {
        database(&scratch)
            .pragma_query_value(None, "user_version", |row| row.get(0))
            .unwrap()
    };
    assert_eq!(version(), 1);

    let sessions = scratch.json(&["sessions", "--all"]);
    assert_eq!(version(), 3);
    let agents = Vec::from_iter(sessions.iter().map(|it| &it["agent"]));
    assert_eq!(agents, ["git", "git", "sh"]);
    assert!(
        sessions
            .iter()
            .all(|it| it["status"] == "ended"
                && it["project"] == *scratch.project().to_string_lossy())
    );
    for (probe, ending) in [
        ("850227970c47", "it was approved"),
        ("6b520c070668", "it was denied"),
    ] {
        scratch
            .zapbox(["approve", probe])
            .run()
            .fails()
            .says(ending);
    }
    let check = "SELECT integrity_check, (SELECT count(*) FROM sqlite_schema WHERE name = 'refusals') FROM pragma_integrity_check";
    let checked = database(&scratch).query_row(check, [], |row| row.try_into());
    assert_eq!(checked, Ok(("ok".to_owned(), 0)));

    scratch
        .zapbox(["check", "terraform destroy"])
        .run()
        .exits(2);
    scratch.zapbox(["check", "git tag v1"]).run().exits(1);

    assert_eq!(events(&scratch), []);
    scratch.write("notes.txt", "second\n");
    scratch.write("new.txt", "new\n");
    // Forced, because these are not the very files that the session left.
    let last = sessions[2]["id"].as_str().unwrap();
    scratch
        .zapbox(["undo", last, "--yes", "--force"])
        .run()
        .succeeds();
    assert_eq!(scratch.read("notes.txt"), "first\n");
    assert_eq!(
        scratch.read("long.txt"),
        scratch.bare(["seq", "14000"]).run().stdout
    );
    assert!(!scratch.exists("new.txt"));

    scratch.sh(COMMIT).answering(Answer::Approve).succeeds();
    assert_eq!(scratch.commits(), 1);
    assert_whole(&scratch);
}
