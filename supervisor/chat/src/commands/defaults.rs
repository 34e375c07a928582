//! What a new session gets: the owner's choice in the chat, else the configuration's.

use std::time::Duration;

use zapbox_base::Context;
use zapbox_base::Shown;
use zapbox_config::Config;
use zapbox_store::Store;

use super::invocation::{CommandResult, Invocation, refuse};
use super::parse::Change;
use crate::idle::idle_limit;
use crate::projects;
use crate::readiness::{self, Readiness};
use crate::tables::{ChatSetting, settings};

pub struct Defaults<'a> {
    context: &'a Context,
    store: &'a Store,
    pub config: Config,
}

impl<'a> Defaults<'a> {
    pub fn read(
        context: &'a Context,
        store: &'a Store,
    ) -> Result<Defaults<'a>, zapbox_session::Error> {
        let config = Config::load(context)?;
        Ok(Defaults {
            context,
            store,
            config,
        })
    }

    /// The one named, else the default, else the first that is ready.
    pub fn ready_agent(&self, named: Option<&str>) -> CommandResult<Readiness> {
        let set = settings::get(self.store, ChatSetting::Agent)?;
        let candidates = match named
            .or(set.as_deref())
            .or(self.config.chat.agent.as_deref())
        {
            Some(name) => vec![readiness::agent(self.context, name)?],
            None => readiness::agents(self.context)?,
        };
        let mut problems = Vec::new();
        for candidate in candidates {
            match candidate.problem {
                None => return Ok(candidate),
                Some(problem) => {
                    problems.push(format!("{} is not ready: {problem}", candidate.agent))
                }
            }
        }
        refuse(problems.join("\n"))
    }

    /// A default model belongs to the agent that was the default beside it.
    pub fn model_for(&self, agent: &str) -> CommandResult<Option<String>> {
        let (chat, set) = (
            &self.config.chat,
            settings::get(self.store, ChatSetting::Agent)?,
        );
        let is_for = |owner: Option<&String>| owner.is_none_or(|owner| owner == agent);
        let chosen = settings::get(self.store, ChatSetting::Model)?;
        Ok(chosen
            .filter(|_| is_for(set.as_ref().or(chat.agent.as_ref())))
            .or(chat.model.clone().filter(|_| is_for(chat.agent.as_ref()))))
    }
}

pub fn agent(invocation: &Invocation, change: Change<String>) -> CommandResult {
    let defaults = Defaults::read(invocation.context, invocation.store)?;
    let before = defaults.ready_agent(None).ok().map(|ready| ready.agent);
    set(invocation, ChatSetting::Agent, change, || {
        let agent = defaults.ready_agent(None)?.agent;
        if before.is_some_and(|before| before != agent) {
            settings::set(invocation.store, ChatSetting::Model, None)?;
        }
        Ok(format!(
            "The agent for new sessions is {agent}. /agents lists them all."
        ))
    })
}

pub fn project(invocation: &Invocation, change: Change<String>) -> CommandResult {
    let Defaults { store, config, .. } = Defaults::read(invocation.context, invocation.store)?;
    if let Change::Set(name) = &change {
        projects::choose(&invocation.context.folders, &config, store, Some(name))?;
    }
    set(invocation, ChatSetting::Project, change, || {
        let choice = projects::choose(&invocation.context.folders, &config, store, None)?;
        Ok(format!(
            "The project for new sessions is {} ({}).\nProjects: {}",
            Shown::text(choice.path.as_os_str()),
            choice.why.unwrap_or_default(),
            projects::names(&invocation.context.folders, &config)?
        ))
    })
}

pub fn model(invocation: &Invocation, change: Change<String>) -> CommandResult {
    let defaults = Defaults::read(invocation.context, invocation.store)?;
    set(invocation, ChatSetting::Model, change, || {
        let model = defaults.model_for(&defaults.ready_agent(None)?.agent)?;
        let model = model.as_deref().unwrap_or("the agent's default");
        Ok(format!(
            "The model for new sessions is {}.",
            Shown::text(model.as_ref())
        ))
    })
}

pub fn idle(invocation: &Invocation, change: Change<Duration>) -> CommandResult {
    let change = match change {
        Change::Show => Change::Show,
        Change::Reset => Change::Reset,
        Change::Set(time) => Change::Set(time.as_secs().to_string()),
    };
    set(invocation, ChatSetting::Idle, change, || {
        let Some(limit) = idle_limit(invocation.context, invocation.store)? else {
            return Ok("An idle session is never put to rest.".to_owned());
        };
        let time = match limit.as_secs() {
            seconds if seconds % 3600 == 0 => format!("{} h", seconds / 3600),
            _ => zapbox_base::time::spoken(limit),
        };
        Ok(format!(
            "A session rests once it has been idle for {time}. Its next message resumes it."
        ))
    })
}

/// Makes the change and says what then holds. A change that leaves nothing usable is taken back.
fn set(
    invocation: &Invocation,
    setting: ChatSetting,
    change: Change<String>,
    describe: impl FnOnce() -> CommandResult<String>,
) -> CommandResult {
    invocation.commit(|| {
        match &change {
            Change::Show => {}
            Change::Reset => settings::set(invocation.store, setting, None)?,
            Change::Set(value) => settings::set(invocation.store, setting, Some(value))?,
        }
        invocation.remark(&describe()?)?;
        Ok(())
    })
}
