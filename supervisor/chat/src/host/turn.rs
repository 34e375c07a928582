//! Turns: a prompt, what is steered into it, and its end.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use serde_json::Value;
use zapbox_agents::acp::{self, Block, Call, RpcError, ToolCalls};
use zapbox_sandbox::Tree;
use zapbox_store::Error;

use super::end::End;
use super::events::{Host, HostEvent};
use super::opening::AgentSession;
use super::{attachments, outbox};
use crate::tables::{Conversation, Order, OrderKind, PostKind, TurnMark, orders, spool};

/// How long the agent has to confirm a cancel, or a steering that its turn's end has overtaken.
const CONFIRM_TIMEOUT: Duration = Duration::from_secs(5);
const SAID_NOTHING: &str = "The turn is over. The agent said nothing.";

struct Turn<'a> {
    agent: &'a AgentSession,
    request: u64,
    reply: Option<Result<Value, RpcError>>,
    /// The order that is on its way into the turn, and the id of its request.
    steering: Option<(Order, u64)>,
    may_steer: bool,
    cancel: Option<Order>,
    deadline: Option<Instant>,
}

impl Host<'_> {
    /// Runs one prompt after another, until the session has to end.
    pub fn run_prompts(&mut self, conversation: &Conversation) -> Result<Infallible, End> {
        // A `/probe` or a `/stop` that came while the session started had no session to reach.
        let asks_all = self.chat.conversation()?.asks_all;
        self.check_orders()?;
        self.chat.store.set_posture(&self.plan.id, asks_all)?;
        let agent = self.open(conversation)?;
        self.gate.end_start_up();

        loop {
            self.check_orders()?;
            let orders = self.chat.orders()?;
            let first = |kind| (orders.iter()).find(|order| order.kind == kind && !order.is_taken);
            // An agent on its way out leaves the prompt to the next.
            let is_staying = self.pipes.closed.is_none() && self.exited.is_none();
            if let Some(cancel) = first(OrderKind::Cancel) {
                // A command can outlive its turn, and wait for a probe.
                self.end_work()?;
                self.chat.finish(cancel)?;
                self.chat.note("No turn is running.")?;
            } else if let Some(prompt) = first(OrderKind::Prompt)
                && is_staying
            {
                self.run(&agent, prompt)?;
            } else {
                self.listen(None)?;
            }
        }
    }

    fn run(&mut self, agent: &AgentSession, order: &Order) -> Result<(), End> {
        let Some(mut blocks) = self.take(agent, order)? else {
            return Ok(());
        };
        if !self.is_prompted {
            // Not earlier: agents keep no history that is empty, and so could not resume it.
            self.remember(&agent.session)?;
            let instructions = outbox::instructions(&self.plan.runtime.temp());
            blocks.push(Block::text(&instructions));
            self.is_prompted = true;
        }
        self.mark_turn(&order.text)?;
        self.before_turn = Some(Tree::of(&self.monitor));
        self.transcript.begin_turn(self.chat)?;
        let mut turn = Turn {
            agent,
            request: self.pipes.request(Call::prompt(&agent.session, blocks)),
            reply: None,
            steering: None,
            may_steer: agent.capabilities.steers,
            cancel: None,
            deadline: None,
        };
        self.apply_orders(&mut turn)?;
        while turn.reply.is_none() || turn.steering.is_some() {
            match self.listen(turn.deadline)? {
                HostEvent::Reply(id, reply) if id == turn.request => {
                    turn.reply = Some(reply);
                    turn.deadline = Some(Instant::now() + CONFIRM_TIMEOUT);
                }
                HostEvent::Reply(id, reply) => self.settle_steering(&mut turn, id, reply)?,
                HostEvent::Orders => self.apply_orders(&mut turn)?,
                HostEvent::Deadline if turn.cancel.is_some() => return Err(End::Forced),
                HostEvent::Deadline => {
                    return Err(End::Failed(
                        "The agent did not say whether it got your last message.".into(),
                    ));
                }
            }
        }
        self.conclude(turn, order)
    }

    /// From here on the order counts as run. `None` if it is not to be.
    fn take(&mut self, agent: &AgentSession, order: &Order) -> Result<Option<Vec<Block>>, End> {
        if !orders::take(self.chat.store, order.id)? {
            return Ok(None);
        }
        let spool = spool::folder(self.chat.store, self.chat.id)?;
        let sees_images = agent.capabilities.sees_images;
        match attachments::prompt(order, &spool, &self.plan.runtime.folder, sees_images) {
            Ok(blocks) => Ok(Some(blocks)),
            Err(cause) => {
                let told = format!(
                    "Your message was not run, because its file could not be handed over: {cause}. Send it again."
                );
                self.chat.post(PostKind::Failure, &told)?;
                Ok(self.chat.finish(order).map(|()| None)?)
            }
        }
    }

    /// Gives `/diff` and `/undo` a moment to go back to.
    fn mark_turn(&self, prompt: &str) -> Result<(), Error> {
        let mut mark = None;
        if let Some(files) = &self.guards.files {
            let (checkpoint, recorded) = files.begin_turn(prompt);
            if let Err(cause) = recorded {
                let note = format!("/undo may not take back all of this turn: {cause}");
                self.chat.note(&note)?;
            }
            mark = u32::try_from(checkpoint).ok().map(|checkpoint| TurnMark {
                session: self.plan.id.clone(),
                checkpoint,
            });
        }
        self.chat.change(|it| it.last_turn = mark)
    }

    /// Acts on the orders that have come during the turn.
    fn apply_orders(&mut self, turn: &mut Turn) -> Result<(), End> {
        if turn.cancel.is_some() || turn.reply.is_some() {
            return Ok(());
        }
        let mut orders = self.chat.orders()?;
        if let Some(cancel) = orders.iter().find(|order| order.kind == OrderKind::Cancel) {
            turn.cancel = Some(cancel.clone());
            turn.deadline = Some(Instant::now() + CONFIRM_TIMEOUT);
            (self.pipes).send(&Call::cancel(&turn.agent.session).notification());
            return self.end_work();
        }
        orders.retain(Order::is_queued_prompt);
        for order in orders {
            if !turn.may_steer && order.id > self.last_queued {
                self.last_queued = order.id;
                (self.chat)
                    .note("Queued. It runs when this turn ends; /cancel ends the turn now.")?;
            } else if turn.may_steer
                && turn.steering.is_none()
                && let Some(blocks) = self.take(turn.agent, &order)?
            {
                let request = self.pipes.request(Call::steer(&turn.agent.session, blocks));
                turn.steering = Some((order, request));
            }
        }
        Ok(())
    }

    fn settle_steering(
        &mut self,
        turn: &mut Turn,
        id: u64,
        reply: Result<Value, RpcError>,
    ) -> Result<(), End> {
        let Some((order, _)) = turn.steering.take_if(|(_, request)| *request == id) else {
            return Ok(());
        };
        if reply.is_ok_and(|reply| acp::is_steered(&reply)) {
            self.chat.finish(&order)?;
        } else {
            turn.may_steer = false;
            orders::requeue(self.chat.store, order.id)?;
        }
        self.apply_orders(turn)
    }

    fn conclude(&mut self, turn: Turn, order: &Order) -> Result<(), End> {
        if turn.cancel.is_some() {
            // Again, for what the agent began before it heard of the cancel.
            self.end_work()?;
        }
        self.calls = ToolCalls::default();
        let chat = self.chat;
        let files = outbox::collect(&self.plan.runtime.temp(), chat)?;
        let problem = match &turn.reply {
            Some(Ok(reply)) => {
                acp::early_stop_reason(reply).map(|why| format!("The turn ended early: {why}."))
            }
            Some(Err(fault)) => Some(self.explain("finish the turn", fault)),
            None => None,
        };
        // As one, so that no crash leaves a turn both answered and reported as broken off.
        chat.store.atomically(|| {
            let has_answered = self.transcript.end_turn(chat)?;
            match (&turn.cancel, &problem) {
                (Some(cancel), _) => chat.finish(cancel).and(chat.note("Cancelled."))?,
                (None, Some(problem)) => drop(chat.post(PostKind::Failure, problem)?),
                (None, None) if has_answered => {}
                (None, None) => drop(chat.post(PostKind::Answer, SAID_NOTHING)?),
            }
            files.post(chat)?;
            chat.finish(order)
        })?;
        match turn.reply {
            // It may not look for a login again, so the next message gets a new agent.
            Some(Err(fault)) if fault.wants_login() => Err(End::Rest),
            _ => Ok(()),
        }
    }
}
