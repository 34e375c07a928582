//! The ways to run a command that are compared.

use zapbox_test_support::{Cmd, Scratch};

#[derive(Clone, Copy, Debug)]
pub enum Runner {
    Bare,
    Bubblewrap,
    Zapbox,
}

/// The nearest that bubblewrap has to a session: only the project is writable, and outside
/// processes and the terminal are out of reach.
const BUBBLEWRAP: &str =
    "bwrap --ro-bind / / --dev /dev --proc /proc --unshare-pid --new-session --die-with-parent";

impl Runner {
    pub const ALL: [Runner; 3] = [Runner::Bare, Runner::Bubblewrap, Runner::Zapbox];

    pub fn command<'a>(self, scratch: &'a Scratch, argv: &[&str]) -> Cmd<'a> {
        match self {
            Runner::Bare => scratch.bare(argv),
            Runner::Bubblewrap => {
                let writable = [scratch.project(), scratch.project()];
                scratch
                    .bare(BUBBLEWRAP.split(' '))
                    .arg("--bind")
                    .args(writable)
                    .args(argv)
            }
            Runner::Zapbox => scratch.session(argv),
        }
    }

    /// Runs once, which also makes zapbox's database. Only bubblewrap may fail to.
    pub fn available(self, scratch: &Scratch) -> Option<Self> {
        let trial = self.command(scratch, &["true"]).run();
        if matches!(self, Runner::Bubblewrap) && trial.code != 0 {
            eprintln!("leaving bubblewrap out: {}", trial.stderr.trim_end());
            return None;
        }
        trial.succeeds();
        Some(self)
    }
}
