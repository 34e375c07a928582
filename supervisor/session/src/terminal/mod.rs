//! The main thread's work while the agent runs: it stands between the agent and the user's
//! terminal, shell and signals, and puts probes to the user.
//!
//! Only this file, `console` and `relay` do I/O. The rest is handed bytes and the time.

mod console;
mod keys;
pub(crate) mod layout;
mod modes;
mod presence;
mod prompt;
mod relay;
mod scanner;
mod screen;
#[cfg(test)]
mod tests;

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal::{self, *};
use zapbox_gate::Gate;
use zapbox_sandbox::{Caught, Event, Monitor, Signals};
use zapbox_store::Probe;

use crate::Reporter;
pub use console::Console;
use presence::Presence;

/// How long an agent that was told to end has before it is killed.
const KILL_DELAY: Duration = Duration::from_secs(3);
/// The signals with which someone wants the session gone.
const ENDING: [Signal; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
/// How often to look whether the last write has been settled.
const SETTLE_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Runs the session until the agent exits, and returns its status. `phone_grace` is
/// `None` when no chat is linked.
pub fn supervise(
    monitor: Monitor,
    console: Option<Console>,
    signals: Signals,
    gate: &Gate,
    phone_grace: Option<Duration>,
    report: Reporter,
) -> io::Result<u8> {
    let mut event_loop = EventLoop {
        monitor,
        gate,
        signals: signals.listen()?,
        console,
        report,
        waiting: Vec::new(),
        announced: Vec::new(),
        notices: Vec::new(),
        presence: phone_grace.map(|grace| Presence::new(grace, Instant::now())),
        told_to_suspend: false,
        exited: None,
        ending: Ending::No,
    };
    let status = event_loop.run();
    if status.is_err() {
        event_loop.monitor.end();
    }
    if let (Ok(status), Some(presence)) = (&status, &event_loop.presence)
        && !gate.stop_requested()
        && let Some(notice) = presence.end_notice(*status, Instant::now())
    {
        gate.tell_phone(&notice);
    }
    event_loop.drain();
    event_loop.notices.extend(gate.take_notices());
    event_loop.tell_notices();
    if let Some(console) = &mut event_loop.console
        && !matches!(status, Ok(..128))
    {
        console.tidy_after_kill();
    }
    status
}

struct EventLoop<'a> {
    monitor: Monitor,
    gate: &'a Gate,
    report: Reporter<'a>,
    signals: Caught,
    console: Option<Console>,
    waiting: Vec<Probe>,
    /// The waiting probes that already have their line on stderr.
    announced: Vec<String>,
    /// Lines for the owner, kept until no prompt covers the screen.
    notices: Vec<String>,
    presence: Option<Presence>,
    /// A SIGTSTP was passed on, and the agent has not stopped yet.
    told_to_suspend: bool,
    /// The agent is gone, but a write of its may still wait for the owner.
    exited: Option<u8>,
    ending: Ending,
}

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    No,
    KillAt(Instant),
    Killed,
}

