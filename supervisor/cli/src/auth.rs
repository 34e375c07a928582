//! `zapbox auth`: logs agents in, by their own command or with a token that zapbox keeps.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::Command;

use clap::Subcommand;
use serde_json::{Value, json};
use zapbox_base::Context;
use zapbox_config::agents::AgentProfiles;
use zapbox_config::login::Login;
use zapbox_config::make_private_folder;
use zapbox_config::token::{self, Token};

use crate::out::{say, shown};
use crate::writable_places::WritablePlaces;
use crate::{Error, out, step};

const MASK: &str = "********";

#[derive(Subcommand)]
#[command(after_help = "Examples:\n  zapbox auth login codex\n  zapbox auth status")]
pub enum AuthCommand {
    /// Run the agent's own login, or store the long-lived token on standard input
    #[command(
        after_help = "Examples:\n  zapbox auth login codex\n  zapbox auth login claude --token\n  zapbox auth login gemini < key.txt"
    )]
    Login {
        /// Such as claude or codex
        agent: String,
        /// Ask for a token at a hidden prompt
        #[arg(long)]
        token: bool,
        /// Catches a token, which clap's own refusal would repeat.
        #[arg(hide = true)]
        stray: Vec<OsString>,
    },
    /// Remove the stored token. The agent's own login stays
    #[command(after_help = "Examples:\n  zapbox auth logout claude")]
    Logout {
        /// Such as claude or codex
        agent: String,
    },
    /// Show how each agent is logged in, without calling its provider
    #[command(after_help = "Examples:\n  zapbox auth status\n  zapbox auth status --json")]
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

pub fn execute(context: &Context, command: AuthCommand) -> Result<(), Error> {
    if context.is_in_session() {
        return Err(zapbox_session::Error::InsideSession.into());
    }
    let profiles = AgentProfiles::configured(context)?;
    match command {
        AuthCommand::Login { stray, .. } if !stray.is_empty() => {
            let advice = "a token is never taken as an argument, where other programs can read it; \
                pipe it in, or give --token alone and paste it at the prompt";
            return Err(advice.into());
        }
        AuthCommand::Login { agent, token, .. } if token || !io::stdin().is_terminal() => {
            store_token(&profiles, &agent)?
        }
        AuthCommand::Login { agent, .. } => run_own_login(&profiles, &agent)?,
        AuthCommand::Logout { agent } => {
            let removed = token::remove(&context.folders, &profiles.find(&agent)?.agent.name);
            say(match removed.map_err(step("remove the token"))? {
                true => format!("removed {agent}'s token; only its provider can revoke it"),
                false => format!("{agent} has no stored token"),
            })
        }
        AuthCommand::Status { json } => status(&profiles, json)?,
    }
    Ok(())
}

fn store_token(profiles: &AgentProfiles, name: &str) -> Result<(), Error> {
    let agent = &profiles.find(name)?.agent;
    let takes_none = format!(
        "{name}'s profile has no `token` key to name a variable; \
             run `zapbox auth login {name}` in a terminal for its own login"
    );
    agent.token.as_ref().ok_or(&*takes_none)?;
    let token = if io::stdin().is_terminal() {
        let typed = rpassword::prompt_password("The token (hidden): ");
        Token::read(typed.map_err(step("read the token"))?.as_bytes())?
    } else {
        Token::read(io::stdin())?
    };
    let variable = agent.token_variable(token.expose()).ok_or(takes_none)?;
    (token.save(&profiles.context.folders, name)).map_err(step("store the token"))?;
    say(format!(
        "stored; {name}'s next sessions get it in {variable}"
    ));
    Ok(())
}

fn status(profiles: &AgentProfiles, as_json: bool) -> Result<(), Error> {
    let mut rows = Vec::new();
    for entry in &profiles.entries {
        let (agent, login) = (&entry.agent.name, Login::of(entry, profiles.context)?);
        let variable = match &login {
            Login::Token(variable) => Some(variable),
            _ => None,
        };
        rows.push(json!({"agent": agent, "login": login.name(), "variable": variable}));
        if !as_json {
            let agent = shown(agent);
            out::line(format_args!("{agent:10}  {}", login.describe()));
        }
    }
    if as_json {
        out::json(Value::from(rows));
    }
    Ok(())
}

/// Becomes the agent's own login command. That opens a browser, so it has no sandbox.
fn run_own_login(profiles: &AgentProfiles, name: &str) -> Result<(), Error> {
    let entry = profiles.find(name)?;
    let login = entry.agent.login.as_deref().unwrap_or_default();
    let mut words = login.split_whitespace();
    let no_command = format!("{name}'s profile has no `login` command; add one");
    let program = words.next().ok_or(no_command)?;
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
    for token in token::all(&context.folders).into_values() {
        for line in &mut lines {
            *line = line.replace(token.expose(), MASK);
        }
    }
    lines
}
