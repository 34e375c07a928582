//! What a finished command left, with assertions that show all of it when they fail.

use std::fmt;

use crate::Probe;

#[derive(Clone)]
pub struct Outcome {
    /// The exit status, or minus the signal that killed the command itself.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    /// Standard output, byte for byte.
    pub raw_stdout: Vec<u8>,
    pub(crate) probes: Vec<Probe>,
    /// Whether every probe would have waited, and been seen.
    pub(crate) was_watched: bool,
    pub(crate) command: String,
}

impl Outcome {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        self.check(self.code == code, format_args!("status {code}"))
    }

    #[track_caller]
    pub fn succeeds(&self) -> &Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn fails(&self) -> &Self {
        self.check(self.code != 0, format_args!("a failure"))
    }

    /// Standard output is exactly `text`.
    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        self.check(self.stdout == text, format_args!("the output {text:?}"))
    }

    /// Standard output contains `text`.
    #[track_caller]
    pub fn shows(&self, text: &str) -> &Self {
        self.check(
            self.stdout.contains(text),
            format_args!("{text:?} on stdout"),
        )
    }

    /// Standard error contains `text`.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        self.check(
            self.stderr.contains(text),
            format_args!("{text:?} on stderr"),
        )
    }

    /// Neither stream contains `text`.
    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        let said = self.stdout.contains(text) || self.stderr.contains(text);
        self.check(!said, format_args!("no {text:?}"))
    }

    /// The probes had exactly these rules, in this order.
    #[track_caller]
    pub fn asks(&self, rules: &[&str]) -> &Self {
        self.check(self.rules() == rules, format_args!("the probes {rules:?}"))
    }

    /// The line in which zapbox names the protections that it cannot give here, or `""`.
    pub fn announcement(&self) -> &str {
        let mut lines = self.stderr.lines();
        lines
            .find(|line| line.starts_with("zapbox: not enforced here:"))
            .unwrap_or_default()
    }

    /// The probes that [`crate::Running::finish_answering`] answered, oldest first.
    ///
    /// Fails if it saw none but could have missed one, so that "asks nothing" never holds by default.
    #[track_caller]
    pub fn probes(&self) -> &[Probe] {
        assert!(
            self.was_watched || !self.probes.is_empty(),
            "nothing watched for probes; use `answering`, or `patient` and `finish_answering`, on {self}"
        );
        &self.probes
    }

    /// The rule of each of [`Self::probes`].
    #[track_caller]
    pub fn rules(&self) -> Vec<&str> {
        self.probes()
            .iter()
            .map(|probe| probe.rule.as_str())
            .collect()
    }

    #[track_caller]
    fn check(&self, holds: bool, expected: fmt::Arguments) -> &Self {
        assert!(holds, "expected {expected} from {self}");
        self
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}\nstatus: {}", self.command, self.code)?;
        for probe in &self.probes {
            writeln!(out, "probe: {} for {}", probe.rule, probe.action)?;
        }
        write!(
            out,
            "--- stdout\n{}--- stderr\n{}",
            self.stdout, self.stderr
        )
    }
}

impl fmt::Debug for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
