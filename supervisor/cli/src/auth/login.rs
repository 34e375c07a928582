//! Logging agents in: by their own command, or with a token that zapbox keeps.

pub(crate) mod token;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use zapbox_agents::acp::is_logged_out;
use zapbox_base::Folders;
use zapbox_base::Shown;
use zapbox_profiles::{Agent, Resolved};

pub use token::Token;

use crate::config::{Config, make_private_folder};
use crate::exposure::Exposure;
use crate::roster::{Entry, Roster};
use crate::{Error, say, step};

const MASK: &str = "********";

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
    pub fn of(entry: &Entry, folders: &Folders) -> Result<Login, Error> {
        let agent = &entry.agent;
        if let Some((variable, _)) = assignment(agent, folders)? {
            return Ok(Login::Token(variable.to_string_lossy().into_owned()));
        }
        let logged_out = is_logged_out(&agent.name, &folders.home, entry.moved_dir());
        Ok(match logged_out {
            Some(true) => Login::None,
            Some(false) => Login::Own,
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
            Login::Token(variable) => {
                format!("a stored token, in {}", Shown::text(variable.as_ref()))
            }
            Login::Own => "a login or key of its own".into(),
            Login::None => "not logged in".into(),
            Login::Unknown => "cannot tell without starting it".into(),
        }
    }
}

/// Returns the variable that the agent's sessions will get it in.
pub fn store(
    roster: &Roster,
    name: &str,
    token: impl FnOnce() -> Result<Token, Error>,
) -> Result<String, Error> {
    let agent = &roster.find(name)?.agent;
    let takes_none = || {
        Error::Setting(format!(
            "{name}'s profile has no `token` key to name a variable; \
             run `zapbox auth login {name}` in a terminal for its own login"
        ))
    };
    agent.token.as_ref().ok_or_else(takes_none)?;
    let token = token()?;
    let variable = agent
        .token_variable(token.expose())
        .ok_or_else(takes_none)?;
    (token.save(roster.folders, name)).map_err(step("store the token"))?;
    Ok(variable.to_owned())
}

/// Removes the stored token, and returns whether there was one.
pub fn forget(roster: &Roster, name: &str) -> Result<bool, Error> {
    let agent = &roster.find(name)?.agent;
    token::remove(roster.folders, &agent.name).map_err(step("remove the token"))
}

/// Becomes the agent's own login command. That opens a browser, so it has no sandbox.
pub fn run_own_login(roster: &Roster, config: &Config, name: &str) -> Result<(), Error> {
    let entry = roster.find(name)?;
    let login = entry.agent.login.as_deref().unwrap_or_default();
    let mut words = login.split_whitespace();
    let program = words.next().ok_or_else(|| {
        Error::Setting(format!("{name}'s profile has no `login` command; add one"))
    })?;
    let exposure = Exposure::glance(roster.folders, config)?;
    let Some(found) = exposure.safe_program(program) else {
        return Err(Error::Setting(
            match (entry.program(), &entry.agent.install) {
                (Some(found), _) => format!(
                    "{found:?} lies where a session can write, so zapbox will not run it without a \
                 sandbox; if you trust it, run `{login}` yourself"
                ),
                (None, Some(install)) => format!("{program} is not installed; run `{install}`"),
                (None, None) => format!("{program} is not installed, or not on your PATH"),
            },
        ));
    };
    if let Some(dir) = entry.moved_dir() {
        make_private_folder(dir).map_err(step("make the agent's folder"))?;
    }
    if matches!(Login::of(entry, roster.folders), Ok(Login::Token(_))) {
        say(format!(
            "sessions keep getting the stored token until `zapbox auth logout {name}`"
        ));
    }
    let cause = Command::new(found)
        .args(words)
        // Agents load the settings of the project that they start in.
        .current_dir("/")
        .env("PATH", exposure.safe_path())
        .envs(entry.dir.iter().filter_map(|dir| dir.assignment.clone()))
        .exec();
    Err(step("start the agent's login")(cause))
}

/// Puts the stored token of the session's agent in its environment. Returns whether there is one.
pub(crate) fn hand_over(profile: &mut Resolved, folders: &Folders) -> Result<bool, Error> {
    let assigned = profile.agent.as_ref().map(|it| assignment(it, folders));
    let Some((variable, token)) = assigned.transpose()?.flatten() else {
        return Ok(false);
    };
    profile.env.retain(|(name, _)| *name != variable);
    profile.env.push((variable, token));
    Ok(true)
}

fn assignment(agent: &Agent, folders: &Folders) -> Result<Option<(OsString, OsString)>, Error> {
    Ok(Token::load(folders, &agent.name)?.and_then(|token| {
        let variable = agent.token_variable(token.expose())?;
        Some((variable.into(), token.expose().into()))
    }))
}

/// A comment for each stored token, for `config show`.
pub fn masked_tokens(folders: &Folders) -> Vec<String> {
    let line = |(agent, _): (String, _)| {
        format!("# {}'s stored token is {MASK}", Shown::text(agent.as_ref()))
    };
    token::all(folders).into_iter().map(line).collect()
}

/// `lines` without any stored token that was pasted into the configuration.
pub fn mask(mut lines: Vec<String>, folders: &Folders) -> Vec<String> {
    for (_, token) in token::all(folders) {
        for line in &mut lines {
            *line = line.replace(token.expose(), MASK);
        }
    }
    lines
}
