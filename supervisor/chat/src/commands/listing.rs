//! `/sessions`, `/agents` and `/help`.

use std::path::Path;

use crate::readiness;
use zapbox_base::Shown;
use zapbox_store::{ChatSetting, Conversation, OrderKind};

use super::menu::{KEYS, MENU};
use super::request::{Done, Request};

pub fn sessions(request: &Request) -> Done {
    let store = request.store;
    let live = store.sessions(false)?;
    let current = store.chat_setting(ChatSetting::Current)?;
    let mut lines = Vec::new();
    for it in store.open_conversations(request.room)?.iter().rev() {
        let orders = store.orders(&it.id)?;
        let state = match store.is_hosted(&it.id) {
            _ if orders.iter().any(|order| order.kind == OrderKind::Prompt) => "working",
            true => "idle",
            false => "resting",
        };
        let way = match current.as_ref() == Some(&it.id) {
            _ if request.has_topic(it)? => String::new(),
            true => ", current".to_owned(),
            false => format!(" /switch_{}", it.id),
        };
        lines.push(format!("{}: {state}{way}", title(it)));
    }
    for session in live {
        if store.conversation_of(&session.id)?.is_none() {
            let words = words(&session.agent, &session.project, &session.id);
            lines.push(format!("{words}: {} in a terminal", session.status.name()));
        }
    }
    if lines.is_empty() {
        lines.push("No session is running. /start begins one.".to_owned());
    }
    request.answer(&lines.join("\n"))
}

pub fn title(it: &Conversation) -> String {
    let name = it.name.as_ref().map(|name| format!("{name}, "));
    name.unwrap_or_default() + &words(&it.agent, &it.project, &it.id)
}

fn words(agent: &str, project: &Path, id: &str) -> String {
    let folder = project.file_name().unwrap_or(project.as_ref());
    format!(
        "{id}, {} in {}",
        Shown::text(agent.as_ref()),
        Shown::text(folder)
    )
}

pub fn agents(request: &Request) -> Done {
    let entries = readiness::agents(request.context)?.into_iter().map(|it| {
        let state = it.problem.map_or("ready".to_owned(), |problem| {
            format!("not ready: {problem}")
        });
        format!("{}: {state}\nEnforced: {}", it.agent, it.protection)
    });
    request.answer(&Vec::from_iter(entries).join("\n\n"))
}

pub fn help(request: &Request) -> Done {
    let lines = MENU.map(|(name, arguments, does)| {
        format!("{}: {does}", format!("/{name} {arguments}").trim_end())
    });
    request.answer(&format!(
        "{}\n\nThe keys of /start: {}.\nAny other text is a prompt, and a file with a caption joins it. \
         A reply to a probe denies it, with your words as the reason.",
        lines.join("\n"),
        KEYS.join(", ")
    ))
}
