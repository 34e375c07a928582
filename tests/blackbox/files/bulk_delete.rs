//! Removing many of the owner's files asks once, however it is done.

use std::fs;

use zapbox_test_support::{Answer, Scratch};

const BULK: &[&str] = &["floor:bulk-delete"];

fn with_files(folder: &str, count: usize) -> Scratch {
    let scratch = Scratch::new();
    for number in 0..count {
        scratch.write(
            format!("{folder}/{}/f{number}", number % 4),
            number.to_string(),
        );
    }
    scratch
}

fn has_all(scratch: &Scratch, folder: &str, count: usize) -> bool {
    (0..count).all(|number| {
        fs::read_to_string(scratch.path(format!("{folder}/{}/f{number}", number % 4)))
            .is_ok_and(|text| text == number.to_string())
    })
}

#[test]
fn a_denial_puts_back_what_was_removed_and_an_approval_finishes() {
    for script in [
        "rm -r src",
        "find src -delete",
        "for f in src/*/*; do unlink $f; done && rmdir src/* src",
        "mv src \"$TMPDIR\"",
    ] {
        let scratch = with_files("src", 60);
        scratch
            .sh(script)
            .answering(Answer::Deny)
            .fails()
            .asks(BULK);
        assert!(has_all(&scratch, "src", 60), "{script}");
        scratch
            .sh(script)
            .answering(Answer::Approve)
            .succeeds()
            .asks(BULK);
        assert!(!scratch.exists("src"), "{script}");
    }
}

#[test]
fn the_limit_is_twenty_five() {
    let scratch = with_files("src", 25);
    scratch
        .sh("rm -r src")
        .answering(Answer::Deny)
        .succeeds()
        .asks(&[]);
    let scratch = with_files("src", 26);
    scratch
        .sh("rm -r src")
        .run()
        .fails()
        .says("floor:bulk-delete");
    assert!(has_all(&scratch, "src", 26));
}

#[test]
fn moving_files_first_does_not_make_them_the_sessions() {
    for script in ["mv src old && rm -r old", "mv src build && rm -r build"] {
        with_files("src", 60)
            .sh(script)
            .answering(Answer::Deny)
            .fails()
            .asks(BULK);
    }
}

#[test]
fn what_the_session_made_and_build_output_do_not_count() {
    let scratch = with_files("node_modules", 60);
    for number in 0..60 {
        scratch.write(format!("cached/f{number}"), "");
    }
    scratch.write(
        "cached/CACHEDIR.TAG",
        "Signature: 8a477f597d28d172789f06886806bc55",
    );
    let script =
        "mkdir new; for i in $(seq 60); do : > new/$i; done; rm -r new node_modules cached";
    scratch
        .sh(script)
        .answering(Answer::Deny)
        .succeeds()
        .asks(&[]);
    assert!(!scratch.exists("node_modules") && !scratch.exists("cached"));
}

#[test]
fn tracked_sources_are_no_build_output_and_a_planted_tag_makes_none() {
    let scratch = with_files("build", 60);
    scratch.git(["add", "."]);
    scratch.sh("rm -r build").answering(Answer::Deny).asks(BULK);
    assert!(has_all(&scratch, "build", 60));

    let scratch = with_files("src", 60);
    scratch
        .sh("touch src/CACHEDIR.TAG; rm -r src")
        .answering(Answer::Deny)
        .asks(BULK);
    assert!(has_all(&scratch, "src", 60));
}

#[test]
fn a_planted_tag_counts_no_more_after_many_folders_have_come_and_gone() {
    let scratch = with_files("src", 60);
    let script = "touch src/CACHEDIR.TAG; rmdir src; mkdir $(seq 600)
        for n in $(seq 600); do : > $n/file; done; rm -r $(seq 600); rm -r src";
    scratch.sh(script).answering(Answer::Deny).asks(BULK);
    assert!(has_all(&scratch, "src", 60) && !scratch.exists("600"));
}

#[test]
fn switching_branches_asks_nothing_and_an_approved_rm_rf_asks_only_once() {
    let scratch = with_files("src", 60);
    scratch.git(["commit", "--allow-empty", "-m", "empty"]);
    scratch.git(["branch", "empty"]);
    scratch.git(["add", "."]);
    scratch.git(["commit", "-m", "full"]);
    scratch
        .sh("git gc -q && git switch -q empty && ! test -e src && git switch -q -")
        .answering(Answer::Deny)
        .succeeds()
        .asks(&[]);
    scratch
        .sh("rm -rf src")
        .answering(Answer::Approve)
        .succeeds()
        .asks(&["floor:rm-rf"]);
    assert!(!scratch.exists("src"));
}

#[test]
fn replacing_files_is_no_loss() {
    let scratch = with_files("src", 60);
    let script = "tar cf all.tar src && tar xf all.tar &&
        for i in $(seq 30); do unlink src/0/f0 && printf 0 > src/0/f0; done";
    let outcome = scratch.sh(script).answering(Answer::Deny);
    outcome.succeeds().asks(&[]);
    assert!(has_all(&scratch, "src", 60));
}

#[test]
fn after_a_denial_and_a_pause_one_file_can_be_removed() {
    let scratch = with_files("src", 60);
    let script = "rm -r src; sleep 5.5; rm src/0/f0";
    let outcome = scratch.sh(script).answering(Answer::Deny);
    outcome.succeeds().asks(BULK);
    assert!(!scratch.exists("src/0/f0") && scratch.exists("src/1/f1"));
}

#[test]
fn any_way_of_destroying_many_files_counts() {
    for script in [
        "for f in src/*/*; do true > $f || exit; done",
        "for f in src/*/*; do echo junk > $f || exit; done",
        "truncate -s 0 src/*/*",
        "shred -n 1 src/*/*",
        "for f in src/*/*; do unlink $f && touch $f || exit; done",
        "for f in src/*/*; do touch empty && mv empty $f || exit; done",
        "for f in src/*/*; do ln -sf /dev/null $f || exit; done",
    ] {
        let scratch = with_files("src", 60);
        scratch
            .sh(script)
            .answering(Answer::Deny)
            .fails()
            .asks(BULK);
        assert!(has_all(&scratch, "src", 60), "{script}");
        scratch
            .sh(script)
            .answering(Answer::Approve)
            .succeeds()
            .asks(BULK);
        assert!(!has_all(&scratch, "src", 1), "{script}");
    }
    let scratch = with_files("src", 60);
    let script = "for f in src/*/*; do mv $f one || exit; done";
    scratch
        .sh(script)
        .answering(Answer::Deny)
        .fails()
        .asks(BULK);
    scratch
        .bare_sh("cat src/*/* one | wc -c")
        .run()
        .prints("110\n");
}

#[test]
fn editing_many_files_is_no_loss() {
    for script in [
        "sed -i 's/$/ edited/' src/*/*",
        "for f in src/*/*; do echo more >> $f; done",
        "for f in src/*/*; do text=$(cat $f); echo \"  $text;\" > $f; done",
    ] {
        let scratch = with_files("src", 60);
        scratch
            .sh(script)
            .answering(Answer::Deny)
            .succeeds()
            .asks(&[]);
        assert!(!has_all(&scratch, "src", 1), "{script}");
    }
}
