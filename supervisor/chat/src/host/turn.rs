//! Turns: a prompt, what is steered into it, and its end.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use serde_json::Value;
use zapbox_agents::acp::{self, Block, Call, Fault, ToolCalls};
use zapbox_sandbox::Tree;
use zapbox_store::{Conversation, Error, Order, OrderKind, PostKind, TurnMark};

use super::ending::End;
use super::events::{Heard, Host};
use super::opening::Peer;

use super::{attachments, outbox};

/// How long the agent has to confirm a cancel, or a steering that its turn's end has overtaken.
const PATIENCE: Duration = Duration::from_secs(5);

struct Turn<'a> {
    peer: &'a Peer,

    request: u64,
    reply: Option<Result<Value, Fault>>,
    /// The order that is on its way into the turn, and the id of its request.
    steering: Option<(Order, u64)>,
    may_steer: bool,

    cancel: Option<Order>,
    deadline: Option<Instant>,
}

impl Host<'_> {
    /// Runs one prompt after another, until the session has to end.
    pub fn converse(&mut self, conversation: &Conversation) -> Result<Infallible, End> {
        // A `/probe` or a `/stop` that came while the session started had no session to reach.
        let asks_all = self.voice.conversation()?.asks_all;
        self.check_orders()?;
        self.voice.store.set_posture(&self.plan.id, asks_all)?;
        let peer = self.open(conversation)?;
        self.gate.end_start_up();

        loop {
            self.check_orders()?;
            let orders = self.voice.orders()?;
            let first = |kind| (orders.iter()).find(|order| order.kind == kind && !order.is_taken);
            // An agent on its way out leaves the prompt to the next.
            let is_staying = self.link.closed.is_none() && self.exited.is_none();
            if let Some(cancel) = first(OrderKind::Cancel) {
                // A command can outlive its turn, and wait for a probe.
                self.end_work()?;
                self.voice.finish(cancel)?;
                self.voice.note("No turn is running.")?;
            } else if let Some(prompt) = first(OrderKind::Prompt)
                && is_staying
            {
                self.run(&peer, prompt)?;
            } else {
                self.listen(None)?;
            }
        }
    }

    fn run(&mut self, peer: &Peer, order: &Order) -> Result<(), End> {
        let Some(mut blocks) = self.take(peer, order)? else {
            return Ok(());
        };
        if !self.is_prompted {
            // Not earlier: agents keep no history that is empty, and so could not resume it.
            self.remember(&peer.session)?;
            blocks.push(Block::text(&outbox::instructions(
                &self.plan.runtime.temp(),
            )));
            self.is_prompted = true;
        }
        self.mark_turn(&order.text)?;
        self.before_turn = Some(Tree::of(&self.monitor));
        self.transcript.begin_turn(self.voice)?;
        let mut turn = Turn {
            peer,
            request: self.link.request(Call::prompt(&peer.session, blocks)),
            reply: None,
            steering: None,
            may_steer: peer.abilities.steers,

            cancel: None,
            deadline: None,
        };
        self.obey(&mut turn)?;
        while turn.reply.is_none() || turn.steering.is_some() {
            match self.listen(turn.deadline)? {
                Heard::Reply(id, reply) if id == turn.request => {
                    turn.reply = Some(reply);
                    turn.deadline = Some(Instant::now() + PATIENCE);
                }
                Heard::Reply(id, reply) => self.settle_steering(&mut turn, id, reply)?,
                Heard::Orders => self.obey(&mut turn)?,
                Heard::Deadline if turn.cancel.is_some() => return Err(End::Forced),
                Heard::Deadline => {
                    return Err(End::Failed(
                        "The agent did not say whether it got your last message.".into(),
                    ));
                }
            }
        }
        self.conclude(turn, order)
    }

    /// From here on the order counts as run. `None` if it is not to be.
    fn take(&mut self, peer: &Peer, order: &Order) -> Result<Option<Vec<Block>>, End> {
        if !self.voice.store.take_order(order.id)? {
            return Ok(None);
        }
        let spool = self.voice.store.spool(self.voice.id)?;
        match attachments::prompt(
            order,
            &spool,
            &self.plan.runtime.folder,
            peer.abilities.sees_images,
        ) {
            Ok(blocks) => Ok(Some(blocks)),
            Err(cause) => {
                let told = format!(
                    "Your message was not run, because its file could not be handed over: {cause}. Send it again."
                );
                self.voice.post(PostKind::Failure, &told)?;
                Ok(self.voice.finish(order).map(|()| None)?)
            }
        }
    }

    /// Gives `/diff` and `/undo` a moment to go back to.
    fn mark_turn(&self, prompt: &str) -> Result<(), Error> {
        let mut mark = None;
        if let Some(files) = &self.guards.files {
            let (checkpoint, kept) = files.begin_turn(prompt);
            if let Err(cause) = kept {
                (self.voice).note(&format!(
                    "/undo may not take back all of this turn: {cause}"
                ))?;
            }
            mark = u32::try_from(checkpoint).ok().map(|checkpoint| TurnMark {
                session: self.plan.id.clone(),
                checkpoint,
            });
        }
        self.voice.change(|it| it.last_turn = mark)
    }

    /// Acts on the orders that have come during the turn.
    fn obey(&mut self, turn: &mut Turn) -> Result<(), End> {
        if turn.cancel.is_some() || turn.reply.is_some() {
            return Ok(());
        }
        let mut orders = self.voice.orders()?;
        if let Some(cancel) = orders.iter().find(|order| order.kind == OrderKind::Cancel) {
            turn.cancel = Some(cancel.clone());
            turn.deadline = Some(Instant::now() + PATIENCE);
            (self.link).send(&Call::cancel(&turn.peer.session).notification());
            return self.end_work();
        }
        orders.retain(|order| order.kind == OrderKind::Prompt && !order.is_taken);
        for order in orders {
            if !turn.may_steer && order.id > self.last_queued {
                self.last_queued = order.id;
                (self.voice)
                    .note("Queued. It runs when this turn ends; /cancel ends the turn now.")?;
            } else if turn.may_steer
                && turn.steering.is_none()
                && let Some(blocks) = self.take(turn.peer, &order)?
            {
                let request = self.link.request(Call::steer(&turn.peer.session, blocks));
                turn.steering = Some((order, request));
            }
        }
        Ok(())
    }

    fn settle_steering(
        &mut self,
        turn: &mut Turn,
        id: u64,
        reply: Result<Value, Fault>,
    ) -> Result<(), End> {
        let Some((order, _)) = turn.steering.take_if(|(_, request)| *request == id) else {
            return Ok(());
        };
        if reply.is_ok_and(|reply| acp::is_steered(&reply)) {
            self.voice.finish(&order)?;
        } else {
            turn.may_steer = false;
            self.voice.store.requeue_order(order.id)?;
        }
        self.obey(turn)
    }

    fn conclude(&mut self, turn: Turn, order: &Order) -> Result<(), End> {
        if turn.cancel.is_some() {
            // Again, for what the agent began before it heard of the cancel.
            self.end_work()?;
        }
        self.calls = ToolCalls::default();
        let voice = self.voice;
        let files = outbox::collect(&self.plan.runtime.temp(), voice)?;
        let problem = match &turn.reply {
            Some(Ok(reply)) => {
                acp::cut_short(reply).map(|why| format!("The turn ended early: {why}."))
            }
            Some(Err(fault)) => Some(self.explain("finish the turn", fault)),
            None => None,
        };
        // As one, so that no crash leaves a turn both answered and reported as broken off.
        voice.store.atomically(|| {
            let has_answered = self.transcript.end_turn(voice)?;
            match (&turn.cancel, &problem) {
                (Some(cancel), _) => voice.finish(cancel).and(voice.note("Cancelled."))?,
                (None, Some(problem)) => drop(voice.post(PostKind::Failure, problem)?),
                (None, None) if has_answered => {}
                (None, None) => drop(voice.post(
                    PostKind::Answer,
                    "The turn is over. The agent said nothing.",
                )?),
            }
            files.post(voice)?;
            voice.finish(order)
        })?;
        match turn.reply {
            // It may not look for a login again, so the next message gets a new agent.
            Some(Err(fault)) if fault.wants_login() => Err(End::Rest),
            _ => Ok(()),
        }
    }
}
