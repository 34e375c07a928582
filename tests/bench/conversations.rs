//! Fifty chat sessions at once in one group, under its rate limit of 20 messages a minute.
//!
//! Each works until the group's budget for ordinary messages is long gone, and then all ask at
//! once. The run fails if a message is in the wrong topic, if anything overtakes a waiting probe,
//! or if the limit is passed.

use std::time::Instant;

use zapbox_test_support::telegram::{ChatKind, Message};
use zapbox_test_support::{Chat, Scratch, wait_until};

use crate::measure::Sample;
use crate::memory::{PROPORTIONAL, RESIDENT, mebibytes};

/// Times run from the sessions' being told to commit until a probe is in the chat.
#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    FirstProbe,
    /// The rate limit decides this one, and it takes minutes.
    LastProbe,
}

/// Memory is that of all of zapbox, `serve` included, divided by the sessions.
pub fn run(sessions: usize, until: Until) -> Sample {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Forum);
    let telegram = &chat.telegram;
    let topics: Vec<i64> = (0..sessions).map(|n| begin(&scratch, &chat, n)).collect();

    let asked = Instant::now();
    scratch.write("go", "");
    telegram.probe();
    let first_probe = asked.elapsed();
    wait_until("every session asks", || scratch.probes().len() == sessions);
    let ordinary = |it: &Message| !it.has_buttons();
    let count_ordinary = || telegram.messages().into_iter().filter(ordinary).count();
    let sent_before = count_ordinary();

    let pids: Vec<u32> = chat.processes().iter().map(|it| it.pid).collect();
    let each = |field| mebibytes(&pids, field) / sessions as f64;
    let mut sample = vec![
        (each(RESIDENT), "MiB resident each"),
        (each(PROPORTIONAL), "MiB proportional each"),
        (first_probe.as_secs_f64(), "s to the first"),
    ];
    assert_eq!(chat.hosts().len(), sessions);

    // A pause for the rate limit is about as long as one wait may be.
    while until == Until::LastProbe && telegram.messages().len() - count_ordinary() < sessions {
        assert_eq!(count_ordinary(), sent_before, "a probe was overtaken");
        assert!(asked.elapsed().as_secs() < 600, "the probes have stalled");
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    if until == Until::LastProbe {
        sample.push((asked.elapsed().as_secs_f64(), "s to the last"));
    }

    for message in telegram.messages() {
        let n = topics.iter().position(|&id| message.thread == Some(id));
        let mark = mark(n.expect("a message in a session's topic"));
        assert!(message.text.contains(&mark), "{mark} in {message:?}");
    }
    assert_eq!(telegram.count_status(429), 0);
    sample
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
