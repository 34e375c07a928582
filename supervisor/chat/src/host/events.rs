//! The host's one wait: for the agent, the gate, orders and signals.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use nix::poll::PollFlags;
use nix::sys::signal::Signal::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use serde_json::Value;
use zapbox_agents::acp::{self, Choices, Frame, LARGEST_FRAME, Line, RpcError, ToolCalls, Update};
use zapbox_gate::Gate;
use zapbox_sandbox::{Caught, Event, Monitor, Process, Tree};
use zapbox_session::{Plan, step, wait_for};
use zapbox_store::{Used, Wakeup};

use super::conversation_store::ConversationStore;
use super::end::End;
use super::permission::permission;
use super::permission_requests::PermissionRequests;
use super::pipes::AgentPipes;
use super::transcript::Transcript;
use crate::tables::{OrderKind, orders};

/// How long an agent has to exit, once it is told to or has closed its output.
pub const GRACE: Duration = Duration::from_secs(3);
/// No wakeup comes when the state folder is removed, so a host that hears nothing looks this often.
const POLL_INTERVAL: Duration = Duration::from_secs(3);
/// In bytes. A longer one is no name of a mode, and is not remembered.
const LONGEST_MODE: usize = 200;

pub struct Host<'a> {
    /// Before `plan`, so that the agent is gone before its folder is.
    pub monitor: Monitor,
    pub plan: Plan,
    pub gate: Gate,
    pub guards: zapbox_session::Guards,
    pub signals: Caught,
    pub wakeup: &'a Wakeup,
    pub chat: &'a ConversationStore<'a>,
    pub start: acp::Start,
    pub pipes: AgentPipes,
    pub requests: PermissionRequests,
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

pub enum HostEvent {
    Reply(u64, Result<Value, RpcError>),
    /// There may be new orders.
    Orders,
    Deadline,
}

