//! `zapbox auth`.

mod login;

use std::ffi::OsString;
use std::io::{self, IsTerminal};

use clap::Subcommand;
use serde_json::{Value, json};
use zapbox_base::Context;
use zapbox_config::Config;
use zapbox_config::agents::AgentProfiles;
use zapbox_config::login::Login;
use zapbox_config::token::Token;

use crate::out::{say, shown};
use crate::{Error, out};

pub use login::{mask, masked_tokens};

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
    let config = Config::load(context)?;
    let profiles = AgentProfiles::load(context, &config.agent_dirs)?;
    match command {
        AuthCommand::Login { stray, .. } if !stray.is_empty() => {
            let advice = "a token is never taken as an argument, where other programs can read it; \
                pipe it in, or give --token alone and paste it at the prompt";
            return Err(advice.into());
        }
        AuthCommand::Login { agent, token, .. } if token || !io::stdin().is_terminal() => {
            let variable = login::store(&profiles, &agent, read_token)?;
            say(format!(
                "stored; {agent}'s next sessions get it in {variable}"
            ));
        }
        AuthCommand::Login { agent, .. } => login::run_own_login(&profiles, &agent)?,
        AuthCommand::Logout { agent } => say(match login::forget(&profiles, &agent)? {
            true => format!("removed {agent}'s token; only its provider can revoke it"),
            false => format!("{agent} has no stored token"),
        }),
        AuthCommand::Status { json } => status(&profiles, json)?,
    }
    Ok(())
}

fn read_token() -> Result<Token, Error> {
    if !io::stdin().is_terminal() {
        return Ok(Token::read(io::stdin())?);
    }
    let typed = rpassword::prompt_password("The token (hidden): ")
        .map_err(crate::step("read the token"))?;
    Ok(Token::read(typed.as_bytes())?)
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
