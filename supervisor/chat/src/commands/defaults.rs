//! What a new session gets: the owner's choice in the chat, else the configuration's.

use std::time::Duration;

use crate::projects;
use crate::readiness::{self, Readiness};
use zapbox_base::Context;
use zapbox_base::Shown;
use zapbox_config::{Chat, Config};
use zapbox_store::{ChatSetting, Store};

use super::parse::Change;
use super::request::{Done, Request, refuse};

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
    pub fn ready_agent(&self, named: Option<&str>) -> Done<Readiness> {
        let set = self.store.chat_setting(ChatSetting::Agent)?;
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
    pub fn model_for(&self, agent: &str) -> Done<Option<String>> {
        let (chat, set) = (
            &self.config.chat,
            self.store.chat_setting(ChatSetting::Agent)?,
        );
        let is_for = |owner: Option<&String>| owner.is_none_or(|owner| owner == agent);
        let chosen = self.store.chat_setting(ChatSetting::Model)?;
        Ok(chosen
            .filter(|_| is_for(set.as_ref().or(chat.agent.as_ref())))
            .or(chat.model.clone().filter(|_| is_for(chat.agent.as_ref()))))
    }
}

pub fn agent(request: &Request, change: Change<String>) -> Done {
    let defaults = Defaults::read(request.context, request.store)?;
    let before = defaults.ready_agent(None).ok().map(|ready| ready.agent);
    set(request, ChatSetting::Agent, change, || {
        let agent = defaults.ready_agent(None)?.agent;
        if before.is_some_and(|before| before != agent) {
            request.store.set_chat_setting(ChatSetting::Model, None)?;
        }
        Ok(format!(
            "The agent for new sessions is {agent}. /agents lists them all."
        ))
    })
}

pub fn project(request: &Request, change: Change<String>) -> Done {
    let Defaults { store, config, .. } = Defaults::read(request.context, request.store)?;
    if let Change::Set(name) = &change {
        projects::choose(&request.context.folders, &config, store, Some(name))?;
    }
    set(request, ChatSetting::Project, change, || {
        let choice = projects::choose(&request.context.folders, &config, store, None)?;
        Ok(format!(
            "The project for new sessions is {} ({}).\nProjects: {}",
            Shown::text(choice.path.as_os_str()),
            choice.why.unwrap_or_default(),
            projects::names(&request.context.folders, &config)?
        ))
    })
}

pub fn model(request: &Request, change: Change<String>) -> Done {
    let defaults = Defaults::read(request.context, request.store)?;
    set(request, ChatSetting::Model, change, || {
        let model = defaults.model_for(&defaults.ready_agent(None)?.agent)?;
        let model = model.as_deref().unwrap_or("the agent's default");
        Ok(format!(
            "The model for new sessions is {}.",
            Shown::text(model.as_ref())
        ))
    })
}

pub fn idle(request: &Request, change: Change<Duration>) -> Done {
    let change = match change {
        Change::Show => Change::Show,
        Change::Reset => Change::Reset,
        Change::Set(time) => Change::Set(time.as_secs().to_string()),
    };
    set(request, ChatSetting::Idle, change, || {
        let Some(limit) = idle_limit(request.context, request.store)? else {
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

/// How long a session may be idle before it rests. `None` for ever.
pub fn idle_limit(
    context: &Context,
    store: &Store,
) -> Result<Option<Duration>, zapbox_store::Error> {
    let set = store.chat_setting(ChatSetting::Idle)?;
    let limit = match set.and_then(|seconds| seconds.parse().ok()) {
        Some(seconds) => Duration::from_secs(seconds),
        // A broken file is reported by `/start`, and must not keep idle agents alive.
        None => {
            Defaults::read(context, store).map_or(Chat::default().idle, |it| it.config.chat.idle)
        }
    };
    Ok(Some(limit).filter(|limit| !limit.is_zero()))
}

/// Makes the change and says what then holds. A change that leaves nothing usable is taken back.
fn set(
    request: &Request,
    setting: ChatSetting,
    change: Change<String>,
    describe: impl FnOnce() -> Done<String>,
) -> Done {
    request.commit(|| {
        match &change {
            Change::Show => {}
            Change::Reset => request.store.set_chat_setting(setting, None)?,
            Change::Set(value) => request.store.set_chat_setting(setting, Some(value))?,
        }
        request.remark(&describe()?)?;
        Ok(())
    })
}
