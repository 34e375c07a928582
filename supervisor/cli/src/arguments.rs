//! The command line.

use std::{env, process};

use clap::{Parser, Subcommand};
use zapbox_base::time::parse_time;
use zapbox_store::Span;

use crate::run::{Run, YesNo};

/// Run a coding agent in a sandbox, so that you can leave it working
#[derive(Parser)]
#[command(name = "zapbox", version, long_about = None)]
#[command(
    after_help = "Ordinary work asks nothing. git push, git commit, rm -rf and a new host stop and ask you:
such a question is a probe, and silence is a no. Your secrets, and writes outside the
project, are refused whatever anyone answers. One run of an agent is a session.

Examples:
  zapbox doctor             # is this machine ready?
  zapbox run codex          # or claude, gemini, opencode; bash to try it
  zapbox log                # what did it do, and what was refused?
  zapbox diff               # what did it change?
  zapbox undo               # take that back
  zapbox check 'git push'   # would this ask?"
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run an agent, or any command, in a session
    Run(Run),
    /// Check that this machine is ready, and say how to fix what is not
    Doctor(crate::doctor::Doctor),
    /// Try each of zapbox's promises for real, in a scratch folder
    Selftest(crate::selftest::Selftest),
    /// Choose a projects root, find your agents, connect Telegram and install the service
    Setup(crate::setup::Setup),
    /// List the probes (questions) that wait for an answer
    #[command(after_help = "Examples:
  zapbox probes
  zapbox probes --json")]
    Probes {
        #[arg(long, help = JSON)]
        json: bool,
    },
    /// Let a waiting action run
    #[command(after_help = "Examples:
  zapbox approve 3f9a
  zapbox approve 3f9a --for 30m")]
    Approve {
        /// The probe's id, or any unique prefix of it
        id: String,
        /// Also allow this rule in this repository or folder, for a time or for the session; a host, a socket, a place to read or rm -rf of the session's own files also always
        #[arg(long = "for", value_name = "TIME|session|always", value_parser = span)]
        span: Option<Span>,
    },
    /// Refuse a waiting action
    #[command(after_help = "Examples:
  zapbox deny 3f9a
  zapbox deny 3f9a --reason 'Run the tests first'
  zapbox deny 3f9a --for always")]
    Deny {
        /// The probe's id, or any unique prefix of it
        id: String,
        /// Tell the agent why
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        /// Also refuse its kind with no question, for a time or for the session; a host, a socket or a place to read also always
        #[arg(long = "for", value_name = "TIME|session|always", value_parser = span)]
        span: Option<Span>,
    },
    /// Open a path, a host, a socket or a variable to a session that is running
    Allow(crate::allow::Allow),
    /// List the sessions that are running
    #[command(after_help = "Examples:
  zapbox sessions
  zapbox sessions --all --json")]
    Sessions {
        #[arg(long, help = JSON)]
        json: bool,
        /// Include those that have ended
        #[arg(long)]
        all: bool,
    },
    /// End a session, with all that it started
    #[command(after_help = "Examples:
  zapbox stop
  zapbox stop 7c21")]
    Stop {
        /// The session's id, or any unique prefix of it [default: the latest in this project]
        session: Option<String>,
    },
    /// Have a running session ask about every command, or stop doing so
    #[command(after_help = "Examples:
  zapbox posture 7c21 yes")]
    Posture {
        /// The session's id, or any unique prefix of it
        session: String,
        /// Ask about every command (yes), or only about what the rules name (no)
        posture: YesNo,
    },
    /// Show what a session changed
    Diff(crate::undo::Diff),
    /// Put back what a session changed
    Undo(crate::undo::Undo),
    /// Show the ledger: what sessions did, what was asked and what was refused
    Log(crate::log::Log),
    /// Show the tokens that each session has used, and their cost where it is known
    Usage(crate::usage::Usage),
    /// Say what the rules make of a command line, without running it
    Check(crate::check::Check),
    /// List the rules that deny or always ask
    #[command(after_help = "Examples:
  zapbox floor")]
    Floor,
    /// Add, remove, list or import your own rules
    #[command(subcommand)]
    Rule(crate::rule::RuleCommand),
    /// Add, update or check signed bundles of shared rules
    #[command(subcommand)]
    Bundle(crate::bundle::BundleCommand),
    /// Let this project's .zapbox.toml loosen sessions, until the file changes
    Trust(crate::trust::TrustCommand),
    /// Show or change the configuration
    #[command(subcommand)]
    Config(crate::config::ConfigCommand),
    /// Apply zapbox's rules to an agent that runs without zapbox's sandbox
    #[command(subcommand)]
    Hook(crate::hook::Command),
    /// List the agents, or give one another folder
    #[command(subcommand)]
    Agent(crate::agent::AgentCommand),
    /// Show what a session would be allowed, on Linux or macOS
    #[command(subcommand)]
    Profile(crate::profile::ProfileCommand),
    /// Show or free the space that the projects' private homes take
    #[command(subcommand)]
    Cache(crate::cache::CacheCommand),
    /// Log an agent in, or store a token for it
    #[command(subcommand)]
    Auth(crate::auth::AuthCommand),
    /// Connect Telegram, to answer probes from your phone
    #[command(subcommand)]
    Medium(crate::medium::MediumCommand),
    /// Talk to the linked chat; `zapbox run` starts this when it is needed
    Serve(crate::serve::Serve),
    /// Exit 0 if a session runs or `zapbox serve` has a linked chat; a container's health check
    #[command(after_help = "Examples:
  zapbox health")]
    Health,
    /// Keep `zapbox serve` running, as a systemd user unit or a launchd agent
    #[command(
        subcommand,
        after_help = "Examples:\n  zapbox service install\n  zapbox service uninstall"
    )]
    Service(crate::service::ServiceCommand),
    /// Print a script that completes zapbox's commands in your shell
    #[command(after_help = "Examples:
  zapbox completions bash > ~/.local/share/bash-completion/completions/zapbox
  zapbox completions zsh > ~/.zfunc/_zapbox   # a folder in your $fpath
  zapbox completions fish > ~/.config/fish/completions/zapbox.fish")]
    Completions {
        /// The shell that will read the script
        shell: clap_complete::Shell,
    },
    /// Print the manual, as a man page
    #[command(after_help = "Examples:
  zapbox man | man -l -
  zapbox man > ~/.local/share/man/man1/zapbox.1")]
    Man,
    /// Host a chat's session; `zapbox serve` starts this
    #[command(hide = true)]
    Converse { id: String },
    /// Connect to a loopback port; `zapbox selftest` runs this in a session
    #[command(hide = true, name = crate::selftest::DIAL)]
    SelftestDial { port: u16 },
}

