//! A refusal explains itself, and the owner lifts it without a restart.

mod allow;
mod hints;
mod noise;

use std::io::Read;
use std::os::unix::net::UnixListener;
use std::path::Path;

use zapbox_test_support::{Cmd, Outcome, Running, Scratch, hand_over};

/// Runs `step`, says "tried", waits for a file named `go`, and runs it again. It ends as that does.
fn twice(step: &str) -> String {
    format!(
        "({step}); echo tried $? >&2; {}; {step}",
        crate::common::AWAIT_GO
    )
}

/// Returns once the first try has failed.
fn refused_once(session: Cmd) -> Running {
    let mut session = session.spawn();
    session.wait_for_text("tried ");
    assert!(
        !session.stderr().contains("tried 0"),
        "{}",
        session.stderr()
    );
    session
}

fn try_again(scratch: &Scratch, session: Running) -> Outcome {
    scratch.write("go", "");
    let outcome = session.finish();
    std::fs::remove_file(scratch.path("go")).unwrap();
    outcome
}

fn allow(scratch: &Scratch, words: &str) -> Outcome {
    scratch.bare_sh(&format!("$ZB allow {words}")).run()
}

/// An outside server. Returns whether it has been greeted since the last call.
fn unix_server(scratch: &Scratch, path: &Path) -> impl Fn() -> bool + use<> {
    scratch.mkdir(path.parent().unwrap());
    let listener = UnixListener::bind(path).unwrap();
    listener.set_nonblocking(true).unwrap();
    hand_over(path);
    move || {
        let visitors = listener.incoming().map_while(Result::ok);
        visitors
            .map(|mut it| it.read(&mut [0]).unwrap())
            .sum::<usize>()
            > 0
    }
}
