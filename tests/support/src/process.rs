//! A launched process and its output.

use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::Stat;
use crate::wait::poll;

/// How long a monitor has to end its tree, once its supervisor is gone.
const PARTING: Duration = Duration::from_secs(10);

/// Whether the process exists and is no zombie.
pub fn is_alive(pid: u32) -> bool {
    Stat::of(pid).is_some_and(|stat| stat.state != 'Z')
}

/// Signals a process that the test started, directly or not, and knows to be alive.
#[track_caller]
pub fn send(pid: u32, signal: Signal) {
    assert!(pid > 1, "{pid} is not a test's process");
    kill(Pid::from_raw(pid.cast_signed()), signal).expect("signal a process");
}

/// Ends every process whose program lies in `folder`, which only one test knows.
pub(crate) fn end_programs_in(folder: &Path) {
    // A monitor that was killed at once would leave its tree behind.
    for spares_monitors in [true, false] {
        let ended = poll(PARTING, || {
            let left = Vec::from_iter(Stat::all().filter(|stat| stat.runs(folder)));
            for stat in left
                .iter()
                .filter(|stat| !(spares_monitors && stat.leads_a_session()))
            {
                // It may have left by itself just now.
                let _ = kill(Pid::from_raw(stat.pid.cast_signed()), Signal::SIGKILL);
            }
            left.is_empty().then_some(())
        });
        if ended.is_some() {
            return;
        }
    }
}

/// The leader of a new session. Dropped while it runs, it takes that session with it.
pub(crate) struct Leader(Child);

impl Leader {
    /// Takes `command` by value, which closes our copies of the child's streams.
    pub fn start(mut command: Command) -> Self {
        Self(
            command
                .spawn()
                .unwrap_or_else(|cause| panic!("{command:?}: {cause}")),
        )
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    /// The exit status, or minus the signal that killed it. `None` while it runs.
    pub fn code(&mut self) -> Option<i32> {
        let status = self.0.try_wait().expect("wait for a child")?;
        status.code().or(status.signal().map(|signal| -signal))
    }

    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        // Once reaped, its pid may be a stranger's.
        assert_eq!(self.code(), None, "the command ended before {signal}");
        send(self.pid(), signal);
    }
}

impl Drop for Leader {
    fn drop(&mut self) {
        if self.code().is_none() {
            // Until the leader is reaped below, nobody else can have its pid as a session id.
            // Any of them may have ended by now, so errors mean nothing.
            let _ = self.0.kill();
            for member in Stat::all().filter(|stat| stat.session == self.pid()) {
                let _ = kill(Pid::from_raw(member.pid.cast_signed()), Signal::SIGKILL);
            }
            let _ = self.0.wait();
        }
    }
}

/// All that a stream has given so far. A thread reads it, so the writer never blocks.
pub(crate) struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    /// Also shows each piece to `watcher`, in one step with its capture: what either has, both have.
    pub fn start(
        mut stream: impl Read + Send + 'static,
        mut watcher: impl FnMut(&[u8]) + Send + 'static,
    ) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let shared = Arc::clone(&bytes);
        let reader = thread::spawn(move || {
            let mut buffer = [0; 8192];
            // A pty ends with EIO, a pipe with 0.
            while let Ok(length @ 1..) = stream.read(&mut buffer) {
                let mut captured = shared.lock().expect("lock the output");
                watcher(&buffer[..length]);
                captured.extend(&buffer[..length]);
            }
        });
        Self { bytes, reader }
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.bytes.lock().expect("lock the output").clone()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes()).into_owned()
    }

    pub fn ended(&self) -> bool {
        self.reader.is_finished()
    }
}
