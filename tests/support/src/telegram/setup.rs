//! Connects a scratch home's zapbox to the fake, as its owner would.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::rate::Allowance;
use super::{ChatKind, Telegram};
use crate::stat::argument;
use crate::{Cmd, Outcome, Scratch, Stat, is_alive, wait_until};

impl Telegram {
    /// A Bot API that `scratch` is not yet connected to. When it is dropped, so is every
    /// `zapbox serve` of that scratch home.
    pub fn new(scratch: &Scratch, kind: ChatKind) -> Self {
        let mut telegram = Self::start(kind);
        telegram.client = Some(scratch.root().to_owned());
        telegram
    }

    /// A Bot API whose first chat is linked to `scratch`. No `serve` runs, and the chat and the
    /// list of requests start empty.
    #[track_caller]
    pub fn linked(scratch: &Scratch, kind: ChatKind) -> Self {
        let telegram = Self::new(scratch, kind);
        let line = telegram.connect(scratch).run().succeeds().link_line();
        let mut serve = scratch.zapbox(["serve"]).spawn();
        telegram.owner().send(&line);
        serve.wait_for("the link", |_| {
            let is_read = telegram.world().queue.pending.is_empty();
            (is_read && !telegram.messages().is_empty()).then_some(())
        });
        drop(serve);

        let mut world = telegram.world();
        world.messages.clear();
        world.queue.is_awaited = false;
        world.forgotten_requests = world.requests.len();
        world.home().allowance = Allowance::default();
        drop(world);
        telegram
    }

    /// `zapbox medium connect telegram`, with the token on its standard input.
    pub fn connect<'a>(&self, scratch: &'a Scratch) -> Cmd<'a> {
        scratch
            .zapbox(["medium", "connect", "telegram", "--api-url", &self.url()])
            .stdin(self.token() + "\n")
    }

    /// Each running `zapbox serve` of the scratch home, whoever started it.
    pub fn serve_pids(&self) -> Vec<u32> {
        let Some(folder) = &self.client else {
            return Vec::new();
        };
        let is_serve = |stat: &Stat| {
            stat.runs(folder) && argument(stat.pid, 1).is_some_and(|verb| verb == "serve")
        };
        Stat::all().filter(is_serve).map(|stat| stat.pid).collect()
    }

    /// Kills them, and waits until they are gone.
    pub fn kill_serve(&self) {
        for pid in self.serve_pids() {
            // It may have left by itself just now.
            let _ = kill(Pid::from_raw(pid.cast_signed()), Signal::SIGKILL);
            wait_until("serve has ended", || !is_alive(pid));
        }
    }
}

impl Outcome {
    /// The `/link CODE` that the command printed.
    #[track_caller]
    pub fn link_line(&self) -> String {
        let mut lines = self.stdout.lines().chain(self.stderr.lines());
        match lines.find(|line| line.trim().starts_with("/link ")) {
            Some(line) => line.trim().to_owned(),
            None => panic!("no /link line: {self}"),
        }
    }
}