const JSON: &str = "Print JSON";

fn span(text: &str) -> Result<Span, String> {
    if text.eq_ignore_ascii_case("session") {
        Ok(Span::Session)
    } else if text.eq_ignore_ascii_case("always") {
        Ok(Span::Always)
    } else {
        parse_time(text).map(Span::For)
    }
}

/// Exits if the arguments are wrong, or ask for help.
pub fn parse() -> Command {
    // A session does not wait for the other commands to be defined. The whole parser words any error.
    if env::args_os().nth(1).is_some_and(|word| word == "run")
        && let Ok(run) = Run::try_parse_from(env::args_os().skip(1))
    {
        return Command::Run(run);
    }
    Arguments::try_parse().map_or_else(|error| exit_with(&error), |parsed| parsed.command)
}

/// A mistake in the flags of `run` or `check` exits 125, so that a script cannot take it for the
/// agent's status or for a verdict.
fn exit_with(error: &clap::Error) -> ! {
    let printed = error.print();
    if !error.use_stderr() {
        crate::out::settle(printed);
    }
    let has_own_statuses = env::args_os()
        .nth(1)
        .is_some_and(|command| command == "run" || command == "check");
    process::exit(if error.use_stderr() && has_own_statuses {
        125
    } else {
        error.exit_code()
    })
}
