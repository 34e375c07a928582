//! Brings the agent to where the conversation left off: its history, its model and its mode.

use std::time::{Duration, Instant};

use serde_json::Value;
use zapbox_agents::acp::{Call, Capabilities, Opened, Origin, RpcError};

use super::end::End;
use super::events::{Host, HostEvent};
use crate::tables::Conversation;

/// For each reply. A long history takes a while to load.
const REPLY_TIMEOUT: Duration = Duration::from_secs(120);

/// The agent's side of the conversation.
pub struct AgentSession {
    pub session: String,
    pub capabilities: Capabilities,
}

impl Host<'_> {
    pub fn open(&mut self, conversation: &Conversation) -> Result<AgentSession, End> {
        let hello = self.call(Call::initialize())?;
        let hello = hello.map_err(|fault| End::Failed(self.explain("start", &fault)))?;
        let capabilities = Capabilities::read(&hello).ok_or_else(|| {
            End::Failed("The agent does not speak version 1 of ACP. Update it, or zapbox.".into())
        })?;
        let opened = match self.restore_history(conversation, capabilities)? {
            Some(opened) => opened,
            None => (self.open_from(Origin::New)?).map_err(End::Failed)?,
        };
        // The model comes first, since the modes on offer can depend on it.
        if let Some(model) = &conversation.model {
            self.choose_model(&opened, model)?;
        }
        if let Some(mode) = conversation.mode.as_deref().or(self.start.mode)
            && let Err(fault) = self.call(Call::set_mode(&opened.session, mode))?
        {
            (self.chat).note(&self.explain(&format!("enter its mode {mode}"), &fault))?;
        }
        Ok(AgentSession {
            session: opened.session,
            capabilities,
        })
    }

    /// What to tell the owner when the agent could not do `what`.
    pub fn explain(&self, what: &str, fault: &RpcError) -> String {
        let told = format!("The agent could not {what}: {}", self.chat.quote(fault));
        let login = (self.plan.profile.agent.as_ref()).and_then(|agent| agent.login.as_ref());
        match login {
            _ if !fault.wants_login() => told,
            Some(login) => format!("{told}\nLog in on the machine with `{login}`."),
            None => format!("{told}\nLog in to the agent on the machine."),
        }
    }

    /// `None` if there is no history, or if it is lost, which the owner is told.
    fn restore_history(
        &mut self,
        conversation: &Conversation,
        can: Capabilities,
    ) -> Result<Option<Opened>, End> {
        let (what, ways) = match (&conversation.agent_session, &conversation.forked_from) {
            (Some(own), _) => ("resume", vec![Origin::Resume(own), Origin::Load(own)]),
            (None, Some(other)) => ("fork", vec![Origin::Fork(other)]),
            (None, None) => return Ok(None),
        };
        let mut problem = format!("This agent cannot {what} a session.");
        for origin in ways.into_iter().filter(|origin| can.opens(*origin)) {
            match self.open_from(origin)? {
                Ok(opened) => {
                    self.remember(&opened.session)?;
                    return Ok(Some(opened));
                }
                Err(failure) => problem = failure,
            }
        }
        let note = format!("{problem}\nIt starts afresh, without the earlier messages.");
        self.chat.note(&note)?;
        Ok(None)
    }

    /// Records which history the next session is to resume.
    pub fn remember(&self, session: &str) -> Result<(), End> {
        Ok((self.chat).change(|it| it.agent_session = Some(session.into()))?)
    }

    /// A missing login ends the session, since it is no reason to give up a history.
    fn open_from(&mut self, origin: Origin) -> Result<Result<Opened, String>, End> {
        let what = match origin {
            Origin::New => "begin a session",
            Origin::Resume(_) | Origin::Load(_) => "resume the session",
            Origin::Fork(_) => "fork the session",
        };
        let call = Call::open(origin, &self.plan.project, self.start.meta.as_ref());
        match self.call(call)? {
            Ok(reply) => Ok(Opened::read(origin, &reply)
                .ok_or_else(|| format!("The agent could not {what}: it gave no id."))),
            Err(fault) if fault.wants_login() => Err(End::Failed(self.explain(what, &fault))),
            Err(fault) => Ok(Err(self.explain(what, &fault))),
        }
    }

    /// No prompt runs on another model than the one that the owner chose.
    fn choose_model(&mut self, opened: &Opened, model: &str) -> Result<(), End> {
        let set_option = Call::set_option(&opened.session, &opened.model_option, model);
        let Err(first) = self.call(set_option)? else {
            return Ok(());
        };
        let Err(second) = self.call(Call::set_model(&opened.session, model))? else {
            return Ok(());
        };
        let is_older = first.is_unknown_method();
        let fault = if is_older { second } else { first };
        let mut told = self.explain(&format!("use the model {model}"), &fault);
        if !opened.models.is_empty() {
            told += &format!("\nIt has: {}.", self.chat.quote(opened.models.join(", ")));
        }
        told += "\nChoose another with /start model=NAME.";
        Err(End::Failed(told))
    }

    fn call(&mut self, call: Call) -> Result<Result<Value, RpcError>, End> {
        let (request, deadline) = (self.pipes.request(call), Instant::now() + REPLY_TIMEOUT);
        loop {
            match self.listen(Some(deadline))? {
                HostEvent::Reply(id, result) if id == request => return Ok(result),
                HostEvent::Reply(..) | HostEvent::Orders => {}
                HostEvent::Deadline => {
                    let seconds = REPLY_TIMEOUT.as_secs();
                    return Err(End::Failed(format!(
                        "The agent has not answered for {seconds} seconds. Check that its profile's `acp` command speaks ACP."
                    )));
                }
            }
        }
    }
}
