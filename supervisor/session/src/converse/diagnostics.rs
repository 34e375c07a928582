//! What a session keeps for whoever has to find out why its agent misbehaved.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

const FOLDER: &str = "sessions";
/// In bytes, like the two below. What comes later is not kept.
const LARGEST_LOG: usize = 1 << 20;
const LONGEST_FRAME: usize = 4096;
const LONGEST_TAIL: usize = 4096;
const LAST_LINES: usize = 5;

pub struct Diagnostics {
    pub folder: PathBuf,
    stderr: Log,
    frames: Log,
    tail: Vec<u8>,
}

impl Diagnostics {
    pub fn new(state: &Path, session: &str) -> Diagnostics {
        let folder = state.join(FOLDER).join(session);
        let log = |name| Log {
            path: folder.join(name),
            length: 0,
        };
        Diagnostics {
            stderr: log("agent-stderr.log"),
            frames: log("frames.log"),
            tail: Vec::new(),
            folder,
        }
    }

    pub fn keep_stderr(&mut self, bytes: &[u8]) {
        self.stderr.add(bytes);
        self.tail.extend(bytes);
        if let Some(excess) = self.tail.len().checked_sub(LONGEST_TAIL) {
            // At a word's end, since half a key is not recognised.
            let word = self.tail[excess..].iter().position(u8::is_ascii_whitespace);
            self.tail.drain(..excess + word.unwrap_or(LONGEST_TAIL));
        }
    }

    /// For a line that was not understood.
    pub fn keep_frame(&mut self, line: &[u8]) {
        let start = line[..line.len().min(LONGEST_FRAME)].trim_ascii_end();
        self.frames.add(&[start, b"\n"].concat());
    }

    /// The end of the agent's stderr, which is where it says why it died.
    pub fn last_words(&self) -> String {
        let tail = String::from_utf8_lossy(&self.tail);
        let lines = Vec::from_iter(tail.lines().filter(|line| !line.trim().is_empty()));
        lines[lines.len().saturating_sub(LAST_LINES)..].join("\n")
    }
}

/// Removes the diagnostics that nothing has been added to for `keep`.
pub fn prune(state: &Path, keep: Duration) {
    let entries = |folder| fs::read_dir(folder).into_iter().flatten().flatten();
    for session in entries(state.join(FOLDER)) {
        for log in entries(session.path()) {
            let changed = log.metadata().and_then(|log| log.modified());
            if changed.is_ok_and(|changed| changed.elapsed().is_ok_and(|age| age > keep)) {
                let _ = fs::remove_file(log.path());
                let _ = fs::remove_dir(session.path());
            }
        }
    }
}

struct Log {
    path: PathBuf,
    length: usize,
}

impl Log {
    /// A log that cannot be written is no reason to end the session.
    fn add(&mut self, bytes: &[u8]) {
        let bytes = &bytes[..bytes.len().min(LARGEST_LOG - self.length)];
        self.length += bytes.len();
        if !bytes.is_empty() {
            let _ = self.append(bytes);
        }
    }

    fn append(&self, bytes: &[u8]) -> io::Result<()> {
        let folder = self.path.parent().unwrap_or(&self.path);
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)?;
        let mut file = File::options().append(true).create(true).open(&self.path)?;
        file.write_all(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_fills_the_log_once_and_its_last_lines_are_still_known() {
        let state = tempfile::tempdir().unwrap();
        let mut diagnostics = Diagnostics::new(state.path(), "s");
        for _ in 0..40 {
            diagnostics.keep_stderr("noise\n".repeat(10_000).as_bytes());
        }
        diagnostics.keep_stderr(b"the cause\n");
        assert!(diagnostics.last_words().ends_with("noise\nthe cause"));
        let log = diagnostics.folder.join("agent-stderr.log");
        prune(state.path(), Duration::from_secs(3600));
        assert_eq!(fs::read(log).unwrap().len(), LARGEST_LOG);
    }
}
