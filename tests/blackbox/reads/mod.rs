//! The private home, and what a session can read.

mod home;
mod kernel;
mod masks;
mod outside;
mod rules;
mod space;

use zapbox_test_support::{Answer, Outcome, Scratch};

const READ: &str = "floor:read";
/// It has the look of a real key, so that nothing takes it for a sample.
const TOKEN: &str = "q7Zr2LmX9vTb4KpW8sNc3HdY6fGj5AeU";

/// A session in which every question gets a no.
#[track_caller]
fn denied(scratch: &Scratch, script: &str) -> Outcome {
    let session = scratch.sh(script).env("REAL", scratch.home());
    session.answering(Answer::Deny)
}

/// A script that must succeed and ask nothing.
#[track_caller]
fn unasked(scratch: &Scratch, script: &str) -> Outcome {
    let outcome = denied(scratch, &format!("set -e\n{script}"));
    outcome.succeeds().asks(&[]);
    outcome
}
