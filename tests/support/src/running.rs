//! A command in the background, with its output on pipes.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::process::Stdio;
use std::thread;

use nix::sys::signal::Signal;

use crate::process::{Capture, Leader};
use crate::user::hand_over_fd;
use crate::wait::{poll, poll_to_the_end};
use crate::{Answer, Cmd, Outcome, Probe};

/// Killed when dropped, so a failing test leaves nothing behind.
pub struct Running<'a> {
    command: Cmd<'a>,
    leader: Leader,
    stdout: Capture,
    stderr: Capture,
}

impl<'a> Running<'a> {
    pub(crate) fn start(mut command: Cmd<'a>) -> Self {
        let stdin = command.input.take().map_or_else(Stdio::null, |input| {
            let (reader, mut writer) = pipe();
            // The command is free not to read it all.
            thread::spawn(move || writer.write_all(&input));
            reader.into()
        });
        let (stdout, stderr) = (pipe(), pipe());
        let mut launched = command.launched(&[]);
        launched.stdin(stdin).stdout(stdout.1).stderr(stderr.1);
        Self {
            command,
            leader: Leader::start(launched),
            stdout: Capture::start(stdout.0, |_| ()),
            stderr: Capture::start(stderr.0, |_| ()),
        }
    }

    /// For a session, this is the supervisor.
    pub fn pid(&self) -> u32 {
        self.leader.pid()
    }

    pub fn is_running(&mut self) -> bool {
        self.leader.code().is_none()
    }

    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        self.leader.signal(signal);
    }

    /// Standard output so far.
    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    /// Standard error so far.
    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    /// Waits until `attempt` gives a value. Fails early if the command ends without one.
    #[track_caller]
    pub fn wait_for<T>(&mut self, what: &str, attempt: impl FnMut(&Self) -> Option<T>) -> T {
        match poll_to_the_end(self.command.limit, self, Self::ended, attempt) {
            Some(value) => value,
            None => self.give_up(what),
        }
    }

    /// Waits until either stream contains `text`.
    #[track_caller]
    pub fn wait_for_text(&mut self, text: &str) {
        let said = |this: &Self| this.stdout().contains(text) || this.stderr().contains(text);
        self.wait_for(&format!("{text:?}"), |this| said(this).then_some(()));
    }

    /// Waits for the first whole line of standard output.
    #[track_caller]
    pub fn first_line(&mut self) -> String {
        self.wait_for("a line", |this| {
            Some(this.stdout().split_once('\n')?.0.to_owned())
        })
    }

    /// Waits for a probe, and returns the oldest. The session must be [`Cmd::patient`].
    #[track_caller]
    pub fn probe(&mut self) -> Probe {
        self.probes(1).remove(0)
    }

    /// Waits until at least `count` probes wait together.
    #[track_caller]
    pub fn probes(&mut self, count: usize) -> Vec<Probe> {
        let scratch = self.command.scratch;
        self.wait_for(&format!("{count} probe(s)"), |_| {
            Some(scratch.probes()).filter(|probes| probes.len() >= count)
        })
    }

    /// Waits until the command has ended and nothing holds its output open.
    #[track_caller]
    pub fn finish(self) -> Outcome {
        self.finish_while(|_| ())
    }

    /// Like [`Self::finish`], answering each probe as `decide` says.
    #[track_caller]
    pub fn finish_answering(self, mut decide: impl FnMut(&Probe) -> Answer) -> Outcome {
        let scratch = self.command.scratch;
        let was_watched = self.command.lets_probes_wait();
        let outcome = self.finish_while(|answered| {
            for probe in scratch.probes() {
                scratch.answer(&probe, decide(&probe));
                answered.push(probe);
            }
        });
        Outcome {
            was_watched,
            ..outcome
        }
    }

    #[track_caller]
    fn finish_while(mut self, mut answer: impl FnMut(&mut Vec<Probe>)) -> Outcome {
        let mut probes = Vec::new();
        let ended = poll(self.command.limit, || {
            answer(&mut probes);
            self.ended().then(|| self.leader.code()).flatten()
        });
        let Some(code) = ended else {
            self.give_up("the end")
        };
        Outcome {
            code,
            stdout: self.stdout(),
            stderr: self.stderr(),
            raw_stdout: self.stdout.bytes(),
            probes,
            was_watched: false,
            command: format!("{:?}", self.command.argv),
        }
    }

    fn ended(&mut self) -> bool {
        !self.is_running() && self.stdout.ended() && self.stderr.ended()
    }

    #[track_caller]
    fn give_up(&mut self, what: &str) -> ! {
        let code = self.leader.code();
        panic!(
            "waited in vain for {what} from {:?}\nstatus: {code:?}\n--- stdout\n{}--- stderr\n{}",
            self.command.argv,
            self.stdout(),
            self.stderr()
        )
    }
}

fn pipe() -> (PipeReader, PipeWriter) {
    let ends = io::pipe().expect("make a pipe");
    hand_over_fd(&ends.0);
    ends
}
