//! Whether an agent is logged in, and how its stored token reaches its sessions.

use std::ffi::OsString;

use zapbox_agents::UserEnv;
use zapbox_base::{Context, Folders};
use zapbox_profiles::{Agent, Resolved};

use crate::agents::AgentProfile;
use crate::token::Token;
use crate::{Error, shown};

/// What can be told without starting the agent or calling its provider.
pub enum Login {
    /// A stored token, which its sessions get in this variable.
    Token(String),
    /// Some sign of a login of the agent's own, which may have expired.
    Own,
    None,
    /// zapbox does not know where this agent keeps one.
    Unknown,
}

impl Login {
    pub fn of(entry: &AgentProfile, context: &Context) -> Result<Login, Error> {
        if let Some((variable, _)) = assignment(&entry.agent, &context.folders)? {
            return Ok(Login::Token(variable));
        }
        let user = UserEnv::new(&context.folders.home, &context.env.0);
        let agent = zapbox_agents::find(&entry.agent.name);
        let has_login = agent.and_then(|agent| agent.has_login(&user, entry.moved_dir()));
        Ok(match has_login {
            Some(true) => Login::Own,
            Some(false) => Login::None,
            None => Login::Unknown,
        })
    }

    pub fn name(&self) -> &'static str {
        match self {
            Login::Token(_) => "token",
            Login::Own => "own",
            Login::None => "none",
            Login::Unknown => "unknown",
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Login::Token(variable) => format!("a stored token, in {}", shown(variable)),
            Login::Own => "a login or key of its own".into(),
            Login::None => "not logged in".into(),
            Login::Unknown => "cannot tell without starting it".into(),
        }
    }
}

/// Puts the stored token of the session's agent in its environment. Returns whether there is one.
pub fn hand_over(profile: &mut Resolved, folders: &Folders) -> Result<bool, Error> {
    let assigned = profile.agent.as_ref().map(|it| assignment(it, folders));
    let Some((variable, token)) = assigned.transpose()?.flatten() else {
        return Ok(false);
    };
    profile.env.retain(|(name, _)| *name != *variable);
    profile.env.push((variable.into(), token));
    Ok(true)
}

fn assignment(agent: &Agent, folders: &Folders) -> Result<Option<(String, OsString)>, Error> {
    Ok(Token::load(folders, &agent.name)?.and_then(|token| {
        let variable = agent.token_variable(token.expose())?;
        Some((variable.into(), token.expose().into()))
    }))
}