impl EventLoop<'_> {
    fn run(&mut self) -> io::Result<u8> {
        self.read_gate();
        loop {
            self.show_probes();
            let [signals, gate, monitor, user, agent] = self.wait()?;
            self.track_presence(user, agent);
            if !signals.is_empty() {
                self.pass_signals();
            }
            if !gate.is_empty() {
                self.read_gate();
            }
            if let Some(console) = &mut self.console
                && let Some((probe, answer)) = console.exchange(user, agent)
            {
                // If another medium was first, its answer stands. If the store failed, the probe
                // still waits and is asked again.
                let _ = self.gate.answer(&probe, answer);
                self.read_gate();
            }
            if !monitor.is_empty() {
                match self.monitor.next_event() {
                    Event::Exited(status) => self.exited = Some(status),
                    Event::Stopped(SIGSTOP) if self.gate.is_paused() => {}
                    Event::Stopped(signal) => self.follow_stop(signal)?,
                }
            }
            if let Some(status) = self.exited
                && (self.monitor.is_settled() || self.ending != Ending::No)
            {
                return Ok(status);
            }
            if matches!(self.ending, Ending::KillAt(time) if time <= Instant::now()) {
                self.monitor.end();
                self.ending = Ending::Killed;
            }
        }
    }

    fn wait(&self) -> io::Result<[PollFlags; 5]> {
        let readable = |fd| Some((fd, PollFlags::POLLIN));
        let console = self.console.as_ref();
        let [user, agent] = console.map_or([None, None], Console::interests);
        let kill = match self.ending {
            Ending::KillAt(time) => Some(time),
            _ => None,
        };
        let presence = self.presence.as_ref().filter(|_| self.may_await_input());
        let timeout = (kill
            .into_iter()
            .chain(presence.and_then(Presence::wait_is_due)))
        .map(|due| due.saturating_duration_since(Instant::now()))
        .chain(self.exited.map(|_| SETTLE_POLL_INTERVAL))
        .chain(console.and_then(Console::timeout))
        .min();
        let [signals, gate] = [self.signals.as_fd(), self.gate.changes()].map(readable);
        let monitor = readable(self.monitor.as_fd()).filter(|_| self.exited.is_none());
        wait_for([signals, gate, monitor, user, agent], timeout)
    }

    /// A waiting probe reaches the phone by itself.
    fn may_await_input(&self) -> bool {
        self.waiting.is_empty()
            && !self.gate.is_paused()
            && (self.console.as_ref()).is_some_and(|it| it.agent_has_keyboard)
    }

    fn track_presence(&mut self, user: PollFlags, agent: PollFlags) {
        let may_await_input = self.may_await_input();
        let Some(presence) = &mut self.presence else {
            return;
        };
        let now = Instant::now();
        if user.contains(PollFlags::POLLIN) {
            presence.saw_key(now);
        }
        if agent.contains(PollFlags::POLLIN) || !may_await_input {
            presence.saw_output(now);
        }
        if let Some(notice) = presence.wait_notice(now) {
            self.gate.tell_phone(&notice);
        }
    }

    fn read_gate(&mut self) {
        self.waiting = self.gate.waiting();
        self.notices.extend(self.gate.take_notices());
        self.announced
            .retain(|id| self.waiting.iter().any(|probe| probe.id == *id));
        if self.gate.stop_requested() {
            self.end_with(SIGTERM);
        }
    }

    /// Puts the waiting probes to the user: as a prompt if the terminal is ours, else as lines.
    fn show_probes(&mut self) {
        if let Some(console) = &mut self.console {
            let can_prompt = console.refresh(&self.waiting, self.notices.last(), &self.monitor);
            if console.hung_up() && !self.signals.is_ignored(SIGHUP) {
                self.end_with(SIGHUP);
            }
            if can_prompt {
                if self.waiting.is_empty() {
                    self.tell_notices();
                }
                return;
            }
        }
        self.tell_notices();
        for probe in &self.waiting {
            if !self.announced.contains(&probe.id) {
                (self.report)(&layout::notice(probe));
                self.announced.push(probe.id.clone());
            }
        }
    }

    fn tell_notices(&mut self) {
        for notice in self.notices.drain(..) {
            let end = self.console.as_ref().map_or("", Console::line_end);
            (self.report)(&(notice + end));
        }
    }

    fn pass_signals(&mut self) {
        for signal in self.signals.take() {
            match (signal, &mut self.console) {
                (SIGCONT, Some(console)) => console.continued(),
                (SIGWINCH, Some(console)) => console.resized(),
                (SIGCONT | SIGWINCH, None) => {}
                _ if self.exited.is_some() => self.ending = Ending::Killed,
                // A paused agent cannot act on them.
                _ if ENDING.contains(&signal) && self.gate.is_paused() => self.end_with(signal),
                // A terminal sends these to a whole job.
                (SIGHUP | SIGINT | SIGQUIT | SIGTSTP, _) => self.monitor.signal_group(signal),
                _ => self.monitor.signal(signal),
            }
            self.told_to_suspend |= signal == SIGTSTP;
        }
    }

    /// Asks the agent to end, and sets the time at which it is made to.
    fn end_with(&mut self, signal: Signal) {
        if self.ending == Ending::No && self.gate.is_paused() {
            self.ending = Ending::KillAt(Instant::now());
        } else if self.ending == Ending::No {
            self.ending = Ending::KillAt(Instant::now() + KILL_DELAY);
            match signal {
                SIGHUP => self.monitor.signal_group(signal),
                _ => self.monitor.signal(signal),
            }
            self.monitor.signal_group(SIGCONT);
        }
    }

    /// The agent has stopped. Stops too, so that the user's shell sees it, and resumes it afterwards.
    fn follow_stop(&mut self, signal: Signal) -> io::Result<()> {
        let told = std::mem::take(&mut self.told_to_suspend);
        let for_keyboard = matches!(signal, SIGTTIN | SIGTTOU);
        if let Some(console) = &mut self.console
            && for_keyboard
            && console.lend_keyboard()
        {
            console.resume(&self.monitor);
            return Ok(());
        }
        // With no shell to tell, whoever stopped the agent will continue it. And once stopped, the
        // supervisor could not keep its promise to end the session.
        if (self.console.is_none() && !told) || self.ending != Ending::No {
            return Ok(());
        }
        self.drain();
        if let Some(console) = &mut self.console {
            console.step_aside();
        }
        // A Ctrl-Z typed into the pty reached no other process of the user's job.
        let stopped = self
            .signals
            .suspend(if for_keyboard { signal } else { SIGTSTP }, !told)?;
        // `kill %1` sends SIGTERM and SIGCONT: the agent must get them in that order too.
        self.pass_signals();
        match &mut self.console {
            // The shell is gone, so the keyboard will never come.
            Some(_) if for_keyboard && !stopped => self.end_with(SIGHUP),
            Some(console) => console.resume(&self.monitor),
            None => self.monitor.signal_group(SIGCONT),
        }
        Ok(())
    }

    /// Shows what the agent has written so far. A terminal that takes no output holds this up
    /// only until someone wants the session gone.
    fn drain(&mut self) {
        let (signals, gate, ending) = (&self.signals, self.gate, self.ending);
        if let Some(console) = &mut self.console {
            let is_signalled = || ENDING.iter().any(|signal| signals.is_pending(*signal));
            console.drain(|| ending != Ending::No || gate.stop_requested() || is_signalled());
        }
    }
}

/// A descriptor and what to wait for on it.
pub type Interest<'fd> = Option<(BorrowedFd<'fd>, PollFlags)>;

/// Polls, and returns what happened to each interest: nothing, after a timeout.
pub fn wait_for<const N: usize>(
    interests: [Interest; N],
    timeout: Option<Duration>,
) -> io::Result<[PollFlags; N]> {
    let wanted = interests.iter().flatten();
    let mut polled = Vec::from_iter(wanted.map(|&(fd, events)| PollFd::new(fd, events)));
    // Rounded up, or the last fraction of a millisecond would be spent spinning.
    let milliseconds = timeout.map(|time| time.as_micros().div_ceil(1000));
    let timeout = milliseconds.map(|time| PollTimeout::try_from(time).unwrap_or(PollTimeout::MAX));
    while let Err(error) = poll(&mut polled, timeout) {
        // Polling again finds the signal's own descriptor readable, and misses no waiting key.
        if error != Errno::EINTR {
            return Err(error.into());
        }
    }
    let mut results = polled.iter().map(PollFd::revents);
    let found = interests.map(|interest| interest.and_then(|_| results.next()?));
    Ok(found.map(|events| events.unwrap_or(PollFlags::empty())))
}
