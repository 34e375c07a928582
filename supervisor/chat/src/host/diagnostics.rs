//! A chat agent's part of its session's diagnostics: its stderr, and what it said that made no sense.

use std::path::{Path, PathBuf};

use zapbox_base::secrets::scrub;
use zapbox_session::diagnostics::{self, Log};

/// In bytes, like the two below.
const LONGEST_FRAME: usize = 4096;
const LONGEST_TAIL: usize = 4096;
const LONGEST_LINE: usize = 64 << 10;
const LAST_LINES: usize = 5;

pub struct Diagnostics {
    pub folder: PathBuf,
    stderr: Log,
    frames: Log,
    tail: Vec<u8>,
    /// The start of a line of stderr, which is scrubbed once it is whole.
    unfinished: Vec<u8>,
    secrets: Vec<String>,
}

impl Diagnostics {
    pub fn new(state: &Path, session: &str, secrets: Vec<String>) -> Diagnostics {
        let folder = diagnostics::folder(state, session);
        let log = |name| Log::new(folder.join(name));
        Diagnostics {
            stderr: log("agent-stderr.log"),
            frames: log("frames.log"),
            tail: Vec::new(),
            unfinished: Vec::new(),
            secrets,
            folder,
        }
    }

    pub fn keep_stderr(&mut self, bytes: &[u8]) {
        self.unfinished.extend(bytes);
        let whole = match memchr::memrchr(b'\n', &self.unfinished) {
            Some(end) => end + 1,
            None if self.unfinished.len() > LONGEST_LINE => self.unfinished.len(),
            None => 0,
        };
        self.write_stderr(whole);
        self.tail.extend(bytes);
        if let Some(excess) = self.tail.len().checked_sub(LONGEST_TAIL) {
            // At a word's end, since half a key is not recognised.
            let word = self.tail[excess..].iter().position(u8::is_ascii_whitespace);
            self.tail.drain(..excess + word.unwrap_or(LONGEST_TAIL));
        }
    }

    fn write_stderr(&mut self, length: usize) {
        let text = String::from_utf8_lossy(&self.unfinished[..length]);
        self.stderr.add(scrub(&text, &self.secrets).as_bytes());
        self.unfinished.drain(..length);
    }

    /// For a line that was not understood.
    pub fn keep_frame(&mut self, line: &[u8]) {
        let line = String::from_utf8_lossy(line);
        let line = scrub(&line, &self.secrets);
        let start = line.as_bytes()[..line.len().min(LONGEST_FRAME)].trim_ascii_end();
        self.frames.add(&[start, b"\n"].concat());
    }

    /// The end of the agent's stderr, which is where it says why it died.
    pub fn stderr_tail(&self) -> String {
        let tail = String::from_utf8_lossy(&self.tail);
        let lines = Vec::from_iter(tail.lines().filter(|line| !line.trim().is_empty()));
        lines[lines.len().saturating_sub(LAST_LINES)..].join("\n")
    }
}

impl Drop for Diagnostics {
    fn drop(&mut self) {
        self.write_stderr(self.unfinished.len());
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_flood_fills_the_log_once_and_its_last_lines_are_still_known() {
        let state = tempfile::tempdir().unwrap();
        let mut diagnostics = Diagnostics::new(state.path(), "s", Vec::new());
        for _ in 0..40 {
            diagnostics.keep_stderr("noise\n".repeat(10_000).as_bytes());
        }
        diagnostics.keep_stderr(b"the cause\n");
        assert!(diagnostics.stderr_tail().ends_with("noise\nthe cause"));
        let log = diagnostics.folder.join("agent-stderr.log");
        diagnostics::prune(
            state.path(),
            Duration::from_secs(3600),
            std::time::SystemTime::now(),
        );
        assert_eq!(fs::read(log).unwrap().len(), Log::LARGEST);
    }
}