impl Host<'_> {
    /// Deals with all else until one of these comes, or the session has to end.
    pub fn listen(&mut self, deadline: Option<Instant>) -> Result<HostEvent, End> {
        loop {
            while let Some(line) = self.pipes.next_line() {
                if let Some(reply) = self.read(line)? {
                    return Ok(reply);
                }
            }
            if let Some(status) = self.exited {
                // Its last frames may be the answer.
                if self.pipes.exchange() {
                    continue;
                }
                return Err(End::Exited(status));
            }
            self.transcript.post_what_is_due(self.chat)?;
            let gone = self.pipes.closed.map(|closed| closed + GRACE);
            let has_passed =
                |time: Option<Instant>| time.is_some_and(|time| time <= Instant::now());
            if has_passed(gone) {
                return Err(End::Failed("The agent has closed its output.".into()));
            }
            if has_passed(deadline) {
                return Ok(HostEvent::Deadline);
            }
            let times = [deadline, gone, self.transcript.due()];
            if self.wait(times.into_iter().flatten().min())? {
                self.check_orders()?;
                return Ok(HostEvent::Orders);
            }
        }
    }

    /// Ends the commands that the latest turn began, and denies whatever waits.
    pub fn end_work(&mut self) -> Result<(), End> {
        // The commands go first: a script whose probe is denied would go on to its next line.
        let is_agent =
            |process: &Process| process.program().is_some_and(|it| acp::is_own_part(&it));
        let is_over = (self.before_turn.as_ref()).is_none_or(|tree| tree.end_newcomers(is_agent));
        self.requests.withdraw(&mut self.pipes, |_| true);
        self.gate.withdraw_all()?;
        if is_over { Ok(()) } else { Err(End::Forced) }
    }

    /// Ends the session if the owner wants that.
    pub fn check_orders(&self) -> Result<(), End> {
        if !self.chat.conversation()?.is_open {
            return Err(End::Stopped);
        }
        match (self.chat.orders()?.iter()).any(|order| order.kind == OrderKind::Rest) {
            true => Err(End::Rest),
            false => Ok(()),
        }
    }

    /// Returns whether a wakeup has come.
    fn wait(&mut self, until: Option<Instant>) -> Result<bool, End> {
        let readable = |fd| Some((fd, PollFlags::POLLIN));
        let [stdin, stdout, stderr] = self.pipes.interests();
        let interests = [
            readable(self.signals.as_fd()),
            readable(self.gate.changes()),
            readable(self.monitor.as_fd()),
            readable(self.requests.as_fd()),
            readable(self.wakeup.as_fd()),
            stdin,
            stdout,
            stderr,
        ];
        let timeout = until.map(|until| until.saturating_duration_since(Instant::now()));
        let timeout = timeout.unwrap_or(POLL_INTERVAL).min(POLL_INTERVAL);
        let ready = wait_for(interests, Some(timeout)).map_err(step("wait for the agent"))?;
        // Without its wakeup no order could reach this host, not even one to stop.
        if ready.iter().all(PollFlags::is_empty)
            && !orders::is_hosted(self.chat.store, self.chat.id)
        {
            return Err(End::Rest);
        }
        let [signals, gate, monitor, requests, wakeup, ..] = ready.map(|flags| !flags.is_empty());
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
        if requests {
            for reason in self.requests.answer(&mut self.pipes) {
                self.tell_refusal(&reason)?;
            }
        }
        self.pipes.exchange();
        if wakeup {
            self.wakeup.drain();
        }
        Ok(wakeup)
    }

    fn read(&mut self, line: Line) -> Result<Option<HostEvent>, End> {
        let line = match line {
            Line::Whole(line) => line,
            Line::Overlong(start) => {
                self.pipes.diagnostics.keep_frame(&start);
                let limit = LARGEST_FRAME >> 20;
                let note = format!(
                    "The agent sent a frame of over {limit} MiB, which was passed over. If the turn hangs, /cancel it."
                );
                self.transcript.note(self.chat, &note)?;
                return Ok(None);
            }
        };
        let is_understood = match Frame::parse(&line) {
            Some(Frame::Reply { id, result }) => return Ok(Some(HostEvent::Reply(id, result))),
            Some(Frame::Request { id, method, params })
                if method == "session/request_permission" =>
            {
                self.ask_gate(Choices::read(id, &params), &params["toolCall"], line.len())?;
                true
            }
            Some(Frame::Request { id, .. }) => {
                self.pipes.send(&acp::unknown_method(&id));
                false
            }
            Some(Frame::Notification { method, params }) => match (&*method, Update::read(&params))
            {
                ("session/update", Some(update)) => {
                    self.follow(update, line.len())?;
                    true
                }
                ("$/cancel_request", _) => {
                    (self.requests).withdraw(&mut self.pipes, |id| *id == params["requestId"]);
                    true
                }
                _ => false,
            },
            None => false,
        };
        if !is_understood {
            self.pipes.diagnostics.keep_frame(&line);
        }
        Ok(None)
    }

    fn follow(&mut self, update: Update, size: usize) -> Result<(), End> {
        match update {
            Update::Cost(total) => self.count_cost(total)?,
            _ if !self.is_prompted => {}
            Update::Text { text, message } => self.transcript.add_text(text, message),
            Update::Tool(fields) => {
                (self.transcript).add_call(self.chat, self.calls.merge(fields, size))?
            }
            Update::Mode(mode) if mode.len() <= LONGEST_MODE => {
                self.chat.change(|it| it.mode = Some(mode.into()))?
            }
            Update::Mode(_) | Update::Other => {}
        }
        Ok(())
    }

    /// An agent's total outlasts a session. One that has fallen was begun again, as by `/clear`.
    fn count_cost(&self, total: f64) -> Result<(), End> {
        let mut before = 0.0;
        (self.chat).change(|it| before = std::mem::replace(&mut it.agent_cost, total))?;
        let increase = if total < before {
            total
        } else {
            total - before
        };
        // An agent reports 0 for a model whose price it does not know.
        if self.is_prompted && increase > 0.0 {
            self.gate.handle().count(Used {
                agent_cost: Some(increase),
                ..Used::default()
            });
        }
        Ok(())
    }

    fn ask_gate(&mut self, choices: Choices, fields: &Value, size: usize) -> Result<(), End> {
        let agent = self.chat.conversation()?.agent;
        let call = &self.calls.merge(fields, size).0;
        let asked = permission(&self.plan.context, &agent, call, &self.plan.project);
        let put = self
            .requests
            .put(&self.guards.commands, asked, choices, &mut self.pipes);
        put.or_else(|problem| self.tell_refusal(problem))
    }

    fn tell_refusal(&mut self, reason: &str) -> Result<(), End> {
        let reason = self.chat.quote(reason);
        let note = format!("A request of the agent's was refused: {reason}");
        Ok(self.transcript.note(self.chat, &note)?)
    }
}
