//! The commands that act on one session at once.

use super::invocation::{CommandResult, Invocation, refuse};
use super::listing::title;
use crate::page::quoted;
use crate::tables::{
    ChatSetting, Conversation, Order, OrderKind, Verbosity, conversations, orders, settings,
    to_name,
};

pub fn cancel(invocation: &Invocation) -> CommandResult {
    let (store, it) = (invocation.store, invocation.conversation()?);
    invocation.commit(|| {
        // What waits behind the turn was written for a turn that would finish.
        let dropped = drop_queued_prompts(invocation, &it, "Cancelled")?;
        if orders::is_hosted(store, &it.id) {
            orders::add(store, &it.id, OrderKind::Cancel, "", &[])?;
        } else if dropped == 0 {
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
            Ok(invocation.remark(&format!("Stopping session {}.", session.id))?)
        });
    }
    let id = invocation.conversation()?.id;
    invocation.commit(|| {
        let it = conversations::change(store, &id, |it| it.is_open = false)?;
        drop_queued_prompts(invocation, &it, "Stopped")?;
        // The host denies the probes, once it has ended the commands. Were they denied here, a
        // script would go on to its next line.
        orders::add(store, &id, OrderKind::Rest, "", &[])?;
        invocation.note(&it, "Stopped. /start begins a new session.")
    })
}

/// Tells the owner of each, and returns how many there were.
fn drop_queued_prompts(
    invocation: &Invocation,
    it: &Conversation,
    verb: &str,
) -> CommandResult<usize> {
    let mut queued = orders::list(invocation.store, &it.id)?;
    queued.retain(Order::is_queued_prompt);
    for order in &queued {
        orders::finish(invocation.store, &it.id, order)?;
        let prompt = quoted(&order.text);
        invocation.note(it, &format!("{verb} before it ran: {prompt}"))?;
    }
    Ok(queued.len())
}

pub fn probe(invocation: &Invocation, asks_all: Option<bool>) -> CommandResult {
    let store = invocation.store;
    if let Some(session) = invocation.terminal_session()? {
        return invocation.commit(|| {
            let asks_all = asks_all.unwrap_or(session.asks_all);
            store.set_posture(&session.id, asks_all)?;
            Ok(invocation.remark(posture_words(asks_all))?)
        });
    }
    let id = invocation.conversation()?.id;
    invocation.commit(|| {
        let mut it = conversations::get(store, &id)?;
        // A conversation that rests has no session to tell. Its next one reads the conversation.
        if let Some(session) = store.live_session(it.session.as_deref().unwrap_or_default())? {
            // `zapbox posture` may have changed the session since.
            it.asks_all = session.asks_all;
            store.set_posture(&session.id, asks_all.unwrap_or(it.asks_all))?;
        }
        it.asks_all = asks_all.unwrap_or(it.asks_all);
        conversations::put(store, &it)?;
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
        invocation.note(&it, &format!("Verbosity: {}", to_name(it.verbosity)))
    })
}

/// Takes a session's name, or any unique prefix of its id.
pub fn switch(invocation: &Invocation, name: &str) -> CommandResult {
    let lower = name.to_lowercase();
    let mut open = conversations::open_in(invocation.store, &invocation.room)?;
    let is_name = |own: &String| own.to_lowercase() == lower;
    open.retain(|it| it.id.starts_with(&lower) || it.name.as_ref().is_some_and(is_name));
    let name = quoted(name);
    match &open[..] {
        [it] if invocation.has_topic(it)? => {
            refuse("That session has a topic of its own; write to it there.")
        }
        [it] => invocation.commit(|| {
            settings::set(invocation.store, ChatSetting::Current, Some(&it.id))?;
            Ok(invocation.remark(&format!("Switched to {}.", title(it)))?)
        }),
        [] => refuse(format!(
            "No session is called {name}. /sessions lists them."
        )),
        _ => refuse(format!(
            "More than one session matches {name}; give its id. /sessions lists them."
        )),
    }
}
