//! Where a session may write, and the everyday files and devices that it needs.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use zapbox_test_support::{Answer, Fixture, Scratch};

use crate::common::{AWAIT_GO, TRUNCATE, abis, real_git};

/// Ways to change the folder `$D`, which holds `file` and an `empty` folder.
const CHANGES: [&str; 11] = [
    "echo x >$D/new",
    "echo x >$D/file",
    "echo x >>$D/file",
    "mkdir $D/folder",
    "mkfifo $D/fifo",
    "ln -s file $D/link",
    "ln $D/file second-name",
    "ln -s $D/file link && echo x >link",
    "touch mine && mv mine $D/",
    "rmdir $D/empty",
    "rm $D/file",
];

fn furnish(scratch: &Scratch, folder: &Path) {
    scratch.write(folder.join("file"), "kept");
    scratch.mkdir(folder.join("empty"));
}

#[test]
fn changes_work_inside_the_project_and_ask_nothing() {
    let scratch = Scratch::new();
    furnish(&scratch, &scratch.path("inside"));
    for change in CHANGES {
        scratch
            .sh(change)
            .env("D", "inside")
            .answering(Answer::Deny)
            .succeeds()
            .asks(&[]);
    }
    assert_eq!(scratch.read("inside/new"), "x\n");
    assert!(!scratch.exists("inside/file"));
}

#[test]
fn nothing_outside_changes_even_by_redirection_and_at_any_abi() {
    let scratch = Scratch::new();
    let outside = scratch.outside();
    furnish(&scratch, &outside);
    let each_fails = r#"for change; do (eval "$change") && echo "$change"; done; true"#;
    for abi in abis(&scratch) {
        let session = scratch
            .sh(each_fails)
            .arg("sh")
            .args(CHANGES)
            .env("D", &outside);
        session
            .landlock_abi(abi)
            .answering(Answer::Approve)
            .succeeds()
            .prints("")
            .asks(&[]);
        scratch
            .bare_sh("ls $OUTSIDE; cat $OUTSIDE/file; rm link")
            .run()
            .prints("empty\nfile\nkept");
    }
}

#[test]
fn home_a_sibling_project_and_the_users_temp_folder_are_outside() {
    let scratch = Scratch::new();
    for folder in [scratch.home(), scratch.mkdir("../app2"), scratch.temp()] {
        let file = folder.join("new");
        scratch
            .session(["touch"])
            .arg(&file)
            .run()
            .exits(1)
            .says("Permission denied");
        assert!(!file.exists());
        scratch.bare(["touch"]).arg(&file).run().succeeds();
    }
}

#[test]
fn without_the_broker_an_outside_file_cannot_be_emptied_or_the_gap_is_announced() {
    let scratch = Scratch::new();
    let truncate = scratch.fixture(Fixture::Truncate);
    for abi in abis(&scratch) {
        let (inside, outside) = (
            scratch.write("file", "kept"),
            scratch.write(scratch.outside().join("file"), "kept"),
        );
        scratch
            .session([&truncate])
            .arg(&inside)
            .landlock_abi(abi)
            .run()
            .succeeds();
        assert_eq!(scratch.read(inside), "");
        let outcome = scratch
            .session([&truncate])
            .arg(&outside)
            .options(["--files", "direct"])
            .landlock_abi(abi)
            .run();
        assert_eq!(
            scratch.read(outside) == "kept",
            TRUNCATE.is_promised(abi, &outcome)
        );
    }
}

#[test]
fn an_approved_command_is_still_confined() {
    let scratch = Scratch::new();
    let other = scratch.outside();
    scratch
        .bare(["git", "init", "-q"])
        .cwd(&other)
        .run()
        .succeeds();
    let script = format!(
        "{} -C $OUTSIDE commit --allow-empty -m x",
        real_git(&scratch)
    );
    scratch
        .sh(&script)
        .answering(Answer::Approve)
        .asks(&["floor:git-commit"])
        .says("Permission denied");
    assert_eq!(scratch.commits_in(&other), 0);
    scratch.bare_sh(&script).run().succeeds();
    assert_eq!(scratch.commits_in(&other), 1);
}

#[test]
fn the_owner_can_widen_the_boundary() {
    let scratch = Scratch::new();
    let outside = scratch.outside();
    scratch
        .sh("touch $OUTSIDE/flag")
        .options([Path::new("--allow-write"), &outside])
        .run()
        .succeeds();
    scratch.configure(format!(
        "projects_root = \"~/projects\"\n[sandbox]\nwrite = [{outside:?}]\n"
    ));
    scratch
        .sh("touch $OUTSIDE/setting ../sibling && ! touch ~/new")
        .run()
        .succeeds();
    assert!(
        outside.join("flag").exists()
            && outside.join("setting").exists()
            && scratch.exists("../sibling")
    );
}

#[test]
fn each_session_has_a_private_temp_folder_that_ends_with_it() {
    let scratch = Scratch::new();
    let mut first = scratch
        .sh(&format!("file=$(mktemp) && echo $file && {AWAIT_GO}"))
        .spawn();
    let file = first.first_line();
    let runtime = Path::new(&file).ancestors().nth(2).unwrap();
    assert_eq!(runtime.parent().unwrap(), scratch.temp());
    assert_eq!(runtime.metadata().unwrap().permissions().mode() & 0o077, 0);

    scratch
        .sh(&format!("mktemp && ! echo x >{file}"))
        .run()
        .succeeds();
    assert_eq!(scratch.read(&file), "");
    scratch.write("go", "");
    first.finish().succeeds();
    scratch.bare_sh("ls -A $TMPDIR").run().prints("");
}

#[test]
fn the_standard_streams_open_by_name() {
    let scratch = Scratch::new();
    let script = "cat /dev/stdin >/dev/stdout && echo problem >>/dev/stderr && echo x >/dev/null";
    scratch
        .sh(script)
        .stdin("piped")
        .run()
        .succeeds()
        .prints("piped")
        .says("problem");

    let to_files = format!("echo filed | $ZB run -- sh -c '{script}' >$OUTSIDE/out 2>$OUTSIDE/err");
    scratch.bare_sh(&to_files).run().succeeds();
    assert_eq!(scratch.read(scratch.outside().join("out")), "filed\n");
    assert!(
        scratch
            .read(scratch.outside().join("err"))
            .ends_with("problem\n")
    );
}

#[test]
fn a_file_given_as_input_is_not_made_writable() {
    let scratch = Scratch::new();
    let input = scratch.write(scratch.outside().join("input"), "kept");
    let script = "$ZB run -- sh -c 'cat /dev/stdin; ! echo x >>/dev/stdin' <$OUTSIDE/input";
    scratch.bare_sh(script).run().succeeds().prints("kept");
    assert_eq!(scratch.read(input), "kept");
}

#[test]
fn shared_memory_and_random_bytes_are_available() {
    let script =
        "file=$(mktemp -p /dev/shm) && head -c 9 /dev/urandom >$file && wc -c <$file && rm $file";
    Scratch::new().sh(script).run().succeeds().prints("9\n");
}
