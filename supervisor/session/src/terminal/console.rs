//! Decides who has the user's screen and keyboard: the agent, the prompt, or another job.

use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::poll::PollFlags;
use nix::sys::signal::Signal;
use zapbox_base::{Clock, Context};
use zapbox_guards::ReadGuard;
use zapbox_sandbox::{Monitor, Terminal};
use zapbox_store::{Answer, Probe};

use super::keys::{Keyboard, PASTE_END};
use super::prompt::Prompt;
use super::relay::Relay;
use super::scanner::LONGEST_SEQUENCE;
use super::screen::Screen;
use super::{Interest, layout, wait_for};

/// How often to look at what nothing announces. `fg` sends no signal to a job that is running.
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// How often the clocks of an open prompt are read.
const PROMPT_TICK: Duration = Duration::from_millis(25);
/// An Enter this soon after an answer belongs to the answer.
const LATE_ENTER: Duration = Duration::from_millis(600);
/// A pty hands over no more than this at a time.
const CHUNK: usize = 4096;
/// More chunks than a pty holds. It bounds a drain while other processes keep writing.
const DRAIN_CHUNKS: usize = 256;

pub struct Console {
    relay: Relay,
    screen: Screen,
    keyboard: Keyboard,
    prompt: Option<Prompt>,
    /// The prompt's rows as they stand on the screen.
    drawn: Vec<String>,
    swallow_enter_until: Option<Instant>,
    /// This job has the user's terminal.
    foreground: bool,
    agent_wants_keyboard: bool,
    /// The agent has its pty's foreground. Without it, touching the keyboard stops the agent.
    pub agent_has_keyboard: bool,
    /// The agent has to draw its screen again, and the kernel will not tell it.
    owes_sigwinch: bool,
    may_bold: bool,
    clock: Clock,
    /// Told what the owner sends the agent, which may name a picture.
    reads: Option<Arc<ReadGuard>>,
}

impl Console {
    pub fn new(terminal: Terminal, context: &Context, reads: Option<Arc<ReadGuard>>) -> Console {
        Console {
            reads,
            screen: Screen::new(terminal.size()),
            keyboard: Keyboard::new(Instant::now()),
            prompt: None,
            drawn: Vec::new(),
            swallow_enter_until: None,
            foreground: false,
            agent_wants_keyboard: !terminal.in_pipeline,
            agent_has_keyboard: terminal.agent_starts_in_foreground(),
            owes_sigwinch: false,
            may_bold: context.env.wants_colour(),
            clock: context.clock.clone(),
            relay: Relay::new(terminal),
        }
    }

    pub fn hung_up(&self) -> bool {
        self.relay.hung_up
    }

