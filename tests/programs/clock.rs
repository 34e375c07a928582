//! What expires by the wall clock. A preloaded library sets it forward, so zapbox must not be static.

use zapbox_test_support::telegram::ChatKind;
use zapbox_test_support::{Chat, Scratch};

/// The wall clock is ahead by as many seconds as the file `$AHEAD` has bytes.
const CLOCK: &str = r#"#include <stdlib.h>
    #include <sys/stat.h>
    #include <sys/syscall.h>
    #include <time.h>
    #include <unistd.h>
    int clock_gettime(clockid_t clock, struct timespec *now) {
        struct stat file;
        const char *path = clock == CLOCK_REALTIME ? getenv("AHEAD") : NULL;
        long ahead = path && !stat(path, &file) ? file.st_size : 0;
        if (syscall(SYS_clock_gettime, clock, now)) return -1;
        now->tv_sec += ahead;
        return 0;
    }"#;

#[test]
fn an_undo_can_be_confirmed_for_five_minutes_and_no_longer() {
    let scratch = Scratch::new();
    let library = scratch.c_program("clock", CLOCK, &["-shared", "-fPIC"]);
    let ahead = scratch.outside().join("ahead");
    let variables = [("LD_PRELOAD", &library), ("AHEAD", &ahead)];
    let variables = variables.map(|(name, path)| (name, path.display().to_string()));
    let chat = Chat::with_variables(&scratch, ChatKind::Private, "", variables.into());
    let topic = chat.start("probe=no verbosity=result");
    topic.ask("edit made.txt new\nsay finished", "finished");

    // Together they stay under the ten minutes after which a message is too old to be obeyed.
    let mut seconds = 0;
    for (pause, reply, is_kept) in [(300, "expired", true), (180, "Undone", false)] {
        let offer = topic.ask("/undo", "To confirm").text;
        let confirmation = offer.split(' ').find(|word| word.starts_with("/undo_"));
        seconds += pause;
        scratch.write(&ahead, vec![0; seconds]);
        topic.ask(confirmation.expect("a command that confirms"), reply);
        assert_eq!(scratch.exists("made.txt"), is_kept);
    }
}

#[test]
fn max_time_counts_the_hours_that_the_machine_slept() {
    let scratch = Scratch::new();
    let library = scratch.c_program("clock", CLOCK, &["-shared", "-fPIC"]);
    let ahead = scratch.outside().join("ahead");
    let session = scratch.sh("echo; sleep 600").options(["--max-time", "2h"]);
    let mut session = session
        .env("LD_PRELOAD", library)
        .env("AHEAD", &ahead)
        .spawn();
    session.first_line();
    scratch.write(&ahead, vec![0; 7200]);
    session.finish().exits(124);
}
