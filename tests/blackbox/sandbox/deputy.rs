//! Landlock asks no right for an open that neither reads nor writes. Such a descriptor gains nothing.

use zapbox_test_support::Scratch;

use crate::common::{COMMIT, abis, real_git};

fn opener(scratch: &Scratch) -> String {
    let source = include_str!("../../support/c/open-as-stderr.c");
    let program = scratch.c_program("open-as-stderr", source, &[]);
    program.display().to_string()
}

#[test]
fn a_refusal_is_written_only_to_a_file_that_the_caller_could_write() {
    let scratch = Scratch::new();
    let commit = COMMIT.replace("git", &real_git(&scratch));
    let opener = opener(&scratch);
    let outside = scratch.write(scratch.outside().join("file"), "kept\n");
    scratch.write("log", "");
    let script = format!("{opener} open 3 $OUTSIDE/file {commit}; {opener} open 1 log {commit}");
    scratch.sh(&script).run().exits(126);
    assert_eq!(scratch.read(outside), "kept\n");
    assert!(scratch.read("log").contains("zapbox: refused"));
}

#[test]
fn a_closed_device_takes_no_ioctl_at_any_abi() {
    let scratch = Scratch::new();
    let opener = opener(&scratch);
    for call in ["open", "openat2"] {
        // The kernel's ptmx under a name that the supervisor does not serve.
        let script = format!(
            "{opener} {call} 3 /dev/./ptmx /bin/sh -c 'stty <&2 >/dev/null && echo reached'"
        );
        scratch.bare_sh(&script).run().prints("reached\n");
        for abi in abis(&scratch) {
            let outcome = scratch.sh(&script).landlock_abi(abi).run();
            outcome.fails().prints("");
        }
    }
}
