//! A small mutation fuzzer for parsers. It needs no instrumented build.
//!
//! A run tries the same few cases every time. With `ZAPBOX_FUZZ_SECONDS` it tries as many as fit in
//! that time, seeded by that number.

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, process, thread};

use fastrand::Rng;

const SECONDS: &str = "ZAPBOX_FUZZ_SECONDS";
const LONGEST_INPUT: usize = 32 << 10;
/// How many accepted inputs are kept to be mutated further, and how long they may be.
const KEPT: usize = 512;
/// No input this small takes as long, even on a loaded machine, unless the work has blown up.
const PATIENCE: Duration = Duration::from_secs(20);
const SLOW: Duration = Duration::from_millis(10);

pub struct Fuzzer {
    samples: Vec<Vec<u8>>,
    words: Vec<Vec<u8>>,
}

impl Fuzzer {
    /// `samples` are whole inputs, and `words` are what the parser looks for in them.
    pub fn new(
        samples: impl IntoIterator<Item: AsRef<[u8]>>,
        words: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Fuzzer {
        Fuzzer {
            samples: Vec::from_iter(samples.into_iter().map(|it| it.as_ref().to_vec())),
            words: Vec::from_iter(words.into_iter().map(|it| it.as_ref().to_vec())),
        }
    }

    /// As [`Fuzzer::bytes`], for a parser of text.
    pub fn text(&self, cases: usize, mut check: impl FnMut(&str) -> bool) {
        self.bytes(cases, |bytes| check(&String::from_utf8_lossy(bytes)));
    }

    /// `check` panics on a fault, and says whether the parser accepted the input. Accepted inputs
    /// are mutated further, and a run with hardly any fails, since it has shown nothing.
    pub fn bytes(&self, cases: usize, mut check: impl FnMut(&[u8]) -> bool) {
        let seconds = (env::var(SECONDS).ok()).map(|it| it.parse::<u64>().expect(SECONDS));
        let end = seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds));
        let mut rng = Rng::with_seed(seconds.unwrap_or(0));
        let (mut kept, mut tried, mut accepted) = (self.samples.clone(), 0, 0);
        let mut slowest = (Duration::ZERO, Vec::new());
        let current = Mutex::new((Instant::now(), Vec::new()));
        thread::scope(|scope| {
            let (_running, ended) = mpsc::channel();
            scope.spawn(|| watch(&current, ended));
            while end.map_or(tried < cases, |end| Instant::now() < end) {
                let input = self.next(&mut rng, &kept);
                let began = Instant::now();
                *current.lock().unwrap() = (began, input.clone());
                let is_accepted = catch_unwind(AssertUnwindSafe(|| check(&input)))
                    .unwrap_or_else(|_| panic!("the input was b\"{}\"", input.escape_ascii()));
                tried += 1;
                accepted += usize::from(is_accepted);
                let took = began.elapsed();
                if took > slowest.0 {
                    slowest = (took, input.clone());
                }
                // The offspring of a slow input would use up a timed run.
                if is_accepted && input.len() <= KEPT && (end.is_none() || took < SLOW) {
                    if kept.len() >= KEPT {
                        kept.swap_remove(rng.usize(..kept.len()));
                    }
                    kept.push(input);
                }
            }
        });
        let (took, input) = slowest;
        println!(
            "{tried} cases, {accepted} accepted; the slowest took {took:?}, had {} bytes and began b\"{}\"",
            input.len(),
            input[..input.len().min(200)].escape_ascii()
        );
        assert!(accepted * 100 > tried, "hardly any input was accepted");
    }

    fn next(&self, rng: &mut Rng, kept: &[Vec<u8>]) -> Vec<u8> {
        let mut input = match rng.u8(..8) {
            0 => {
                Vec::from_iter((0..rng.usize(1..12)).flat_map(|_| pick(rng, &self.words).to_vec()))
            }
            1..4 => pick(rng, &self.samples).to_vec(),
            _ => pick(rng, kept).to_vec(),
        };
        for _ in 0..1 << rng.u8(..3) {
            let start = rng.usize(..=input.len());
            let end = input.len().min(start + rng.usize(..8));
            let (end, added) = match rng.u8(..32) {
                0..12 => (start, pick(rng, &self.words).to_vec()),
                12..16 => (end, pick(rng, &self.words).to_vec()),
                16..20 => (end, Vec::new()),
                20..24 => (input.len().min(start + 1), vec![rng.u8(..)]),
                24..27 => (start, pick(rng, &self.samples).to_vec()),
                27..31 => {
                    let other = pick(rng, kept);
                    (input.len(), other[rng.usize(..=other.len())..].to_vec())
                }
                // Long runs and deep nests are what make work blow up.
                _ => (end, input[start..end].repeat(1 << rng.u8(..13))),
            };
            input.splice(start..end, added);
            input.truncate(LONGEST_INPUT);
        }
        input
    }
}

fn pick<'a>(rng: &mut Rng, choices: &'a [Vec<u8>]) -> &'a [u8] {
    &choices[rng.usize(..choices.len())]
}

/// A thread cannot be stopped, so an input that takes too long ends all of the tests.
fn watch(current: &Mutex<(Instant, Vec<u8>)>, ended: Receiver<()>) {
    while ended.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
        let (since, input) = &*current.lock().unwrap();
        if since.elapsed() > PATIENCE {
            // Not `eprintln`, whose output the test harness holds back.
            let _ = writeln!(io::stderr(), "stuck on b\"{}\"", input.escape_ascii());
            process::exit(1);
        }
    }
}
