//! The commands that act on one session at once.

use zapbox_store::Error;

use super::invocation::{CommandResult, Invocation, refuse};
use super::listing::title;
use crate::page::quoted;
use crate::tables::{ChatSetting, OrderKind, Verbosity, conversations, orders, settings};

pub fn cancel(invocation: &Invocation) -> CommandResult {
    let (store, it) = (invocation.store, invocation.conversation()?);
    invocation.commit(|| {
        let orders = orders::list(store, &it.id)?;
        // What waits behind the turn was written for a turn that would finish.
        let waiting: Vec<_> = (orders.iter())
            .filter(|order| order.kind == OrderKind::Prompt && !order.is_taken)
            .collect();
        for order in &waiting {
            orders::finish(store, &it.id, order)?;
            invocation.note(
                &it,
                &format!("Cancelled before it ran: {}", quoted(&order.text)),
            )?;
        }
        if orders::is_hosted(store, &it.id) {
            orders::add(store, &it.id, OrderKind::Cancel, "", &[])?;
        } else if waiting.is_empty() {
            invocation.note(&it, "No turn is running.")?;
        }
        Ok(())
    })
}

pub fn stop(invocation: &Invocation) -> CommandResult {
    let store = invocation.store;
    if let Some(session) = invocation.terminal_session()? {
        return invocation.commit(|| {
            store.request_stop(&session.id)?;
            invocation.remark(&format!("Stopping session {}.", session.id))?;
            Ok(())
        });
    }
    let id = invocation.conversation()?.id;
    invocation.commit(|| {
        let it = conversations::change(store, &id, |it| it.is_open = false)?;
        for order in orders::list(store, &id)?
            .iter()
            .filter(|order| !order.is_taken)
        {
            orders::finish(store, &id, order)?;
            if order.kind == OrderKind::Prompt {
                invocation.note(
                    &it,
                    &format!("Stopped before it ran: {}", quoted(&order.text)),
                )?;
            }
        }
        // The host denies the probes, once it has ended the commands. Were they denied here, a
        // script would go on to its next line.
        orders::add(store, &id, OrderKind::Rest, "", &[])?;
        invocation.note(&it, "Stopped. /start begins a new session.")
    })
}

pub fn probe(invocation: &Invocation, asks_all: Option<bool>) -> CommandResult {
    let store = invocation.store;
    if let Some(session) = invocation.terminal_session()? {
        return invocation.commit(|| {
            let asks_all = asks_all.unwrap_or(session.asks_all);
            store.set_posture(&session.id, asks_all)?;
            invocation.remark(posture_words(asks_all))?;
            Ok(())
        });
    }
    let id = invocation.conversation()?.id;
    invocation.commit(|| {
        let mut it = conversations::get(store, &id)?;
        let live = it
            .session
            .as_deref()
            .map(|id| store.session(id))
            .transpose()?;
        // `zapbox posture` may have changed the session since.
        let now = live.flatten().filter(|session| session.status.is_live());
        it.asks_all = asks_all.unwrap_or(now.map_or(it.asks_all, |session| session.asks_all));
        conversations::put(store, &it)?;
        if_running(
            it.session
                .as_deref()
                .map(|session| store.set_posture(session, it.asks_all)),
        )?;
        invocation.note(&it, posture_words(it.asks_all))
    })
}

pub fn posture_words(asks_all: bool) -> &'static str {
    match asks_all {
        true => "Probe: yes (an action asks first, unless a rule allows it)",
        false => "Probe: no (only the floor and your own rules ask)",
    }
}

pub fn verbose(invocation: &Invocation, verbosity: Option<Verbosity>) -> CommandResult {
    let id = invocation.conversation()?.id;
    invocation.commit(|| {
        let it = conversations::change(invocation.store, &id, |it| {
            it.verbosity = verbosity.unwrap_or(it.verbosity)
        })?;
        invocation.note(&it, &format!("Verbosity: {}", it.verbosity.name()))
    })
}

/// Takes a session's name, or any unique prefix of its id.
pub fn switch(invocation: &Invocation, name: &str) -> CommandResult {
    let lower = name.to_lowercase();
    let mut open = conversations::open_in(invocation.store, &invocation.room)?;
    open.retain(|it| {
        it.id.starts_with(&lower)
            || it
                .name
                .as_ref()
                .is_some_and(|own| own.to_lowercase() == lower)
    });
    match &open[..] {
        [it] if invocation.has_topic(it)? => {
            refuse("That session has a topic of its own; write to it there.")
        }
        [it] => invocation.commit(|| {
            settings::set(invocation.store, ChatSetting::Current, Some(&it.id))?;
            invocation.remark(&format!("Switched to {}.", title(it)))?;
            Ok(())
        }),
        [] => refuse(format!(
            "No session is called {}. /sessions lists them.",
            quoted(name)
        )),
        _ => refuse(format!(
            "More than one session matches {}; give its id. /sessions lists them.",
            quoted(name)
        )),
    }
}

/// A conversation that rests has no session to tell. Its next one reads the conversation.
fn if_running(told: Option<Result<(), Error>>) -> Result<(), Error> {
    match told {
        None | Some(Err(Error::NotRunning(_))) => Ok(()),
        Some(result) => result,
    }
}
