//! `zapbox agent`.

use std::path::PathBuf;

use clap::Subcommand;
use serde_json::{Value, json};
use zapbox_base::Context;

use zapbox_config::agents::{self, AgentProfile, AgentProfiles, Source};

use crate::out::{say, shown};
use crate::{Error, out};

#[derive(Subcommand)]
#[command(
    after_help = "Examples:\n  zapbox agent list\n  zapbox agent set-dir codex ~/.codex-work"
)]
pub enum AgentCommand {
    /// List the agents, with the folder of each and where that comes from
    #[command(after_help = "Examples:\n  zapbox agent list\n  zapbox agent list --json")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Give an agent another folder for its settings and login. Nothing is moved
    #[command(after_help = "Examples:\n  zapbox agent set-dir codex ~/.codex-work")]
    SetDir {
        /// Such as claude or codex
        agent: String,
        /// A folder for this agent alone; it is made when it is first needed
        dir: PathBuf,
    },
    /// Go back to the agent's own variable, or its default. The folder stays
    #[command(after_help = "Examples:\n  zapbox agent clear-dir codex")]
    ClearDir {
        /// Such as claude or codex
        agent: String,
    },
}

pub fn execute(context: &Context, command: AgentCommand) -> Result<(), Error> {
    match command {
        AgentCommand::List { json } => {
            let profiles = AgentProfiles::configured(context)?;
            if json {
                out::json(Value::from_iter(profiles.entries.iter().map(as_json)));
            } else {
                profiles.entries.iter().map(as_line).for_each(out::line);
            }
        }
        AgentCommand::SetDir { agent, dir } => {
            let dir = agents::set_dir(context, &agent, &dir)?.describe_dir();
            say(format!("{agent}'s folder is {}", dir.unwrap_or_default()));
        }
        AgentCommand::ClearDir { agent } => say(match agents::clear_dir(context, &agent)? {
            true => {
                format!("removed {agent}'s override; its folder stays, and is no longer hidden")
            }
            false => format!("{agent} has no override"),
        }),
    }
    Ok(())
}

fn as_line(entry: &AgentProfile) -> String {
    let name = shown(&entry.agent.name);
    let installed = entry.program().map_or("not installed", |_| "installed");
    let dir = entry.describe_dir().unwrap_or("no folder".to_owned());
    format!("{name:10}  {installed:13}  {dir}")
}

fn as_json(entry: &AgentProfile) -> Value {
    let dir = entry.dir.as_ref();
    json!({
        "agent": entry.agent.name,
        "program": entry.program().map(|program| program.display().to_string()),
        "dir": dir.map(|dir| dir.path.to_string_lossy()),
        "source": dir.map(|dir| match dir.source {
            Source::Override => "override",
            Source::Variable => "variable",
            Source::Default => "default",
        }),
        "variable": dir.map(|dir| &dir.variable),
    })
}
