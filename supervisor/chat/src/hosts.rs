//! Gives each conversation that has orders a host, clears up after one that died, and rests idle ones.

use std::cell::RefCell;
use std::collections::HashMap;
use std::convert::Infallible;
use std::process::{Child, Stdio};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::timeout;
use zapbox_base::Context;
use zapbox_store::{Conversation, Error, Order, OrderKind, PostKind, Store};

use crate::commands::{STALE, idle_limit, quoted, zapbox};

/// A host's death rings nothing, so one that has work is looked at this often.
const WATCH: Duration = Duration::from_millis(250);
/// Timers stand still while a laptop sleeps, and the idle limit can change in the file.
const LOOK_AROUND: Duration = Duration::from_secs(30);

pub struct Hosts<'a> {
    pub context: &'a Context,
    store: &'a Store,
    /// Those that this process started and has not yet seen end, by conversation.
    started: RefCell<HashMap<String, Started>>,
    news: Notify,
}

struct Started {
    child: Child,
    /// The order that it was started for.
    order: Option<i64>,
}

impl<'a> Hosts<'a> {
    pub fn new(context: &'a Context, store: &'a Store) -> Hosts<'a> {
        Hosts {
            context,
            store,
            started: RefCell::default(),
            news: Notify::new(),
        }
    }

    /// Orders or settings may have changed.
    pub fn wake(&self) {
        self.news.notify_one();
    }

    pub async fn run(&self) -> Result<Infallible, crate::Error> {
        loop {
            let next_rest = self.rest_idle()?;
            self.reap()?;
            let busy = self.store.conversations_with_orders()?;
            for id in &busy {
                if !self.started.borrow().contains_key(id)
                    && !self.store.is_hosted(id)
                    && self.clear_up(id)?
                {
                    self.start(id)?;
                }
            }
            let pause = if busy.is_empty() { next_rest } else { WATCH };
            let _ = timeout(pause, self.news.notified()).await;
        }
    }

    /// A host outlives `serve`, so it takes no part in its pipes.
    pub fn start(&self, id: &str) -> Result<(), Error> {
        let order = self.store.orders(id)?.first().map(|order| order.id);
        let started = zapbox(&self.context.folders).and_then(|mut command| {
            command
                .args(["converse", id])
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
        });
        match started {
            Ok(child) => {
                self.started
                    .borrow_mut()
                    .insert(id.to_owned(), Started { child, order });
                Ok(())
            }
            Err(cause) => self.give_up(id, &cause.to_string()),
        }
    }

    /// A host that ends without touching the order it was started for would do so again, for ever.
    fn reap(&self) -> Result<(), Error> {
        let mut ended = Vec::new();
        self.started.borrow_mut().retain(|id, host| {
            let status = host.child.try_wait().transpose();
            let is_running = status.is_none();
            ended.extend(
                status
                    .and_then(Result::ok)
                    .map(|status| (id.clone(), host.order, status)),
            );
            is_running
        });
        for (id, first, status) in ended {
            let is_untouched = |order: &Order| Some(order.id) == first && !order.is_taken;
            // It also ends at once if the host of an earlier `serve` came first.
            if !self.store.is_hosted(&id) && self.store.orders(&id)?.iter().any(is_untouched) {
                self.give_up(&id, &status.to_string())?;
            }
        }
        Ok(())
    }

    fn give_up(&self, id: &str, cause: &str) -> Result<(), Error> {
        let why = format!("The session could not start ({cause}), so this was not run");
        self.store.atomically(|| {
            let orders = self.store.orders(id)?;
            orders
                .iter()
                .try_for_each(|order| self.discard(id, order, &why))
        })
    }

    /// Settles the orders that no host may run, and says whether any are left.
    fn clear_up(&self, id: &str) -> Result<bool, Error> {
        let store = self.store;
        // This denies the dead host's probes.
        store.close_crashed()?;
        store.atomically(|| {
            // While this transaction lasts, no host can take or finish an order.
            if store.is_hosted(id) {
                return Ok(false);
            }
            let it = store.conversation(id)?;
            let is_reachable = self.is_reachable(&it)?;
            let mut has_work = false;
            for order in store.orders(id)? {
                let why = match order.is_taken {
                    true if !it.is_open => "The session was stopped during this turn",
                    true => "The session crashed or was killed, and its waiting probes were denied. Your next message resumes it. This may have run in part, and will not run again",
                    false if !is_reachable => "The session has ended, so this was not run",
                    false if idle_for(&it) > STALE => "The session ended while this waited, so it was not run. Send it again if you still want it",
                    false if order.kind == OrderKind::Prompt => {
                        has_work = true;
                        continue;
                    }
                    false => "",
                };
                self.discard(id, &order, why)?;
            }
            Ok(has_work)
        })
    }

    /// A prompt is never dropped in silence. Other orders mean nothing without a host.
    fn discard(&self, id: &str, order: &Order, why: &str) -> Result<(), Error> {
        if order.kind == OrderKind::Prompt {
            let text = format!("{why}: {}", quoted(&order.text));
            self.store.add_post(id, PostKind::Failure, &text)?;
        }
        self.store.drop_order(id, order)
    }

    /// Rests the sessions that are idle or out of the chat's reach, and returns when to look again.
    fn rest_idle(&self) -> Result<Duration, Error> {
        let store = self.store;
        let (mut next, limit) = (LOOK_AROUND, idle_limit(self.context, store)?);
        for session in store.sessions(false)? {
            let Some(id) = store.conversation_of(&session.id)? else {
                continue;
            };
            if !store.orders(&id)?.is_empty() {
                continue;
            }
            let it = store.conversation(&id)?;
            let left = match self.is_reachable(&it)? {
                true => limit,
                false => Some(Duration::ZERO),
            };
            match left.map(|limit| limit.saturating_sub(idle_for(&it))) {
                Some(Duration::ZERO) => store.add_order(&id, OrderKind::Rest, "", &[])?,
                left => next = next.min(left.unwrap_or(next)),
            }
        }
        Ok(next)
    }

    /// Whether it is open, and in the chat that is linked now.
    fn is_reachable(&self, it: &Conversation) -> Result<bool, Error> {
        let room = (self.store.chat_link()?).and_then(|link| link.room());
        Ok(it.is_open && room == Some(it.room))
    }
}

fn idle_for(it: &Conversation) -> Duration {
    it.active.elapsed().unwrap_or_default()
}