    /// What ends a line on standard error, before its newline. The terminal may be in raw mode.
    pub fn line_end(&self) -> &'static str {
        if self.relay.terminal.shows_errors {
            "\r"
        } else {
            ""
        }
    }

    pub fn interests(&self) -> [Interest<'_>; 2] {
        self.relay.interests(self.prompt.is_some())
    }

    /// How long the caller may sleep if nothing happens.
    pub fn timeout(&self) -> Option<Duration> {
        match &self.prompt {
            Some(prompt) if prompt.is_timing() => Some(PROMPT_TICK),
            Some(_) => Some(POLL_INTERVAL),
            None => (!self.foreground && !self.hung_up()).then_some(POLL_INTERVAL),
        }
    }

    /// Brings the keyboard and the screen in line with the probes that wait. False if the terminal
    /// is not ours to prompt on.
    pub fn refresh(
        &mut self,
        waiting: &[Probe],
        notice: Option<&String>,
        monitor: &Monitor,
    ) -> bool {
        self.notice_foreground();
        let can_prompt = self.foreground && !self.hung_up();
        match waiting.first().filter(|_| can_prompt) {
            Some(probe) => self.ask(probe, waiting.len() - 1, notice),
            None => self.close_prompt(),
        }
        self.settle_keyboard();
        if self.foreground && self.agent_wants_keyboard && !self.agent_has_keyboard {
            self.resume(monitor);
        }
        if std::mem::take(&mut self.owes_sigwinch) {
            monitor.signal_group(Signal::SIGWINCH);
        }
        self.relay.flush();
        can_prompt
    }

    /// Reads what polling found. Returns a probe's id and its answer, once the user has given one.
    pub fn exchange(&mut self, user: PollFlags, agent: PollFlags) -> Option<(String, Answer)> {
        let mut buffer = [0; CHUNK];
        if agent.contains(PollFlags::POLLIN) && self.prompt.is_none() {
            self.screen.watch(self.relay.read_agent(&mut buffer));
        }
        let now = Instant::now();
        let mut typed = self.relay.read_user(user, &mut buffer);
        // Parsed even with no prompt open, because one may open in the middle of a sequence.
        let keys = self.keyboard.read(typed, now);
        let Some(prompt) = &mut self.prompt else {
            let swallow_until = self.swallow_enter_until.take_if(|_| !typed.is_empty());
            if swallow_until.is_some_and(|time| now < time) {
                typed = typed.strip_prefix(b"\r").unwrap_or(typed);
                typed = typed.strip_prefix(b"\n").unwrap_or(typed);
            }
            if let Some(reads) = self.reads.as_ref().filter(|_| !typed.is_empty()) {
                reads.note_typed(typed);
            }
            self.relay.to_agent.extend_from_slice(typed);
            return None;
        };
        if !self.relay.to_user.is_empty() {
            prompt.still_drawing(now);
        }
        let answer = prompt.handle_keys(&keys, self.keyboard.is_between_keys(), now)?;
        let entered = typed.ends_with(b"\r") || typed.ends_with(b"\n");
        self.swallow_enter_until = (!entered).then_some(now + LATE_ENTER);
        Some((prompt.id.clone(), answer))
    }

    pub fn resized(&mut self) {
        let size = self.relay.terminal.size();
        self.screen.resize(size);
        match &mut self.prompt {
            // The agent is told afterwards: it may ask the terminal something and not wait long.
            Some(prompt) => {
                prompt.resize(size, Instant::now());
                self.drawn.clear();
            }
            None => self.pass_size(),
        }
    }

    /// The supervisor was stopped and goes on. Meanwhile a shell may have changed anything.
    pub fn continued(&mut self) {
        self.close_prompt();
        self.step_aside();
    }

    /// Gives the terminal back, until this job is next seen in the foreground.
    pub fn step_aside(&mut self) {
        self.relay.terminal.release_keyboard();
        self.foreground = false;
    }

    /// Notes that the agent needs the keyboard. False if it is another job's.
    pub fn lend_keyboard(&mut self) -> bool {
        self.agent_wants_keyboard = true;
        self.notice_foreground();
        self.foreground
    }

    /// Continues the agent, with the keyboard if it wants it and this job has it.
    pub fn resume(&mut self, monitor: &Monitor) {
        self.notice_foreground();
        self.settle_keyboard();
        self.agent_has_keyboard = self.foreground && self.agent_wants_keyboard;
        monitor.resume(self.agent_has_keyboard);
    }

    /// Closes the prompt and shows all that the agent has written.
    pub fn drain(&mut self, give_up: impl Fn() -> bool) {
        self.close_prompt();
        for _ in 0..DRAIN_CHUNKS {
            let mut buffer = [0; CHUNK];
            let output = self.relay.read_agent(&mut buffer);
            self.screen.watch(output);
            if !self.finish_writing(&give_up) || output.is_empty() {
                return;
            }
        }
    }

    /// Undoes the modes that a killed agent had no chance to undo.
    pub fn tidy_after_kill(&mut self) {
        if self.relay.terminal.in_foreground() {
            self.relay.to_user.extend(self.screen.tidy());
            self.finish_writing(|| true);
        }
    }

    /// Waits for the terminal to take the queue. `give_up` is asked whenever it has stalled.
    fn finish_writing(&mut self, give_up: impl Fn() -> bool) -> bool {
        loop {
            self.relay.flush();
            if self.relay.to_user.is_empty() {
                return true;
            }
            let [user, _] = self.interests();
            let writable = user.map(|(fd, _)| (fd, PollFlags::POLLOUT));
            match wait_for([writable], Some(Duration::from_secs(1))) {
                Ok([events]) if !events.is_empty() || !give_up() => {}
                _ => return false,
            }
        }
    }

    fn notice_foreground(&mut self) {
        if !self.foreground && self.relay.terminal.in_foreground() {
            self.foreground = true;
            self.resized();
        }
    }

    fn settle_keyboard(&mut self) {
        let terminal = &mut self.relay.terminal;
        if !self.foreground || !(self.agent_wants_keyboard || self.prompt.is_some()) {
            terminal.release_keyboard();
        } else if !terminal.has_keyboard() && terminal.take_keyboard().is_err() {
            self.relay.hung_up = true;
        }
    }

    fn ask(&mut self, probe: &Probe, others: usize, notice: Option<&String>) {
        if self.prompt.is_none() {
            self.pause_agent();
        }
        let size = self.relay.terminal.size();
        let prompt = match &mut self.prompt {
            Some(prompt) if prompt.id == probe.id => prompt,
            slot => {
                self.drawn.clear();
                self.relay.to_user.push(layout::BELL);
                slot.insert(Prompt::new(probe, size, Instant::now()))
            }
        };
        // A terminal that is behind gets the latest picture when it has caught up, not every one.
        if self.drawn.is_empty() || self.relay.to_user.is_empty() {
            let left = probe.deadline.duration_since(self.clock.now());
            let mut rows = prompt.rows(left.unwrap_or_default(), others);
            if let Some(notice) = notice {
                layout::add_notice(&mut rows, notice, size);
            }
            let painted = layout::paint(&self.drawn, &rows, self.may_bold);
            self.relay.to_user.extend(painted.bytes());
            self.drawn = rows;
        }
    }

    fn pause_agent(&mut self) {
        // The rest of a sequence or character that a read cut in two is usually there already.
        for _ in 0..LONGEST_SEQUENCE {
            if !self.screen.is_mid_sequence() {
                break;
            }
            match self.relay.read_agent(&mut [0]) {
                [] => break,
                byte => self.screen.watch(byte),
            }
        }
        if self.keyboard.is_pasting() {
            // The prompt discards the rest, and the agent would wait for its end for ever.
            self.relay.to_agent.extend_from_slice(PASTE_END);
        }
        self.relay.to_user.extend(self.screen.cover());
    }

    fn close_prompt(&mut self) {
        if self.prompt.take().is_some() {
            self.relay.to_user.extend(self.screen.uncover());
            self.owes_sigwinch |= self.screen.is_lost();
            self.pass_size();
        }
    }

    fn pass_size(&mut self) {
        self.owes_sigwinch |= self.relay.terminal.pass_size() && !self.agent_has_keyboard;
    }
}
