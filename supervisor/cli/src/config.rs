//! `zapbox config`, and what `zapbox rule` and `zapbox trust` share with it.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::Command;

use clap::{Args, Subcommand};
use zapbox_base::{Context, Environment};
use zapbox_config::{Config, File, current_project};
use zapbox_store::Running;

use crate::out::{say, shown};
use crate::{Error, auth, out};

#[derive(Subcommand)]
#[command(after_help = "Examples:
  zapbox config show
  zapbox config set projects_root ~/projects")]
pub enum ConfigCommand {
    /// Print all that is in force here, as TOML
    #[command(after_help = "Examples:
  zapbox config show")]
    Show,
    /// Print the value in force here, or a line for each item of a list
    #[command(after_help = "Examples:
  zapbox config get probe_timeout")]
    Get {
        /// Such as probe_timeout or sandbox.write
        key: String,
    },
    /// Replace a value, or a whole list
    #[command(
        after_help = "Examples:\n  zapbox config set probe_timeout 5m\n  zapbox config set sandbox.write ~/notes ~/data\n  zapbox config set sandbox.write '[]'"
    )]
    Set {
        #[command(flatten)]
        target: Target,
        /// Add to the list instead
        #[arg(long)]
        add: bool,
        /// Such as probe_timeout or sandbox.write
        key: String,
        /// The value, or each item of a list
        #[arg(value_name = "VALUE", required = true)]
        values: Vec<String>,
    },
    /// Open the file in $VISUAL or $EDITOR, and save it only if it is valid
    #[command(after_help = "Examples:
  zapbox config edit
  zapbox config edit --project")]
    Edit {
        #[command(flatten)]
        target: Target,
    },
}

/// The file that a command changes.
#[derive(Args)]
pub struct Target {
    /// Change the project's .zapbox.toml instead of your config.toml
    #[arg(long)]
    project: bool,
}

impl Target {
    pub fn change(
        &self,
        context: &Context,
        change: impl FnOnce(&File) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if !self.project {
            return change(&File::user(context)).map(|()| mention_running(context, None));
        }
        let project = current_project(context)?;
        change(&File::project(context, &project))?;
        mention_running(context, Some(&project));
        // Any change ends the trust in the file, which the user should hear now.
        in_force(context).map(drop)
    }
}

/// A session reads the configuration only when it starts.
pub fn mention_running(context: &Context, project: Option<&Path>) {
    let mut running = Running::all(&context.folders.state);
    running.retain(|session| project.is_none_or(|it| session.project == it));
    if !running.is_empty() {
        say(format!(
            "running sessions do not see this ({}); it holds from their next start. `zapbox allow` opens something to them now",
            Vec::from_iter(running.into_iter().map(|it| it.id)).join(", ")
        ));
    }
}

pub fn execute(context: &Context, command: ConfigCommand) -> Result<(), Error> {
    match command {
        ConfigCommand::Show => {
            let config = in_force(context)?;
            out::line(format_args!("# {}", File::user(context)));
            let lines = [config.show(), auth::masked_tokens(context)].concat();
            auth::mask(lines, context).iter().for_each(out::line);
        }
        ConfigCommand::Get { key } => auth::mask(in_force(context)?.get(&key, context)?, context)
            .iter()
            .for_each(out::line),
        ConfigCommand::Set {
            target,
            add,
            key,
            values,
        } => target.change(context, |file| {
            if add {
                file.append(&key, &values)?;
            } else {
                file.set(&key, &values)?;
            }
            say(format!("set {key} in {file}"));
            Ok(())
        })?,
        ConfigCommand::Edit { target } => target.change(context, |file| {
            let again = |error: &zapbox_config::Error| {
                confirm(format!("{error}\nEdit it again?")) == Some(true)
            };
            let editor = |draft: &Path| run_editor(draft, &context.env);
            say(match file.edit(editor, again)? {
                true => format!("saved {file}"),
                false => format!("{file} is unchanged"),
            });
            Ok(())
        })?,
    }
    Ok(())
}

/// The user's configuration, with the project's if this folder is in one. Says what waits for trust.
pub fn in_force(context: &Context) -> Result<Config, Error> {
    let mut config = Config::load(context)?;
    if let Ok(project) = current_project(context) {
        config = config.with_project(context, &project)?;
    }
    config.notices.iter().for_each(say);
    Ok(config)
}

/// Asks for a yes on the terminal. `None` if there is no terminal.
pub fn confirm(question: impl std::fmt::Display) -> Option<bool> {
    if !io::stdin().is_terminal() {
        return None;
    }
    let _ = write!(io::stderr(), "zapbox: {question} [y/N] ");
    let mut answer = String::new();
    let read = io::stdin().read_line(&mut answer);
    Some(read.is_ok() && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// As git does it: the variable is a shell command, and the file's name is its last argument.
fn run_editor(draft: &Path, env: &Environment) -> Result<(), String> {
    let named = env.non_empty("VISUAL").or(env.non_empty("EDITOR"));
    let mut script = named.map_or("vi".into(), OsString::from);
    let editor = shown(&script);
    script.push(" \"$1\"");
    let mut shell = Command::new("/bin/sh");
    match shell.arg("-c").arg(script).arg("sh").arg(draft).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!(
            "`{editor}` failed ({status}); EDITOR names the editor"
        )),
        Err(cause) => Err(format!("cannot start `{editor}`: {cause}")),
    }
}
