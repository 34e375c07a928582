//! Fifty chat sessions at once in one group, under its rate limit of 20 messages a minute.
//!
//! Each works until the group's budget for ordinary messages is long gone, and then all ask at
//! once. The run fails if a message is in the wrong topic, if anything overtakes a waiting probe,
//! or if the limit is passed.

use std::sync::LazyLock;
use std::time::Instant;

use zapbox_test_support::telegram::{ChatKind, Message};
use zapbox_test_support::{Chat, Scratch, wait_until};

use crate::measure::resident_kibibytes;

const SESSIONS: usize = 50;

#[derive(Clone, Copy)]
pub enum Scale {
    /// The resident memory of all of zapbox, `serve` included, divided by the sessions.
    Memory,
    /// From the sessions' being told to commit until the first probe is in the chat.
    FirstProbe,
    /// The same until the last is, which the rate limit decides.
    LastProbe,
}

impl Scale {
    pub fn unit(self) -> &'static str {
        match self {
            Scale::Memory => " MiB",
            Scale::FirstProbe | Scale::LastProbe => " s",
        }
    }

    /// One run gives all three figures.
    pub fn take(self) -> f64 {
        static FIGURES: LazyLock<[f64; 3]> = LazyLock::new(run);
        FIGURES[self as usize]
    }
}

fn run() -> [f64; 3] {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Forum);
    let telegram = &chat.telegram;
    let topics: Vec<i64> = (0..SESSIONS).map(|n| begin(&scratch, &chat, n)).collect();

    let asked = Instant::now();
    scratch.write("go", "");
    telegram.probe();
    let first_probe = asked.elapsed();
    wait_until("every session asks", || scratch.probes().len() == SESSIONS);
    let ordinary = |it: &Message| !it.has_buttons();
    let count_ordinary = || telegram.messages().into_iter().filter(ordinary).count();
    let sent_before = count_ordinary();

    let processes = chat.processes().into_iter();
    let kibibytes: f64 = processes.map(|it| resident_kibibytes(it.pid)).sum();
    assert_eq!(chat.hosts().len(), SESSIONS);

    // A pause for the rate limit is about as long as one wait may be.
    while telegram.messages().len() - count_ordinary() < SESSIONS {
        assert_eq!(count_ordinary(), sent_before, "a probe was overtaken");
        assert!(asked.elapsed().as_secs() < 600, "the probes have stalled");
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    let last_probe = asked.elapsed();

    for message in telegram.messages() {
        let n = topics.iter().position(|&id| message.thread == Some(id));
        let mark = mark(n.expect("a message in a session's topic"));
        assert!(message.text.contains(&mark), "{mark} in {message:?}");
    }
    assert_eq!(telegram.count_status(429), 0);
    [
        kibibytes / 1024.0 / SESSIONS as f64,
        first_probe.as_secs_f64(),
        last_probe.as_secs_f64(),
    ]
}

/// Starts session `n` in a new topic, which it returns, and leaves it in the middle of a turn.
fn begin(scratch: &Scratch, chat: &Chat, n: usize) -> i64 {
    let mark = mark(n);
    let thread = chat.telegram.owner().open_topic(&mark);
    let topic = chat.topic(Some(thread));
    topic.send(&format!("/start probe=no name={mark}"));
    topic.send(&format!(
        "run touch {mark}\nawait go\nrun git commit --allow-empty -m {mark}"
    ));
    wait_until("the session works", || scratch.exists(&mark));
    thread
}

/// What every message of session `n` contains, and no other's.
fn mark(n: usize) -> String {
    format!("job-{n:02}")
}
