//! Ways to pace a script, and to look at the world afterwards.

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use serde_json::Value;
use zapbox_test_support::Scratch;

/// For one whole workload, on a slow machine that has other work.
pub const LONG: Duration = Duration::from_secs(900);

/// Holds a script until [`Cue::give`]. It starts no process and makes no trapped call.
pub const AWAIT_CUE: &str = r#"read -r _ < "$OUTSIDE/cue""#;

/// A FIFO. Dropping it releases whoever waits, so a failing test leaves nobody behind.
pub struct Cue(File);

impl Cue {
    pub fn new(scratch: &Scratch) -> Self {
        let make = r#"rm -f "$OUTSIDE/cue" && mkfifo "$OUTSIDE/cue""#;
        scratch.bare_sh(make).run().succeeds();
        let path = scratch.outside().join("cue");
        Self(File::options().read(true).write(true).open(path).unwrap())
    }

    pub fn give(&self) {
        (&self.0).write_all(b"\n").unwrap();
    }
}

/// A line for each thing in `folders`, with its mode and `details` (for `find -printf`), and a
/// line for each file's bytes.
pub fn tree(scratch: &Scratch, folders: &str, details: &str) -> Vec<String> {
    let script = format!(
        r"find {folders} -type d -printf '%p %m\n' -o -printf '%p %y %m %s %l {details}\n' &&
          find {folders} -type f -size +0 -printf '%p\n' | awk 'length < 4000' | xargs -r cksum"
    );
    let listing = scratch.bare_sh(&script).limit(LONG).run();
    let mut lines = Vec::from_iter(listing.succeeds().stdout.lines().map(str::to_owned));
    lines.sort();
    lines
}

/// Shows only the lines that differ.
#[track_caller]
pub fn assert_same(found: &[String], expected: &[String], context: &str) {
    let only_in = |these: &[String], those: &[String]| {
        let extra = these.iter().filter(|it| those.binary_search(it).is_err());
        Vec::from_iter(extra.take(10).cloned())
    };
    assert!(
        found == expected,
        "{context}\nunexpected: {:#?}\nmissing: {:#?}",
        only_in(found, expected),
        only_in(expected, found)
    );
}

/// The entries that `zapbox log ARGS` prints, of a ledger that must verify.
#[track_caller]
pub fn verified_ledger(scratch: &Scratch, args: &[&str]) -> Vec<Value> {
    scratch.zapbox(["log", "verify"]).run().succeeds();
    let log = scratch.zapbox(["log", "--json"]).args(args).run();
    let lines = log.succeeds().stdout.lines();
    lines.map(|it| serde_json::from_str(it).unwrap()).collect()
}
