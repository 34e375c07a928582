//! What is guarded stays guarded at any depth, and the limits that depth sets.

use zapbox_test_support::{Answer, Scratch};

/// Goes down from the current folder to below PATH_MAX, making what is missing.
const DESCEND: &str = "name=$(printf %0255d 0)
    for _ in $(seq 18); do [ -d $name ] || mkdir $name; cd -P $name; done";

const CHANGE: &str = "echo new >> page; chmod 600 page; ln page second; truncate -s 1 page";

fn page_below(scratch: &Scratch, top: &str) -> String {
    let look = format!("cd {top}; {DESCEND}; stat -c '%a %h' page; cat page");
    scratch.bare_sh(&look).run().succeeds().stdout.clone()
}

#[test]
fn deeper_than_path_max_a_file_is_judged_by_where_it_is_and_can_be_restored() {
    let scratch = Scratch::new();
    let old = "644 1\nold\n";
    for top in ["$OUTSIDE", "published", "drafts"] {
        let make = format!("mkdir -p {top}; cd {top}; {DESCEND}; echo old > page; chmod 644 page");
        scratch.bare_sh(&make).run().succeeds();
        let change = scratch.sh(&format!("cd {top}; {DESCEND}; {CHANGE}"));
        let outcome = change.answering(Answer::Deny);
        let expected = if top == "drafts" { "600 2\no" } else { old };
        assert_eq!(page_below(&scratch, top), expected, "{outcome}");
        assert_eq!(
            outcome.rules().contains(&"floor:published"),
            top == "published"
        );
    }
    scratch.zapbox(["undo", "--yes"]).run().succeeds();
    assert_eq!(page_below(&scratch, "drafts"), old);
}

#[test]
fn deeper_than_path_max_a_command_still_asks() {
    let scratch = Scratch::new();
    let make = format!("{DESCEND}; mkdir folder; echo old > folder/page");
    scratch.bare_sh(&make).run().succeeds();
    for rm in ["rm", "/bin/rm"] {
        let script = format!("{DESCEND}; {rm} -rf folder; cat folder/page");
        let outcome = scratch.sh(&script).answering(Answer::Deny);
        outcome.asks(&["floor:rm-rf"]).prints("old\n");
    }
}

#[test]
fn deeper_than_path_max_any_folder_may_be_gits() {
    let scratch = Scratch::new();
    let write = "mkdir hooks; echo text > hooks/file";
    scratch
        .sh(write)
        .answering(Answer::Deny)
        .succeeds()
        .asks(&[]);
    let outcome = scratch
        .sh(&format!("{DESCEND}; {write}"))
        .answering(Answer::Deny);
    outcome.fails().asks(&["floor:runs-later"]);
}

#[test]
fn a_folder_too_tall_to_review_cannot_be_renamed_so_mv_copies_it() {
    for (levels, descriptors, is_copied) in [(20, 64, false), (100, 64, true), (520, 1024, true)] {
        let scratch = Scratch::new();
        let below = "d/".repeat(levels) + "file";
        let script = format!(
            "set -e; mkdir -p $(dirname tall/{below}); echo text > tall/{below}
            stat -c %i tall; mv tall moved; stat -c %i moved"
        );
        let start = format!(r#"ulimit -n {descriptors}; exec "$ZB" run -- sh -c "$0""#);
        let command = scratch.bare_sh(&start).arg(script);
        let outcome = command.limit(crate::common::LONG).run();
        let inodes = Vec::from_iter(outcome.succeeds().stdout.lines());
        assert_eq!(inodes[0] != inodes[1], is_copied, "{levels} levels");
        assert_eq!(scratch.read(format!("moved/{below}")), "text\n");
        assert!(!scratch.exists("tall"));
    }
}
