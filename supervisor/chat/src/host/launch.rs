//! Starts a conversation's agent in a session, with pipes where a terminal would be.

use std::cell::RefCell;
use std::ffi::OsString;
use std::fs;

use zapbox_agents::acp;
use zapbox_base::Context;
use zapbox_session::{Error, Options, Prepared, step};
use zapbox_store::Wakeup;

use super::conversation_store::ConversationStore;
use super::diagnostics::Diagnostics;
use super::events::Host;
use super::outbox;
use super::permission_requests::PermissionRequests;
use super::pipes::AgentPipes;
use super::transcript::Transcript;
use crate::tables::{self, Conversation, conversations};

pub fn launch<'a>(
    context: &Context,
    conversation: &Conversation,
    chat: &'a mut ConversationStore,
    wakeup: &'a Wakeup,
) -> Result<Host<'a>, Error> {
    let options = Options {
        program: (&conversation.agent).into(),
        profile: Some(conversation.agent.clone()),
        project: Some(conversation.project.clone()),
        asks_all: conversation.asks_all,
        approve: conversation.approve.clone(),
        awaits_prompt: true,
        chat: tables::FOR_SESSIONS,
        ..Options::default()
    };
    let cwd =
        fs::canonicalize(&conversation.project).map_err(step("enter the project's folder"))?;
    let session = conversations::next_session(chat.store, chat.id)?;
    let context = Context {
        cwd: Ok(cwd),
        ..context.clone()
    };
    let notices = RefCell::new(Vec::new());
    let report = |line: &str| notices.borrow_mut().push(line.to_owned());
    let prepared = Prepared::new(&context, &options, session, &report);
    let mut notices = notices.into_inner();
    // The answer to `/start` has named these gaps.
    notices.retain(|notice| !notice.starts_with(zapbox_session::GAPS));
    let prepared = prepared?;
    let plan = &prepared.plan;
    chat.secrets = plan.secret_values();
    if conversation.session.is_none() && !notices.is_empty() {
        chat.note(&notices.join("\n"))?;
    }

    let no_acp = || Error::NoAcp(conversation.agent.clone());
    let agent = plan.profile.agent.as_ref().ok_or_else(no_acp)?;
    let (program, own_args) = agent.acp.split_first().ok_or_else(no_acp)?;
    let install = agent.acp_install.as_ref().or(agent.install.as_ref());
    let program = plan.locate(program.as_ref(), install.map(String::as_str))?;
    let mut environment = prepared.environment()?;
    let mut start = acp::start(&agent.name, &plan.setting(&options, &environment.0))?;
    for (name, value) in start.env.drain(..) {
        environment.set(name, value);
    }
    let outbox = outbox::within(&plan.runtime.temp());
    fs::create_dir(&outbox).map_err(step("make the outbox"))?;
    environment.set(outbox::VARIABLE, outbox);
    environment.set("PWD", &plan.project);
    let args = own_args.iter().map(OsString::from);
    let command = plan.command(program, args.collect(), environment);

    let diagnostics = Diagnostics::new(&context.folders.state, &plan.id, chat.secrets.clone());
    let (pipes, agent_ends) =
        AgentPipes::new(diagnostics).map_err(step("make pipes for the agent"))?;
    let requests = PermissionRequests::new().map_err(step("make a socket pair"))?;
    let started = prepared.start(command, start.hooked, None, Some(agent_ends))?;
    Ok(Host {
        signals: started.signals.listen().map_err(step("catch signals"))?,
        transcript: Transcript::new(&started.plan.project),
        monitor: started.monitor,
        gate: started.gate,
        guards: started.guards,
        plan: started.plan,
        chat,
        wakeup,
        start,
        pipes,
        requests,
        calls: acp::ToolCalls::default(),
        is_prompted: false,
        before_turn: None,
        last_queued: 0,
        exited: None,
    })
}
