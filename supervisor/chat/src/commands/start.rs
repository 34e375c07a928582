//! `/start` and `/fork`. All is checked before anything is made.

use zapbox_session::check_approvals;
use zapbox_store::new_id;

use super::defaults::Defaults;
use super::invocation::{CommandResult, Invocation, refuse};
use super::parse::Start;
use super::steer::posture_words;
use crate::hosts::Hosts;
use crate::page::shown;
use crate::projects::{self, Root};
use crate::tables::{ChatSetting, Conversation, conversations, orders, settings, to_name, topics};

pub fn start(invocation: &Invocation, keys: Start) -> CommandResult {
    let (defaults, folders) = (Defaults::read(invocation)?, &invocation.context.folders);
    let (project, why) = match &keys.project {
        Some(name) => (Root::of(folders, &defaults.config)?.find(name)?, None),
        None => projects::default_choice(folders, &defaults.config, Some(invocation.store))
            .map(|it| (it.path, Some(it.why)))?,
    };
    let agent = defaults.ready_agent(keys.agent.as_deref())?;
    check_approvals(invocation.context, &keys.approve, &project)?;
    let conversation = Conversation {
        id: new_id(),
        room: invocation.room.clone(),
        name: keys.name,
        model: keys.model.or(defaults.model_for(&agent.agent)?),
        agent: agent.agent,
        project,
        mode: None,
        asks_all: keys.asks_all.unwrap_or(defaults.config.chat.asks_all),
        verbosity: keys.verbosity.unwrap_or_default(),
        approve: keys.approve,
        agent_session: None,
        forked_from: None,
        session: None,
        last_turn: None,
        is_open: true,
        active: invocation.store.now(),
        agent_cost: 0.0,
    };
    let facts = facts(&conversation, why, &agent.protection);
    let greeting = format!("Started session {}.\n{facts}", conversation.id);
    open(invocation, &conversation, &greeting)
}

pub fn fork(invocation: &Invocation, hosts: &Hosts) -> CommandResult {
    let parent = invocation.conversation()?;
    if orders::has_prompt(invocation.store, &parent.id)? {
        return refuse(
            "A turn is running, so the history is not whole. Let it end or /cancel it, then /fork.",
        );
    }
    let agent = Defaults::read(invocation)?.ready_agent(Some(&parent.agent))?;
    let fork = Conversation {
        id: new_id(),
        name: parent.name.as_ref().map(|name| format!("{name} (fork)")),
        forked_from: parent.agent_session.clone().or(parent.forked_from.clone()),
        agent_session: None,
        session: None,
        last_turn: None,
        active: invocation.store.now(),
        ..parent.clone()
    };
    let sharing = "both sessions work in the same files";
    let (id, facts) = (&fork.id, facts(&fork, Some(sharing), &agent.protection));
    let greeting = format!("Started session {id}, a fork of {}.\n{facts}", parent.id);
    open(invocation, &fork, &greeting)?;
    // At once, or it would also copy what the parent says before the fork's first prompt.
    if fork.forked_from.is_some() {
        hosts.start(&fork.id)?;
    }
    Ok(())
}

/// It takes the topic that the command was written in, if that is empty. Otherwise its first post opens one.
fn open(invocation: &Invocation, conversation: &Conversation, greeting: &str) -> CommandResult {
    let (store, id) = (invocation.store, &conversation.id);
    invocation.commit(|| {
        let is_taken = invocation.target()?.is_some_and(|it| it.is_open)
            || invocation.terminal_session()?.is_some();
        conversations::put(store, conversation)?;
        match &invocation.message.topic {
            Some(topic) if !is_taken => topics::set(store, &invocation.room, id, Some(topic))?,
            topic => {
                settings::set(store, ChatSetting::Current, Some(id))?;
                if topic.is_some() {
                    let text =
                        format!("This topic has a session, so the new one ({id}) gets its own.");
                    invocation.remark(&text)?;
                }
            }
        }
        let hint = invocation
            .prompt_hint
            .map_or(String::new(), |hint| format!(" {hint}"));
        let text = format!("{greeting}\nWrite what the agent should do.{hint}");
        invocation.note(conversation, &text)
    })
}

/// What was chosen, and what is enforced.
fn facts(it: &Conversation, why_project: Option<&str>, protection: &str) -> String {
    let why = why_project.map_or_else(String::new, |why| format!(" ({why})"));
    let model = it.model.as_deref().unwrap_or("the agent's default");
    let mut lines = vec![
        format!("Project: {}{why}", shown(&it.project)),
        format!("Agent: {}", shown(&it.agent)),
        format!("Model: {}", shown(model)),
        posture_words(it.asks_all).to_owned(),
        format!("Verbosity: {}", to_name(it.verbosity)),
    ];
    lines.extend(it.name.as_ref().map(|name| format!("Name: {name}")));
    if !it.approve.is_empty() {
        let rules = shown(it.approve.join(", "));
        lines.push(format!("Approved in advance: {rules}"));
    }
    lines.push(format!("Enforced: {protection}"));
    lines.join("\n")
}
