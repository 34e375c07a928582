//! A command on a terminal of its own, seen as a user would see it.

use std::fs::File;
use std::io::Write;
use std::num::NonZeroU16;
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use nix::fcntl::OFlag;
use nix::sys::signal::Signal;
use nix::sys::termios::{Termios, tcgetattr};

use crate::process::{Capture, Leader};
use crate::user::hand_over_fd;
use crate::wait::{poll, poll_to_the_end};
use crate::{Cmd, Probe, programs};

/// Opens a pty that belongs to the user that commands run as: its leader, follower and path.
pub fn open_pty() -> (File, File, PathBuf) {
    let (leader, path) = new_pty();
    let follower = File::options()
        .read(true)
        .write(true)
        .custom_flags(OFlag::O_NOCTTY.bits())
        .open(&path)
        .expect("open a pty's follower");
    hand_over_fd(&follower);
    (leader.into(), follower, path)
}

/// Not `openpty`, whose descriptors would leak into the children of other tests.
#[cfg(target_os = "linux")]
fn new_pty() -> (OwnedFd, PathBuf) {
    use nix::pty::{grantpt, posix_openpt, ptsname_r, unlockpt};

    let leader =
        posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).expect("open a pty");
    grantpt(&leader)
        .and_then(|()| unlockpt(&leader))
        .expect("unlock a pty");
    let path = ptsname_r(&leader).expect("name a pty");
    (leader.into(), path.into())
}

/// There is no safe `ptsname` here. A copy of a descriptor closes on exec.
#[cfg(not(target_os = "linux"))]
fn new_pty() -> (OwnedFd, PathBuf) {
    let pty = nix::pty::openpty(None, None).expect("open a pty");
    let path = nix::unistd::ttyname(&pty.slave).expect("name a pty");
    (pty.master.try_clone().expect("copy a descriptor"), path)
}

/// A command whose controlling terminal and three streams are a new pty. Killed when dropped.
pub struct Tty<'a> {
    command: Cmd<'a>,
    leader: Leader,
    keyboard: File,
    path: PathBuf,
    output: Capture,
    emulator: Arc<Mutex<vt100::Parser>>,
}

impl<'a> Tty<'a> {
    pub(crate) fn start(command: Cmd<'a>, rows: u16, columns: u16) -> Self {
        let (keyboard, follower, path) = open_pty();
        set_size(&keyboard, rows, columns);
        let emulator = Arc::new(Mutex::new(vt100::Parser::new(
            cells(rows),
            cells(columns),
            0,
        )));
        let shared = Arc::clone(&emulator);
        let output = Capture::start(copy(&keyboard), move |bytes| {
            shared.lock().expect("lock the screen").process(bytes);
        });
        let mut launched = command.launched(&["--tty"]);
        launched
            .stdin(copy(&follower))
            .stdout(copy(&follower))
            .stderr(follower);
        Self {
            command,
            leader: Leader::start(launched),
            keyboard,
            path,
            output,
            emulator,
        }
    }

    pub fn pid(&self) -> u32 {
        self.leader.pid()
    }

    /// The terminal's name, such as `/dev/pts/3`.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_running(&mut self) -> bool {
        self.leader.code().is_none()
    }

    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        self.leader.signal(signal);
    }

    /// Types `keys`.
    pub fn send(&self, keys: impl AsRef<[u8]>) {
        (&self.keyboard)
            .write_all(keys.as_ref())
            .expect("type on a pty");
    }

    pub fn resize(&self, rows: u16, columns: u16) {
        self.emulator
            .lock()
            .expect("lock the screen")
            .screen_mut()
            .set_size(cells(rows), cells(columns));
        set_size(&self.keyboard, rows, columns);
    }

    /// The terminal's modes, also after the command has ended.
    pub fn termios(&self) -> Termios {
        tcgetattr(&self.keyboard).expect("read a pty's modes")
    }

    /// A snapshot of the screen, with its cursor, colours and modes.
    pub fn screen(&self) -> vt100::Screen {
        self.emulator
            .lock()
            .expect("lock the screen")
            .screen()
            .clone()
    }

    /// The text now on the screen.
    pub fn text(&self) -> String {
        self.screen().contents()
    }

    /// Every byte written to the terminal so far.
    pub fn transcript(&self) -> Vec<u8> {
        self.output.bytes()
    }

    /// Waits until `attempt` gives a value. Fails early if the command ends without one.
    #[track_caller]
    pub fn wait_for<T>(&mut self, what: &str, attempt: impl FnMut(&Self) -> Option<T>) -> T {
        match poll_to_the_end(self.command.limit, self, Self::ended, attempt) {
            Some(value) => value,
            None => self.give_up(what),
        }
    }

    /// Waits until the screen shows `text`.
    #[track_caller]
    pub fn wait_for_text(&mut self, text: &str) {
        self.wait_for(&format!("{text:?}"), |this| {
            this.text().contains(text).then_some(())
        });
    }

    /// Waits for a probe, and returns the oldest. It may not be on the screen yet.
    #[track_caller]
    pub fn probe(&mut self) -> Probe {
        let scratch = self.command.scratch;
        self.wait_for("a probe", |_| scratch.probes().into_iter().next())
    }

    /// Waits for the end and the last output. Returns the status, or minus the fatal signal.
    #[track_caller]
    pub fn finish(&mut self) -> i32 {
        match poll(self.command.limit, || {
            self.ended().then(|| self.leader.code()).flatten()
        }) {
            Some(code) => code,
            None => self.give_up("the end"),
        }
    }

    fn ended(&mut self) -> bool {
        !self.is_running() && self.output.ended()
    }

    #[track_caller]
    fn give_up(&mut self, what: &str) -> ! {
        let code = self.leader.code();
        panic!(
            "waited in vain for {what} from {:?}\nstatus: {code:?}\n--- screen\n{}\n--- transcript\n{:?}",
            self.command.argv,
            self.text(),
            self.output.text()
        )
    }
}

fn cells(count: u16) -> NonZeroU16 {
    NonZeroU16::new(count).expect("a screen of at least one cell")
}

fn copy(file: &File) -> File {
    file.try_clone().expect("copy a descriptor")
}

/// Through a C program, since the ioctl has no safe wrapper and `stty`
/// would change the rows and the columns in two steps.
fn set_size(pty: &File, rows: u16, columns: u16) {
    let resize = programs::compile("resize", include_str!("../c/resize.c"), &[]);
    programs::succeed(
        Command::new(resize)
            .args([rows.to_string(), columns.to_string()])
            .stdin(copy(pty)),
    );
}
