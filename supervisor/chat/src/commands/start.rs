//! `/start` and `/fork`. All is checked before anything is made.

use std::time::SystemTime;

use crate::projects;
use zapbox_base::Shown;
use zapbox_session::check_approvals;
use zapbox_store::{ChatSetting, Conversation, OrderKind, new_id};

use super::defaults::Defaults;
use super::parse::Start;
use super::request::{Done, Request, refuse};
use super::steer::posture_words;
use crate::hosts::Hosts;

pub fn start(request: &Request, keys: Start) -> Done {
    let defaults = Defaults::read(request.context, request.store)?;
    let project = projects::choose(
        &request.context.folders,
        &defaults.config,
        request.store,
        keys.project.as_deref(),
    )?;
    let agent = defaults.ready_agent(keys.agent.as_deref())?;
    check_approvals(request.context, &keys.approve, &project.path)?;
    let conversation = Conversation {
        id: new_id(),
        room: request.room,
        name: keys.name,
        model: keys.model.or(defaults.model_for(&agent.agent)?),
        agent: agent.agent,
        project: project.path,
        mode: None,
        asks_all: keys.asks_all.unwrap_or(defaults.config.chat.asks_all),
        verbosity: keys.verbosity.unwrap_or_default(),
        approve: keys.approve,
        agent_session: None,
        forked_from: None,
        session: None,
        last_turn: None,
        is_open: true,
        active: SystemTime::now(),
    };
    let facts = facts(&conversation, project.why, &agent.protection);
    open(
        request,
        &conversation,
        &format!("Started session {}.\n{facts}", conversation.id),
    )
}

pub fn fork(request: &Request, hosts: &Hosts) -> Done {
    let parent = request.conversation()?;
    let orders = request.store.orders(&parent.id)?;
    if orders.iter().any(|order| order.kind == OrderKind::Prompt) {
        return refuse(
            "A turn is running, so the history is not whole. Let it end or /cancel it, then /fork.",
        );
    }
    let defaults = Defaults::read(request.context, request.store)?;
    let agent = defaults.ready_agent(Some(&parent.agent))?;
    let fork = Conversation {
        id: new_id(),
        name: parent.name.as_ref().map(|name| format!("{name} (fork)")),
        forked_from: parent.agent_session.clone().or(parent.forked_from.clone()),
        agent_session: None,
        session: None,
        last_turn: None,
        active: SystemTime::now(),
        ..parent.clone()
    };
    let facts = facts(
        &fork,
        Some("both sessions work in the same files"),
        &agent.protection,
    );
    open(
        request,
        &fork,
        &format!(
            "Started session {}, a fork of {}.\n{facts}",
            fork.id, parent.id
        ),
    )?;
    // At once, or it would also copy what the parent says before the fork's first prompt.
    if fork.forked_from.is_some() {
        hosts.start(&fork.id)?;
    }
    Ok(())
}

/// It takes the topic that the command was written in, if that is empty. Otherwise its first post opens one.
fn open(request: &Request, conversation: &Conversation, greeting: &str) -> Done {
    let (store, id) = (request.store, &conversation.id);
    request.commit(|| {
        let is_taken =
            request.meant()?.is_some_and(|it| it.is_open) || request.terminal_session()?.is_some();
        store.put_conversation(conversation)?;
        match request.said.topic {
            Some(topic) if !is_taken => store.set_topic(request.room, id, Some(topic))?,
            topic => {
                store.set_chat_setting(ChatSetting::Current, Some(id))?;
                if topic.is_some() {
                    request.remark(&format!(
                        "This topic has a session, so the new one ({id}) gets its own."
                    ))?;
                }
            }
        }
        // Telegram keeps other text from a bot that is only a member of a group, whose id is negative.
        let hint = match request.room.chat < 0 && !request.is_forum {
            true => " Unless the bot is an admin of this group, write it as a reply to the bot.",
            false => "",
        };
        request.note(
            conversation,
            &format!("{greeting}\nWrite what the agent should do.{hint}"),
        )
    })
}

/// What was chosen, and what is enforced.
fn facts(it: &Conversation, why_project: Option<&str>, protection: &str) -> String {
    let shown = |text: &str| Shown::text(text.as_ref()).to_string();
    let why = why_project.map_or_else(String::new, |why| format!(" ({why})"));
    let mut lines = vec![
        format!("Project: {}{why}", Shown::text(it.project.as_os_str())),
        format!("Agent: {}", shown(&it.agent)),
        format!(
            "Model: {}",
            it.model
                .as_deref()
                .map_or("the agent's default".into(), shown)
        ),
        posture_words(it.asks_all).to_owned(),
        format!("Verbosity: {}", it.verbosity.name()),
    ];
    lines.extend(it.name.as_ref().map(|name| format!("Name: {name}")));
    if !it.approve.is_empty() {
        lines.push(format!(
            "Approved in advance: {}",
            shown(&it.approve.join(", "))
        ));
    }
    lines.push(format!("Enforced: {protection}"));

    lines.join("\n")
}
