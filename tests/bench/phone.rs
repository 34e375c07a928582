//! What answering from the phone costs, against the fake Bot API on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use zapbox_test_support::Scratch;
use zapbox_test_support::telegram::{ChatKind, Telegram};

use crate::measure::Sample;
use crate::memory::{RESIDENT, mebibytes};

#[derive(Clone, Copy)]
pub enum Phone {
    /// From the shell's being told to run `git commit` until the request reaches the Bot API; from
    /// the tap until that commit has printed its first line; and the memory of `serve` after that.
    Approval,
    /// The processor time of `serve` with no session. A minute spans two polls.
    Idle,
}

impl Phone {
    /// Each sample has a chat of its own, so that none waits for a rate limit.
    pub fn take(self, idle_seconds: u32) -> Sample {
        let scratch = Scratch::new();
        let telegram = Telegram::linked(&scratch, ChatKind::Private);
        let serve = scratch.zapbox(["serve"]).spawn();
        telegram.wait_for_poll();
        let (ask_to_send, tap_to_run) = approve_a_commit(&scratch, &telegram);
        let milliseconds = |time: Duration| time.as_secs_f64() * 1000.0;
        match self {
            Phone::Approval => vec![
                (milliseconds(ask_to_send), "ms ask to send"),
                (milliseconds(tap_to_run), "ms tap to commit"),
                (mebibytes(&[serve.pid()], RESIDENT), "MiB resident"),
            ],
            Phone::Idle => {
                let before = processor_time(serve.pid());
                sleep(Duration::from_secs(idle_seconds.into()));
                let used = processor_time(serve.pid()).saturating_sub(before);
                vec![(milliseconds(used), "ms")]
            }
        }
    }
}

fn approve_a_commit(scratch: &Scratch, telegram: &Telegram) -> (Duration, Duration) {
    let mut session = (scratch.sh("echo ready; read go; git commit --allow-empty -m x"))
        .plain()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .expect("start a session");
    let mut input = session.stdin.take().expect("a pipe");
    let mut lines = BufReader::new(session.stdout.take().expect("a pipe")).lines();
    let mut await_line = || lines.next().expect("a line").expect("read a line");

    await_line();
    let asked = Instant::now();
    writeln!(input, "go").expect("write to the session");
    let probe = telegram.probe();
    let ask_to_send = telegram.requests("sendMessage")[0].at - asked;

    let tapped = Instant::now();
    telegram.owner().tap(&probe, "Approve");
    await_line();
    let tap_to_run = tapped.elapsed();

    assert!(session.wait().expect("wait for the session").success());
    telegram.settled(&probe);
    (ask_to_send, tap_to_run)
}

fn processor_time(pid: u32) -> Duration {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).expect("list a process's threads");
    let nanoseconds = threads.map(|thread| {
        let path = thread.expect("a thread").path().join("schedstat");
        let figures = fs::read_to_string(path).expect("read a thread's schedstat");
        let running = figures.split(' ').next().unwrap_or_default();
        running.parse::<u64>().expect("a time")
    });
    Duration::from_nanos(nanoseconds.sum())
}
