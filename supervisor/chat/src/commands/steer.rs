//! The commands that act on one session at once.

use zapbox_store::{ChatSetting, Error, OrderKind, Verbosity};

use super::listing::title;
use super::parse::quoted;
use super::request::{Done, Request, refuse};

pub fn cancel(request: &Request) -> Done {
    let (store, it) = (request.store, request.conversation()?);
    request.commit(|| {
        let orders = store.orders(&it.id)?;
        // What waits behind the turn was written for a turn that would finish.
        let waiting: Vec<_> = (orders.iter())
            .filter(|order| order.kind == OrderKind::Prompt && !order.is_taken)
            .collect();
        for order in &waiting {
            store.drop_order(&it.id, order)?;
            request.note(
                &it,
                &format!("Cancelled before it ran: {}", quoted(&order.text)),
            )?;
        }
        if store.is_hosted(&it.id) {
            store.add_order(&it.id, OrderKind::Cancel, "", &[])?;
        } else if waiting.is_empty() {
            request.note(&it, "No turn is running.")?;
        }
        Ok(())
    })
}

pub fn stop(request: &Request) -> Done {
    let store = request.store;
    if let Some(session) = request.terminal_session()? {
        return request.commit(|| {
            store.request_stop(&session.id)?;
            request.remark(&format!("Stopping session {}.", session.id))?;
            Ok(())
        });
    }
    let id = request.conversation()?.id;
    request.commit(|| {
        let it = store.change_conversation(&id, |it| it.is_open = false)?;
        for order in store.orders(&id)?.iter().filter(|order| !order.is_taken) {
            store.drop_order(&id, order)?;
            if order.kind == OrderKind::Prompt {
                request.note(
                    &it,
                    &format!("Stopped before it ran: {}", quoted(&order.text)),
                )?;
            }
        }
        // The host denies the probes, once it has ended the commands. Were they denied here, a
        // script would go on to its next line.
        store.add_order(&id, OrderKind::Rest, "", &[])?;
        request.note(&it, "Stopped. /start begins a new session.")
    })
}

pub fn probe(request: &Request, asks_all: Option<bool>) -> Done {
    let store = request.store;
    if let Some(session) = request.terminal_session()? {
        return request.commit(|| {
            let asks_all = asks_all.unwrap_or(session.asks_all);
            store.set_posture(&session.id, asks_all)?;
            request.remark(posture_words(asks_all))?;
            Ok(())
        });
    }
    let id = request.conversation()?.id;
    request.commit(|| {
        let mut it = store.conversation(&id)?;
        let live = it
            .session
            .as_deref()
            .map(|id| store.session(id))
            .transpose()?;
        // `zapbox posture` may have changed the session since.
        let now = live.flatten().filter(|session| session.status.is_live());
        it.asks_all = asks_all.unwrap_or(now.map_or(it.asks_all, |session| session.asks_all));
        store.put_conversation(&it)?;
        if_running(
            it.session
                .as_deref()
                .map(|session| store.set_posture(session, it.asks_all)),
        )?;
        request.note(&it, posture_words(it.asks_all))
    })
}

pub fn posture_words(asks_all: bool) -> &'static str {
    match asks_all {
        true => "Probe: yes (an action asks first, unless a rule allows it)",
        false => "Probe: no (only the floor and your own rules ask)",
    }
}

pub fn verbose(request: &Request, verbosity: Option<Verbosity>) -> Done {
    let id = request.conversation()?.id;
    request.commit(|| {
        let it = (request.store)
            .change_conversation(&id, |it| it.verbosity = verbosity.unwrap_or(it.verbosity))?;
        request.note(&it, &format!("Verbosity: {}", it.verbosity.name()))
    })
}

/// Takes a session's name, or any unique prefix of its id.
pub fn switch(request: &Request, name: &str) -> Done {
    let lower = name.to_lowercase();
    let mut open = request.store.open_conversations(request.room)?;
    open.retain(|it| {
        it.id.starts_with(&lower)
            || it
                .name
                .as_ref()
                .is_some_and(|own| own.to_lowercase() == lower)
    });
    match &open[..] {
        [it] if request.has_topic(it)? => {
            refuse("That session has a topic of its own; write to it there.")
        }
        [it] => request.commit(|| {
            (request.store).set_chat_setting(ChatSetting::Current, Some(&it.id))?;
            request.remark(&format!("Switched to {}.", title(it)))?;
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
