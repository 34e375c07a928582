//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, process};

use clap::{Parser, Subcommand, ValueEnum};
use zapbox_policy::HostRule;
use zapbox_session::{NetworkMode, Options, parse_time};
use zapbox_store::Span;

/// Run a coding agent in a sandbox, so that you can leave it working
#[derive(Parser)]
#[command(name = "zapbox", version, long_about = None)]
#[command(
    after_help = "Ordinary work asks nothing. git push, git commit, rm -rf and a new host stop and ask you:
such a question is a probe, and silence is a no. Your secrets, and writes outside the
project, are refused whatever anyone answers. One run of an agent is a session.

Examples:
  zapbox run codex          # or claude, gemini, opencode; bash to try it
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
    #[command(
        after_help = "Exit status: the agent's own; 125 if zapbox fails, 126 if the command is refused,
127 if it is not found.

Examples:
  zapbox run codex
  zapbox run bash   # to try it with no agent
  zapbox run --allow-write ~/notes claude --resume
  zapbox run --net off --fail-on-deny make test"
    )]
    Run(Run),
    /// Show what a session changed
    Diff(crate::undo::Diff),
    /// Put back what a session changed
    Undo(crate::undo::Undo),
    /// Show the ledger: what sessions did, what was asked and what was refused
    Log(crate::log::Log),
    /// Say whether a command line would be allowed, asked about or denied, without running it
    Check(crate::check::Check),
    /// List the rules that deny or always ask
    #[command(after_help = "Examples:
  zapbox floor")]
    Floor,
    /// List the probes that wait for an answer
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
        /// Also allow this rule in this repository or folder, for a time or for the session; a host also always
        #[arg(long = "for", value_name = "TIME|session|always", value_parser = span)]
        span: Option<Span>,
    },
    /// Refuse a waiting action
    #[command(after_help = "Examples:
  zapbox deny 3f9a
  zapbox deny 3f9a --reason 'Run the tests first'")]
    Deny {
        /// The probe's id, or any unique prefix of it
        id: String,
        /// Tell the agent why
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Connect Telegram, to answer probes from your phone
    #[command(subcommand)]
    Medium(crate::medium::MediumCommand),
    /// Carry probes to the linked chat and answers back; `zapbox run` starts this when it is needed
    Serve(crate::serve::Serve),
    /// Keep `zapbox serve` running, as a systemd user unit or a launchd agent
    #[command(
        subcommand,
        after_help = "Examples:\n  zapbox service install\n  zapbox service uninstall"
    )]
    Service(crate::service::ServiceCommand),
    /// Choose a projects root, find your agents, connect Telegram and install the service
    Setup(crate::setup::Setup),
    /// Try each promise for real, in a scratch folder
    Selftest(crate::selftest::Selftest),
    /// Connect to a loopback port; `zapbox selftest` runs this in a session
    #[command(hide = true, name = zapbox_session::selftest::DIAL)]
    SelftestDial { port: u16 },
    /// Host a chat's session; `zapbox serve` starts this
    #[command(hide = true)]
    Converse { id: String },
    /// Add, remove, list or import your own rules
    #[command(subcommand)]
    Rule(crate::rule::RuleCommand),
    /// Let this project's .zapbox.toml loosen sessions, until the file changes
    Trust(crate::trust::TrustCommand),
    /// Show or change the configuration
    #[command(subcommand)]
    Config(crate::config::ConfigCommand),
    /// Check that this machine is ready, and say how to fix what is not
    Doctor(crate::doctor::Doctor),
    /// List the agents, or give one another folder
    #[command(subcommand)]
    Agent(crate::agent::AgentCommand),
    /// Log an agent in, or store a token for it
    #[command(subcommand)]
    Auth(crate::auth::AuthCommand),
    /// Apply zapbox's rules to an agent that runs without zapbox's sandbox
    #[command(subcommand)]
    Hook(crate::hook::Command),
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
    /// Have a running session ask about every command (yes), or only about what the rules name (no)
    #[command(after_help = "Examples:
  zapbox posture 7c21 yes")]
    Posture {
        /// The session's id, or any unique prefix of it
        session: String,
        /// Whether to ask about every command
        posture: YesNo,
    },
    /// Print a script that completes zapbox's commands in your shell
    Completions(crate::manual::Completions),
    /// Print the manual, as a man page
    #[command(after_help = "Examples:
  zapbox man | man -l -
  zapbox man > ~/.local/share/man/man1/zapbox.1")]
    Man,
}

