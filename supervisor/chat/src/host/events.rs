//! The host's one wait: for the agent, the gate, orders and signals.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use nix::poll::PollFlags;
use nix::sys::signal::Signal::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use serde_json::Value;
use zapbox_agents::acp::{self, Choices, Fault, Frame, LARGEST_FRAME, Line, ToolCalls, Update};
use zapbox_gate::Gate;
use zapbox_sandbox::{Caught, Event, Monitor, Process, Tree};
use zapbox_store::{OrderKind, Wakeup};

use super::asks::Asks;
use super::ending::End;
use super::link::Link;
use super::permission::permission;
use super::transcript::Transcript;
use super::voice::Voice;
use zapbox_session::Plan;
use zapbox_session::step;
use zapbox_session::wait_for;

/// How long an agent has to exit, once it is told to or has closed its output.
pub const GRACE: Duration = Duration::from_secs(3);
/// Nothing rings when the state folder is removed, so a host that hears nothing looks this often.
const LOOK_AROUND: Duration = Duration::from_secs(3);
/// In bytes. A longer one is no name of a mode, and is not remembered.
const LONGEST_MODE: usize = 200;

pub struct Host<'a> {
    /// Before `plan`, so that the agent is gone before its folder is.
    pub monitor: Monitor,
    pub plan: Plan,
    pub gate: Gate,
    pub guards: zapbox_session::Guards,
    pub signals: Caught,
    pub bell: &'a Wakeup,
    pub voice: &'a Voice<'a>,
    pub start: acp::Start,
    pub link: Link,
    pub asks: Asks,
    pub calls: ToolCalls,
    pub transcript: Transcript,
    /// Until the first prompt, an update is a replay or a default, and is not news.
    pub is_prompted: bool,
    /// The processes from before the latest turn.
    pub before_turn: Option<Tree>,
    /// The last order of which the owner knows that it waits.
    pub last_queued: i64,
    pub exited: Option<u8>,
}

pub enum Heard {
    Reply(u64, Result<Value, Fault>),
    /// There may be new orders.
    Orders,
    Deadline,
}

