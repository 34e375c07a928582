//! `/sessions`, `/agents` and `/help`.

use std::path::Path;

use super::invocation::{CommandResult, Invocation};
use super::menu::{HELP, KEYS};
use crate::page::shown;
use crate::readiness;
use crate::tables::{ChatSetting, Conversation, conversations, orders, settings};

pub fn sessions(invocation: &Invocation) -> CommandResult {
    let store = invocation.store;
    let live = store.sessions(false)?;
    let current = settings::get(store, ChatSetting::Current)?;
    let mut lines = Vec::new();
    let open = conversations::open_in(store, &invocation.room)?;
    for it in open.iter().rev() {
        let state = match orders::is_hosted(store, &it.id) {
            _ if orders::has_prompt(store, &it.id)? => "working",
            true => "idle",
            false => "resting",
        };
        let way = match current.as_ref() == Some(&it.id) {
            _ if invocation.has_topic(it)? => String::new(),
            true => ", current".to_owned(),
            false => format!(" /switch_{}", it.id),
        };
        lines.push(format!("{}: {state}{way}", title(it)));
    }
    for session in live {
        if conversations::of_session(store, &session.id)?.is_none() {
            let words = words(&session.agent, &session.project, &session.id);
            lines.push(format!("{words}: {} in a terminal", session.status.name()));
        }
    }
    if lines.is_empty() {
        lines.push("No session is running. /start begins one.".to_owned());
    }
    invocation.answer(&lines.join("\n"))
}

pub fn title(it: &Conversation) -> String {
    let name = it.name.as_ref().map(|name| format!("{name}, "));
    name.unwrap_or_default() + &words(&it.agent, &it.project, &it.id)
}

fn words(agent: &str, project: &Path, id: &str) -> String {
    let folder = project.file_name().unwrap_or(project.as_ref());
    format!("{id}, {} in {}", shown(agent), shown(folder))
}

pub fn agents(invocation: &Invocation) -> CommandResult {
    let agents = readiness::agents(invocation.context)?;
    let entries = agents.into_iter().map(|it| {
        let state = it
            .problem
            .map_or("ready".into(), |why| format!("not ready: {why}"));
        format!("{}: {state}\nEnforced: {}", it.agent, it.protection)
    });
    invocation.answer(&Vec::from_iter(entries).join("\n\n"))
}

pub fn help(invocation: &Invocation) -> CommandResult {
    let commands = HELP.join("\n");
    invocation.answer(&format!(
        "{commands}\n\nThe keys of /start: {KEYS}.\nAny other text is a prompt, and a file with a caption joins it. \
         A reply to a probe denies it, with your words as the reason."
    ))
}