const JSON: &str = "Print JSON";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum YesNo {
    Yes,
    No,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Files {
    Broker,
    Direct,
}

fn variable_name(text: &str) -> Result<String, &'static str> {
    if text.contains('=') {
        Err("give only the name; set the value in your shell")
    } else {
        Ok(text.to_owned())
    }
}

fn span(text: &str) -> Result<Span, String> {
    if text.eq_ignore_ascii_case("session") {
        Ok(Span::Session)
    } else if text.eq_ignore_ascii_case("always") {
        Ok(Span::Always)
    } else {
        parse_time(text).map(Span::For)
    }
}

#[derive(Parser)]
pub struct Run {
    /// The folder to work in [default: the git top level, else the current folder]
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Ask about every command and tool call that the agent issues, except those that only read
    #[arg(
        long,
        value_name = "yes|no",
        default_value = "no",
        hide_possible_values = true
    )]
    probe: YesNo,
    /// Allow one rule that would ask, such as floor:git-commit, for this session
    #[arg(long, value_name = "RULE")]
    approve: Vec<String>,
    /// Exit 126 if anything was denied
    #[arg(long)]
    fail_on_deny: bool,
    /// How long a probe waits before it is denied [default: 15m, or not at all without a terminal]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    probe_timeout: Option<Duration>,
    /// How long a probe stays with the terminal before it also goes to the phone [default: 90s]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    grace: Option<Duration>,
    /// Use this agent's profile, whatever the command is called
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Let the session write here too
    #[arg(long, value_name = "PATH")]
    allow_write: Vec<PathBuf>,
    /// Let the session read a registry's credential file
    #[arg(long, value_name = "PATH")]
    allow_read: Vec<PathBuf>,
    /// Ask about each new host, allow all of them, or refuse all of them [default: ask]
    #[arg(long, value_name = "ask|open|off")]
    net: Option<NetworkMode>,
    /// Allow a host: example.com, *.example.com, an address or localhost, each with or without :PORT
    #[arg(long, value_name = "HOST")]
    allow_host: Vec<HostRule>,
    /// Let the session connect to this unix socket outside it
    #[arg(long, value_name = "PATH")]
    allow_socket: Vec<PathBuf>,
    /// Pass on a variable that would be withheld as a secret
    #[arg(long, value_name = "NAME", value_parser = variable_name)]
    env: Vec<String>,
    /// Review and journal each change to a file, or leave the project directly writable
    #[arg(
        long,
        value_name = "broker|direct",
        default_value = "broker",
        hide_possible_values = true
    )]
    files: Files,
    /// Refuse to start unless this machine gives every protection
    #[arg(long)]
    require_full: bool,
    /// Only ask about commands; leave confinement to the agent's own sandbox
    #[arg(long)]
    no_sandbox: bool,
    /// Print only warnings and errors
    #[arg(long)]
    quiet: bool,
    /// codex, claude, gemini, opencode or any command. All that follows is its own
    #[arg(value_name = "AGENT|COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl From<Run> for Options {
    fn from(run: Run) -> Options {
        let mut command = run.command.into_iter();
        Options {
            program: command.next().unwrap_or_default(),
            args: command.collect(),
            project: run.project,
            profile: run.profile,
            direct_files: run.files == Files::Direct,
            grace: run.grace,
            asks_all: run.probe == YesNo::Yes,
            approve: run.approve,
            fail_on_deny: run.fail_on_deny,
            probe_timeout: run.probe_timeout,
            allow_write: run.allow_write,
            allow_read: run.allow_read,
            env: run.env,
            net: run.net,
            allow_host: run.allow_host,
            allow_socket: run.allow_socket,
            require_full: run.require_full,
            no_sandbox: run.no_sandbox,
            quiet: run.quiet,
            awaits_prompt: false,
        }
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
