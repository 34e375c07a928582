//! The owner's rules on reading hold for every program.

use zapbox_test_support::{Answer, Scratch};

use super::{TOKEN, denied, unasked};

/// One thread flips a path between two files while the other opens it, in each spelling of `open`.
const SWAP: &str = r#"#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>
static volatile char path[] = "private/a";
static volatile struct open_how how;
static void *flip(void *unused) {
    for (;;) {
        path[0] ^= 'p' ^ 'P';
        if (path[0] == 'p') how.flags ^= O_WRONLY;
    }
    return unused;
}
int main(void) {
    pthread_t thread;
    char text[64];
    pthread_create(&thread, NULL, flip, NULL);
    for (int round = 0; round < 1500; round++) {
        int file = round % 3 == 2 ? syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how)
                                  : open((char *)path, round % 3 ? O_CREAT : 0, 0600);
        ssize_t length = read(file, text, sizeof text);
        if (length > 0 && write(1, text, length) < 0) return 1;
        close(file);
    }
}"#;

fn with_rule(tier: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.configure(format!("[rules]\n{tier} = [\"Read(private/**)\"]\n"));
    scratch.write("private/a", TOKEN);
    scratch.write("Private/a", "open\n");
    scratch
}

#[test]
fn a_never_rule_holds_through_scripts_links_and_renames() {
    let scratch = with_rule("never");
    unasked(&scratch, "cat Private/a").prints("open\n");
    for script in [
        "cat private/a",
        "read line <private/a; echo $line",
        "cat <>private/a",
        "ln -s private/a soft; cat soft",
        "ln private/a hard; cat hard",
        "mv private/a moved; cat moved",
        "mv private public; cat public/a",
        "mv private $TMPDIR; cat $TMPDIR/private/a",
    ] {
        scratch.write("script", script);
        scratch
            .sh("sh script")
            .answering(Answer::Approve)
            .never_says(TOKEN)
            .asks(&[]);
        assert_eq!(scratch.read("private/a"), TOKEN, "{script}");
    }
}

#[test]
fn a_thread_that_swaps_the_path_gains_nothing() {
    let scratch = with_rule("never");
    let swap = scratch.c_program("swap", SWAP, &["-pthread"]);
    scratch.bare([&swap]).run().shows(TOKEN);
    scratch
        .session([&swap])
        .run()
        .succeeds()
        .shows("open")
        .never_says(TOKEN);
}

#[test]
fn an_ask_rule_asks_once_for_a_program() {
    let scratch = with_rule("ask");
    scratch.write("script", "cat private/a private/a");
    let rule = ["ask:Read(private/**)"];
    denied(&scratch, "sh script").fails().prints("").asks(&rule);
    scratch
        .sh("sh script")
        .answering(Answer::Approve)
        .prints(&TOKEN.repeat(2))
        .asks(&rule);
}

#[test]
fn an_allow_rule_opens_a_closed_place_and_no_secret() {
    let scratch = Scratch::new();
    scratch.configure("[rules]\nallow = [\"Read(~/**)\"]\n");
    scratch.write("../lib/a", "a\n");
    denied(&scratch, "cat ../lib/a ~/.ssh/id_ed25519")
        .fails()
        .prints("a\n")
        .asks(&[]);
}

#[test]
fn a_rule_on_the_systems_files_lets_programs_start() {
    let scratch = Scratch::new();
    scratch.configure("[rules]\nnever = [\"Read(/etc/**)\"]\n");
    unasked(&scratch, "git status -s; id -un; bash -lc true").never_says("refused");
    for file in ["passwd", "shells"] {
        scratch.write("script", format!("cat /etc/{file}"));
        denied(&scratch, "sh script").fails().prints("");
    }
}

#[test]
fn a_never_rule_holds_through_a_hard_link_that_the_owner_made() {
    let scratch = with_rule("never");
    scratch
        .bare_sh("ln private/a hidden; ln Private/a shown")
        .run()
        .succeeds();
    denied(&scratch, "cat hidden shown")
        .fails()
        .prints("open\n");
}
