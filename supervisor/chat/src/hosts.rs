//! Gives each conversation that has orders a host, clears up after one that died, and rests idle ones.

use std::cell::RefCell;
use std::collections::HashMap;
use std::convert::Infallible;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::timeout;
use zapbox_base::Context;
use zapbox_store::{Error, Store};

use crate::message::STALE;
use crate::page::quoted;
use crate::tables::{
    Conversation, Order, OrderKind, PostKind, chat_link, conversations, orders, posts, settings,
    spool,
};

/// A host's death wakes nobody, so one that has work is looked at this often.
const WATCH: Duration = Duration::from_millis(250);
/// Timers stand still while a laptop sleeps, and the idle limit can change in the file.
const IDLE_CHECK_INTERVAL: Duration = Duration::from_secs(30);

pub struct Hosts<'a> {
    pub context: &'a Context,
    store: &'a Store,
    /// Those that this process started and has not yet seen end, by conversation.
    started: RefCell<HashMap<String, Started>>,
    changed: Notify,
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
            changed: Notify::new(),
        }
    }

    /// Orders or settings may have changed.
    pub fn wake(&self) {
        self.changed.notify_one();
    }

    pub async fn run(&self) -> Result<Infallible, crate::Error> {
        loop {
            let next_rest = self.rest_idle()?;
            self.reap()?;
            let busy = orders::waiting_conversations(self.store)?;
            for id in &busy {
                if !self.started.borrow().contains_key(id)
                    && !orders::is_hosted(self.store, id)
                    && self.clear_up(id)?
                {
                    self.start(id)?;
                }
            }
            let pause = if busy.is_empty() { next_rest } else { WATCH };
            let _ = timeout(pause, self.changed.notified()).await;
        }
    }

    /// A host outlives `serve`, so it takes no part in its pipes.
    pub fn start(&self, id: &str) -> Result<(), Error> {
        let order = orders::list(self.store, id)?.first().map(|order| order.id);
        // If the project is gone, it is the host that tells the owner.
        let folder = Some(conversations::get(self.store, id)?.project).filter(|it| it.is_dir());
        let started = zapbox_session::own_command(&self.context.folders).and_then(|mut command| {
            command
                .args(["converse", id])
                .current_dir(folder.unwrap_or("/".into()))
                // In a group of its own, so that a Ctrl-C for `serve` does not reach it.
                .process_group(0)
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
        });
        let child = match started {
            Ok(child) => child,
            Err(cause) => return self.give_up(id, &cause.to_string()),
        };
        self.started
            .borrow_mut()
            .insert(id.to_owned(), Started { child, order });
        Ok(())
    }

    /// A host that ends without touching the order it was started for would do so again, for ever.
    fn reap(&self) -> Result<(), Error> {
        let mut started = self.started.borrow_mut();
        for (id, mut host) in started.extract_if(|_, it| !matches!(it.child.try_wait(), Ok(None))) {
            let is_untouched = |order: &Order| Some(order.id) == host.order && !order.is_taken;
            // It also ends at once if the host of an earlier `serve` came first.
            if let Ok(status) = host.child.wait()
                && !orders::is_hosted(self.store, &id)
                && orders::list(self.store, &id)?.iter().any(is_untouched)
            {
                self.give_up(&id, &status.to_string())?;
            }
        }
        Ok(())
    }

    fn give_up(&self, id: &str, cause: &str) -> Result<(), Error> {
        let why = format!("The session could not start ({cause}), so this was not run");
        self.store.atomically(|| {
            let orders = orders::list(self.store, id)?;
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
        spool::remove_undeliverable(store)?;
        store.atomically(|| {
            // While this transaction lasts, no host can take or finish an order.
            if orders::is_hosted(store, id) {
                return Ok(false);
            }
            let it = conversations::get(store, id)?;
            let is_reachable = self.is_reachable(&it)?;
            let mut has_work = false;
            for order in orders::list(store, id)? {
                let why = match order.is_taken {
                    true if !it.is_open => "The session was stopped during this turn",
                    true => "The session crashed or was killed, and its waiting probes were denied. Your next message resumes it. This may have run in part, and will not run again",
                    false if !is_reachable => "The session has ended, so this was not run",
                    false if idle_for(store, &it) > STALE => "The session ended while this waited, so it was not run. Send it again if you still want it",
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
            posts::add(self.store, id, PostKind::Failure, &text)?;
        }
        orders::finish(self.store, id, order)
    }

    /// Rests the sessions that are idle or out of the chat's reach, and returns when to look again.
    fn rest_idle(&self) -> Result<Duration, Error> {
        let store = self.store;
        let (mut next, limit) = (
            IDLE_CHECK_INTERVAL,
            settings::idle_limit(self.context, store)?,
        );
        for session in store.sessions(false)? {
            let Some(id) = conversations::of_session(store, &session.id)? else {
                continue;
            };
            if !orders::list(store, &id)?.is_empty() {
                continue;
            }
            let it = conversations::get(store, &id)?;
            let left = match self.is_reachable(&it)? {
                true => limit,
                false => Some(Duration::ZERO),
            };
            match left.map(|limit| limit.saturating_sub(idle_for(store, &it))) {
                Some(Duration::ZERO) => orders::add(store, &id, OrderKind::Rest, "", &[])?,
                left => next = next.min(left.unwrap_or(next)),
            }
        }
        Ok(next)
    }

    /// Whether it is open, and in the chat that is linked now.
    fn is_reachable(&self, it: &Conversation) -> Result<bool, Error> {
        let room = (chat_link::get(self.store)?).and_then(|link| link.room());
        Ok(it.is_open && room.as_ref() == Some(&it.room))
    }
}

fn idle_for(store: &Store, it: &Conversation) -> Duration {
    store.now().duration_since(it.active).unwrap_or_default()
}
