//! Logging agents in: by their own command, or with a token that zapbox keeps.

use std::os::unix::process::CommandExt;
use std::process::Command;

use zapbox_base::Context;
use zapbox_config::agents::AgentProfiles;
use zapbox_config::login::Login;
use zapbox_config::make_private_folder;
use zapbox_config::token::{self, Token};

use crate::out::{say, shown};
use crate::writable_places::WritablePlaces;
use crate::{Error, step};

const MASK: &str = "********";

/// Returns the variable that the agent's sessions will get it in.
pub fn store(
    profiles: &AgentProfiles,
    name: &str,
    token: impl FnOnce() -> Result<Token, Error>,
) -> Result<String, Error> {
    let agent = &profiles.find(name)?.agent;
    let takes_none = || {
        format!(
            "{name}'s profile has no `token` key to name a variable; \
             run `zapbox auth login {name}` in a terminal for its own login"
        )
    };
    agent.token.as_ref().ok_or_else(takes_none)?;
    let token = token()?;
    let variable = agent
        .token_variable(token.expose())
        .ok_or_else(takes_none)?;
    (token.save(&profiles.context.folders, name)).map_err(step("store the token"))?;
    Ok(variable.to_owned())
}

/// Removes the stored token, and returns whether there was one.
pub fn forget(profiles: &AgentProfiles, name: &str) -> Result<bool, Error> {
    let agent = &profiles.find(name)?.agent;
    token::remove(&profiles.context.folders, &agent.name).map_err(step("remove the token"))
}

/// Becomes the agent's own login command. That opens a browser, so it has no sandbox.
pub fn run_own_login(profiles: &AgentProfiles, name: &str) -> Result<(), Error> {
    let entry = profiles.find(name)?;
    let login = entry.agent.login.as_deref().unwrap_or_default();
    let mut words = login.split_whitespace();
    let program = words
        .next()
        .ok_or_else(|| format!("{name}'s profile has no `login` command; add one"))?;
    let writable = WritablePlaces::load(profiles.context)?;
    let Some(found) = writable.safe_program(program) else {
        return Err(Error::from(match (entry.program(), &entry.agent.install) {
            (Some(found), _) => format!(
                "{found:?} lies where a session can write, so zapbox will not run it without a \
                 sandbox; if you trust it, run `{login}` yourself"
            ),
            (None, Some(install)) => format!("{program} is not installed; run `{install}`"),
            (None, None) => format!("{program} is not installed, or not on your PATH"),
        }));
    };
    if let Some(dir) = entry.moved_dir() {
        make_private_folder(dir).map_err(step("make the agent's folder"))?;
    }
    if matches!(Login::of(entry, profiles.context), Ok(Login::Token(_))) {
        say(format!(
            "sessions keep getting the stored token until `zapbox auth logout {name}`"
        ));
    }
    let cause = Command::new(found)
        .args(words)
        // Agents load the settings of the project that they start in.
        .current_dir("/")
        .env("PATH", writable.safe_path())
        .envs(entry.dir.iter().filter_map(|dir| dir.assignment.clone()))
        .exec();
    Err(step("start the agent's login")(cause))
}

/// A comment for each stored token, for `config show`.
pub fn masked_tokens(context: &Context) -> Vec<String> {
    let line = |(agent, _): (String, _)| format!("# {}'s stored token is {MASK}", shown(&agent));
    token::all(&context.folders).into_iter().map(line).collect()
}

/// `lines` without any stored token that was pasted into the configuration.
pub fn mask(mut lines: Vec<String>, context: &Context) -> Vec<String> {
    for (_, token) in token::all(&context.folders) {
        for line in &mut lines {
            *line = line.replace(token.expose(), MASK);
        }
    }
    lines
}