impl Host<'_> {
    /// Deals with all else until one of these comes, or the session has to end.
    pub fn listen(&mut self, deadline: Option<Instant>) -> Result<Heard, End> {
        loop {
            while let Some(line) = self.link.next_line() {
                if let Some(reply) = self.read(line)? {
                    return Ok(reply);
                }
            }
            if let Some(status) = self.exited {
                // Its last frames may be the answer.
                if self.link.exchange() {
                    continue;
                }
                return Err(End::Exited(status));
            }
            self.transcript.post_what_is_due(self.voice)?;
            let gone = self.link.closed.map(|closed| closed + GRACE);
            let has_passed =
                |time: Option<Instant>| time.is_some_and(|time| time <= Instant::now());
            if has_passed(gone) {
                return Err(End::Failed("The agent has closed its output.".into()));
            }
            if has_passed(deadline) {
                return Ok(Heard::Deadline);
            }
            if self.wait(
                [deadline, gone, self.transcript.due()]
                    .into_iter()
                    .flatten()
                    .min(),
            )? {
                self.check_orders()?;
                return Ok(Heard::Orders);
            }
        }
    }

    /// Ends the commands that the latest turn began, and denies whatever waits.
    pub fn end_work(&mut self) -> Result<(), End> {
        // The commands go first: a script whose probe is denied would go on to its next line.
        let is_agent =
            |process: &Process| process.program().is_some_and(|it| acp::is_own_part(&it));
        let is_over = (self.before_turn.as_ref()).is_none_or(|tree| tree.end_newcomers(is_agent));
        self.asks.withdraw(&mut self.link, |_| true);
        self.gate.withdraw_all()?;
        if is_over { Ok(()) } else { Err(End::Forced) }
    }

    /// Ends the session if the owner wants that.
    pub fn check_orders(&self) -> Result<(), End> {
        if !self.voice.conversation()?.is_open {
            return Err(End::Stopped);
        }
        match (self.voice.orders()?.iter()).any(|order| order.kind == OrderKind::Rest) {
            true => Err(End::Rest),
            false => Ok(()),
        }
    }

    /// Returns whether the bell has rung.
    fn wait(&mut self, until: Option<Instant>) -> Result<bool, End> {
        let readable = |fd| Some((fd, PollFlags::POLLIN));
        let [stdin, stdout, stderr] = self.link.interests();
        let interests = [
            readable(self.signals.as_fd()),
            readable(self.gate.changes()),
            readable(self.monitor.as_fd()),
            readable(self.asks.as_fd()),
            readable(self.bell.as_fd()),
            stdin,
            stdout,
            stderr,
        ];
        let timeout = until.map(|until| until.saturating_duration_since(Instant::now()));
        let timeout = timeout.unwrap_or(LOOK_AROUND).min(LOOK_AROUND);
        let ready = wait_for(interests, Some(timeout)).map_err(step("wait for the agent"))?;
        // Without its bell no order could reach this host, not even one to stop.
        if ready.iter().all(PollFlags::is_empty) && !self.voice.store.is_hosted(self.voice.id) {
            return Err(End::Rest);
        }
        let [signals, gate, monitor, asks, bell, ..] = ready.map(|flags| !flags.is_empty());
        if monitor && let Event::Exited(status) = self.monitor.next_event() {
            self.exited = Some(status);
        }
        if gate {
            // Probes and notices reach the chat through the store.
            drop((self.gate.waiting(), self.gate.take_notices()));
        }
        if self.gate.stop_requested() {
            return Err(End::Stopped);
        }
        if signals
            && (self.signals.take()).any(|one| matches!(one, SIGHUP | SIGINT | SIGQUIT | SIGTERM))
        {
            return Err(End::Signalled);
        }
        if asks {
            for reason in self.asks.answer(&mut self.link) {
                self.tell_refusal(&reason)?;
            }
        }
        self.link.exchange();
        if bell {
            self.bell.drain();
        }
        Ok(bell)
    }

    fn read(&mut self, line: Line) -> Result<Option<Heard>, End> {
        let line = match line {
            Line::Whole(line) => line,
            Line::Overlong(start) => {
                self.link.diagnostics.keep_frame(&start);
                let limit = LARGEST_FRAME >> 20;
                let note = format!(
                    "The agent sent a frame of over {limit} MiB, which was passed over. If the turn hangs, /cancel it."
                );
                self.transcript.note(self.voice, &note)?;
                return Ok(None);
            }
        };
        let is_known = match Frame::parse(&line) {
            Some(Frame::Reply { id, result }) => return Ok(Some(Heard::Reply(id, result))),
            Some(Frame::Request { id, method, params })
                if method == "session/request_permission" =>
            {
                self.ask_gate(Choices::read(id, &params), &params["toolCall"], line.len())?;
                true
            }
            Some(Frame::Request { id, .. }) => {
                self.link.send(&acp::unknown_method(&id));
                false
            }
            Some(Frame::Notification { method, params }) => match (&*method, Update::read(&params))
            {
                ("session/update", Some(update)) => {
                    self.follow(update, line.len())?;
                    true
                }
                ("$/cancel_request", _) => {
                    (self.asks).withdraw(&mut self.link, |id| *id == params["requestId"]);
                    true
                }
                _ => false,
            },
            None => false,
        };
        if !is_known {
            self.link.diagnostics.keep_frame(&line);
        }
        Ok(None)
    }

    fn follow(&mut self, update: Update, size: usize) -> Result<(), End> {
        match update {
            _ if !self.is_prompted => {}
            Update::Text { text, message } => self.transcript.add_text(text, message),
            Update::Tool(fields) => {
                (self.transcript).add_call(self.voice, self.calls.merge(fields, size))?
            }
            Update::Mode(mode) if mode.len() <= LONGEST_MODE => {
                self.voice.change(|it| it.mode = Some(mode.into()))?
            }
            Update::Mode(_) | Update::Other => {}
        }
        Ok(())
    }

    fn ask_gate(&mut self, choices: Choices, fields: &Value, size: usize) -> Result<(), End> {
        let agent = self.voice.conversation()?.agent;
        let asked = permission(
            &agent,
            &self.calls.merge(fields, size).0,
            &self.plan.project,
        );
        (self
            .asks
            .put(&self.guards.commands, asked, choices, &mut self.link))
        .or_else(|problem| self.tell_refusal(problem))
    }

    fn tell_refusal(&mut self, reason: &str) -> Result<(), End> {
        let note = format!(
            "A request of the agent's was refused: {}",
            self.voice.quote(reason)
        );
        Ok(self.transcript.note(self.voice, &note)?)
    }
}
