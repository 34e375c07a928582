//! What a new session gets: the owner's choice in the chat, else the configuration's.

use std::time::Duration;

use zapbox_base::Context;
use zapbox_config::Config;
use zapbox_store::Store;

use super::invocation::{CommandResult, Invocation, refuse};
use super::parse::Change;
use crate::page::shown;
use crate::projects::{self, Root};
use crate::readiness::{self, Readiness};
use crate::tables::{ChatSetting, settings};

pub struct Defaults<'a> {
    context: &'a Context,
    store: &'a Store,
    pub config: Config,
}

impl<'a> Defaults<'a> {
    pub fn read(
        &Invocation { context, store, .. }: &Invocation<'a>,
    ) -> CommandResult<Defaults<'a>> {
        let config = Config::load(context).map_err(zapbox_session::Error::from)?;
        Ok(Defaults {
            context,
            store,
            config,
        })
    }

    /// The one named, else the default, else the first that is ready.
    pub fn ready_agent(&self, named: Option<&str>) -> CommandResult<Readiness> {
        let candidates = match named.or(self.default_agent()?.as_deref()) {
            Some(name) => vec![readiness::agent(self.context, name)?],
            None => readiness::agents(self.context)?,
        };
        let mut problems = Vec::new();
        for candidate in candidates {
            let Some(problem) = &candidate.problem else {
                return Ok(candidate);
            };
            problems.push(format!("{} is not ready: {problem}", candidate.agent));
        }
        refuse(problems.join("\n"))
    }

    /// A default model belongs to the agent that was the default beside it.
    pub fn model_for(&self, agent: &str) -> CommandResult<Option<String>> {
        let (chat, default_agent) = (&self.config.chat, self.default_agent()?);
        let is_for = |owner: &Option<String>| owner.as_ref().is_none_or(|owner| owner == agent);
        let chosen = settings::get(self.store, ChatSetting::Model)?;
        let configured = chat.model.clone().filter(|_| is_for(&chat.agent));
        Ok(chosen.filter(|_| is_for(&default_agent)).or(configured))
    }

    fn default_agent(&self) -> CommandResult<Option<String>> {
        let chosen = settings::get(self.store, ChatSetting::Agent)?;
        Ok(chosen.or(self.config.chat.agent.clone()))
    }
}

pub fn agent(invocation: &Invocation, change: Change<String>) -> CommandResult {
    let defaults = Defaults::read(invocation)?;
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
    let (config, folders) = (
        Defaults::read(invocation)?.config,
        &invocation.context.folders,
    );
    let root = Root::of(folders, &config)?;
    if let Change::Set(name) = &change {
        root.find(name)?;
    }
    set(invocation, ChatSetting::Project, change, || {
        let choice = projects::default_choice(folders, &config, Some(invocation.store))?;
        let (path, why, all) = (shown(choice.path), choice.why, root.names());
        Ok(format!(
            "The project for new sessions is {path} ({why}).\nProjects: {all}"
        ))
    })
}

pub fn model(invocation: &Invocation, change: Change<String>) -> CommandResult {
    let defaults = Defaults::read(invocation)?;
    set(invocation, ChatSetting::Model, change, || {
        let model = defaults.model_for(&defaults.ready_agent(None)?.agent)?;
        let model = model.as_deref().unwrap_or("the agent's default");
        Ok(format!("The model for new sessions is {}.", shown(model)))
    })
}

pub fn idle(invocation: &Invocation, change: Change<Duration>) -> CommandResult {
    let change = match change {
        Change::Show => Change::Show,
        Change::Reset => Change::Reset,
        Change::Set(time) => Change::Set(time.as_secs().to_string()),
    };
    set(invocation, ChatSetting::Idle, change, || {
        let Some(limit) = settings::idle_limit(invocation.context, invocation.store)? else {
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
        Ok(invocation.remark(&describe()?)?)
    })
}
