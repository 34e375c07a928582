//! `zapbox hook`.

mod decide;

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use zapbox_agents::hook::{Call, Silence, read_prompt};
use zapbox_agents::install::Change;
use zapbox_agents::{Agent, UserEnv};
use zapbox_base::Context;
use zapbox_config::Config;
use zapbox_config::agents::AgentProfiles;

use crate::out::say;
use crate::{Error, out};

/// The one status that every agent takes for a refusal.
const REFUSED: u8 = 2;

#[derive(Subcommand)]
#[command(after_help = "Examples:
  zapbox hook install claude
  zapbox hook uninstall claude")]
pub enum Command {
    /// Add zapbox's hook to an agent's settings, after making a backup
    #[command(after_help = "Examples:
  zapbox hook install claude --dry-run
  zapbox hook install codex")]
    Install(Edit),
    /// Take the hook out again
    #[command(after_help = "Examples:
  zapbox hook uninstall codex")]
    Uninstall(Edit),
    /// Judge the tool call on standard input. Agents call this
    #[command(after_help = "Examples:
  zapbox hook run claude < tool-call.json")]
    Run {
        #[arg(help = zapbox_agents::names("or"), value_parser = zapbox_agents::parse)]
        agent: &'static dyn Agent,
        /// Which of the agent's permission requests need no probe; set by `zapbox run`
        #[arg(long, hide = true)]
        silence: Option<Silence>,
    },
    /// Make a checkpoint for the prompt on standard input. Agents call this
    #[command(hide = true)]
    Turn,
}

#[derive(Args)]
pub struct Edit {
    #[arg(help = zapbox_agents::names("or"), value_parser = zapbox_agents::parse)]
    agent: &'static dyn Agent,
    /// Print the lines that would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

/// Every tool call waits for `hook run AGENT`, so it skips the argument parser.
pub fn run_if_hook() -> Option<u8> {
    let args: Vec<_> = env::args_os().skip(1).collect();
    let [hook, verb, agent] = &args[..] else {
        return None;
    };
    let agent = zapbox_agents::parse(agent.to_str()?).ok()?;
    (hook == "hook" && verb == "run").then(|| run(agent, Silence::default()))
}

pub fn execute(command: Command) -> Result<u8, Error> {
    match command {
        Command::Run { agent, silence } => return Ok(run(agent, silence.unwrap_or_default())),
        // Any output would be added to the prompt, and a failure could block it.
        Command::Turn => drop(begin_turn()),
        Command::Install(edit) => edit.make(
            Change::install,
            "installed the hook in",
            "the hook is already in",
        )?,
        Command::Uninstall(edit) => edit.make(
            Change::uninstall,
            "removed the hook from",
            "there is no hook in",
        )?,
    }
    Ok(0)
}

fn run(agent: &'static dyn Agent, silence: Silence) -> u8 {
    let answer = || -> Result<(), Error> {
        decide::exec_sessions_binary()?;
        let home = env::home_dir().unwrap_or_default();
        let env = Vec::from_iter(env::vars_os());
        let call = Call::read(agent, io::stdin().lock(), &UserEnv::new(&home, &env))?;
        if let Some(reply) = call.reply(decide::decide(&call, silence)?) {
            // Not through `out`: a reply that is lost in any way must end as a refusal.
            writeln!(io::stdout(), "{reply}")?;
        }
        Ok(())
    };
    let answered = answer().inspect_err(|error| say(format!("refused: {error}")));
    answered.map_or(REFUSED, |()| 0)
}

fn begin_turn() -> Result<(), Error> {
    decide::exec_sessions_binary()?;
    // A turn whose prompt cannot be read still gets its checkpoint.
    let prompt = read_prompt(io::stdin().lock()).unwrap_or_default();
    Ok(decide::begin_turn(&prompt)?)
}

type Planner = fn(&dyn Agent, &Path, &Path) -> Result<Change, zapbox_agents::Error>;

impl Edit {
    fn folder(&self, context: &Context) -> PathBuf {
        // With a broken configuration the hook refuses every call, so it must still come out.
        let config = Config::load(context).inspect_err(|error| say(error));
        let profiles = AgentProfiles::load(context, &config.unwrap_or_default().agent_dirs);
        let entry = profiles
            .iter()
            .find_map(|it| it.find(self.agent.name()).ok());
        match entry.and_then(|entry| entry.moved_dir()) {
            Some(moved) => moved.to_owned(),
            None => (self.agent).folder(&UserEnv::new(&context.folders.home, &context.env.0)),
        }
    }

    fn make(&self, plan: Planner, done: &str, needless: &str) -> Result<(), Error> {
        let zapbox = env::current_exe().map_err(crate::step("find zapbox's own file"))?;
        let change = plan(self.agent, &self.folder(&crate::context()?), &zapbox)?;
        let file = &change.file;
        if change.before == change.after {
            say(format!("{needless} {file:?}"));
        } else if self.dry_run {
            say(format!("would change these lines of {file:?}"));
            out::text(differences(&change));
        } else {
            change.apply()?;
            say(format!("{done} {file:?}; restart {}", self.agent.name()));
            if let Some(backup) = change.new_backup() {
                say(format!("the file as it was is {backup:?}"));
            }
        }
        Ok(())
    }
}

/// Only what changes, since settings may hold keys.
fn differences(change: &Change) -> String {
    let [before, after] =
        [&change.before, &change.after].map(|text| text.as_deref().unwrap_or_default());
    let diff = similar::TextDiff::from_lines(before, after);
    diff.unified_diff().context_radius(0).to_string()
}
