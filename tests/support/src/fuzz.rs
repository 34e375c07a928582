//! Tests a parser with proptest, on samples that have been edited at random.
//!
//! A run tries the same few cases every time. `PROPTEST_CASES` asks for more, and
//! `PROPTEST_RNG_SEED` for others.

use std::cell::{Cell, RefCell};
use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{env, process, thread};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};

const LONGEST_INPUT: usize = 32 << 10;
/// No input this small takes as long, even on a loaded machine, unless the work has blown up.
const CASE_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Fuzzer(BoxedStrategy<Vec<u8>>);

/// What becomes of a few bytes of a sample.
#[derive(Clone, Debug)]
enum Edit {
    InsertBefore(Vec<u8>),
    Replace(Vec<u8>),
    ReplaceToEnd(Vec<u8>),
    /// Long runs and deep nests are what make work blow up.
    Repeat(usize),
}

impl Fuzzer {
    /// `samples` are whole inputs, and `words` are what the parser looks for in them.
    pub fn new(
        samples: impl IntoIterator<Item: AsRef<[u8]>>,
        words: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Fuzzer {
        let (sample, word) = (one_of(samples), one_of(words));
        let tail = (sample.clone(), any::<Index>())
            .prop_map(|(sample, start)| sample[start.index(sample.len() + 1)..].to_vec());
        let edit = prop_oneof![
            12 => word.clone().prop_map(Edit::InsertBefore),
            3 => sample.clone().prop_map(Edit::InsertBefore),
            4 => word.clone().prop_map(Edit::Replace),
            8 => vec(any::<u8>(), 0..2).prop_map(Edit::Replace),
            4 => tail.prop_map(Edit::ReplaceToEnd),
            1 => (0..13_u32).prop_map(|power| Edit::Repeat(2_usize.pow(power))),
        ];
        let edit = (any::<Index>(), 0..8_usize, edit);
        // Most parsers refuse an input after a few edits, so most cases get only one.
        let edits = prop_oneof![2 => vec(edit.clone(), 1), 1 => vec(edit, 2..7)];
        let start =
            prop_oneof![7 => sample, 1 => vec(word, 1..12).prop_map(|words| words.concat())];
        let edited = (start, edits).prop_map(|(start, edits)| edits.into_iter().fold(start, apply));
        Fuzzer(edited.boxed())
    }

    /// As [`Fuzzer::bytes`], for a parser of text.
    #[track_caller]
    pub fn text(&self, cases: u32, mut check: impl FnMut(&str) -> bool) {
        self.bytes(cases, |bytes| check(&String::from_utf8_lossy(bytes)));
    }

    /// `check` panics on a fault, and says whether the parser accepted the input. A run in which it
    /// accepted hardly any fails, since it has shown nothing.
    #[track_caller]
    pub fn bytes(&self, cases: u32, check: impl FnMut(&[u8]) -> bool) {
        let mut config = Config {
            failure_persistence: None,
            ..Config::default()
        };
        if env::var_os("PROPTEST_CASES").is_none() {
            config.cases = cases;
        }
        if config.rng_seed == RngSeed::Random {
            config.rng_seed = RngSeed::Fixed(0);
        }
        let (cases, accepted, check) = (config.cases, Cell::new(0), RefCell::new(check));
        let (started, inputs) = mpsc::channel();
        thread::spawn(|| exit_if_stuck(inputs));
        let result = TestRunner::new(config).run(&self.0, |input| {
            started.send(input.clone())?;
            accepted.set(accepted.get() + u32::from(check.borrow_mut()(&input)));
            Ok(())
        });
        if let Err(TestError::Fail(reason, input)) = &result {
            panic!("{reason}\nthe input was b\"{}\"", input.escape_ascii());
        }
        result.expect("run every case");
        println!("{cases} cases, {} accepted", accepted.get());
        assert!(
            accepted.get() > cases / 100,
            "hardly any input was accepted"
        );
    }
}

fn one_of(choices: impl IntoIterator<Item: AsRef<[u8]>>) -> BoxedStrategy<Vec<u8>> {
    let choices = choices.into_iter().map(|choice| choice.as_ref().to_vec());
    select(Vec::from_iter(choices)).boxed()
}

fn apply(mut input: Vec<u8>, (start, length, edit): (Index, usize, Edit)) -> Vec<u8> {
    let start = start.index(input.len() + 1);
    let end = input.len().min(start + length);
    let (end, added) = match edit {
        Edit::InsertBefore(added) => (start, added),
        Edit::Replace(added) => (end, added),
        Edit::ReplaceToEnd(added) => (input.len(), added),
        Edit::Repeat(times) => (end, input[start..end].repeat(times)),
    };
    input.splice(start..end, added);
    input.truncate(LONGEST_INPUT);
    input
}

/// A thread cannot be stopped, so an input that takes too long ends all of the tests. proptest's
/// own time limit would run the cases in another process, where they cannot be counted.
fn exit_if_stuck(inputs: Receiver<Vec<u8>>) {
    let mut current = Vec::new();
    loop {
        match inputs.recv_timeout(CASE_TIMEOUT) {
            Ok(next) => current = next,
            Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) => {
                // Not `eprintln`, whose output the test harness holds back.
                let _ = writeln!(io::stderr(), "stuck on b\"{}\"", current.escape_ascii());
                process::exit(1);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "the input was")]
    fn a_fault_that_takes_two_words_is_found() {
        Fuzzer::new(["a b"], ["(", ")"]).text(1000, |text| {
            assert!(!text.contains("()"));
            true
        });
    }

    #[test]
    #[should_panic(expected = "hardly any input was accepted")]
    fn a_run_that_shows_nothing_fails() {
        Fuzzer::new(["a b"], ["("]).text(100, |_| false);
    }
}
