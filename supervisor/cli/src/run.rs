//! The arguments of `zapbox run`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, ValueEnum};
use zapbox_base::time::parse_time;
use zapbox_base::{Context, HostRule, NetworkMode};
use zapbox_session::Options;

use crate::out::say;

#[derive(Parser)]
#[command(
    after_help = "Exit status: the agent's own; 124 if --max-time or --max-tokens ends it,
125 if zapbox fails, 126 if the command is refused, 127 if it is not found.

Examples:
  zapbox run codex
  zapbox run bash   # to try it with no agent
  zapbox run --allow-write ~/notes claude --resume
  zapbox run --worktree=login codex
  zapbox run --net off --fail-on-deny make test"
)]
pub struct Run {
    /// The folder to work in [default: the git top level, else the current folder]
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Work in a git worktree beside the project, on the branch zapbox/NAME
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    worktree: Option<String>,
    /// Ask about every command and tool call that the agent issues, except those that only read
    #[arg(
        long,
        value_name = "yes|no",
        default_value = "no",
        hide_possible_values = true
    )]
    probe: YesNo,
    /// Allow one rule that would ask, such as floor:git-commit or floor:rm-rf:own, for this session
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
    /// End the session after this long, by the wall clock, and exit 124
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    max_time: Option<Duration>,
    /// End the session once it has used more tokens than this, such as 500k or 2M, and exit 124. Cached input counts
    #[arg(long, value_name = "N", value_parser = token_count)]
    max_tokens: Option<u64>,
    /// Use this agent's profile, whatever the command is called
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Let the session write here too. It need not exist yet
    #[arg(long, value_name = "PATH")]
    allow_write: Vec<PathBuf>,
    /// Let the session read this too, unless it is a secret. A registry's credential file may be named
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
    /// Let other machines reach the session's servers
    #[arg(long)]
    allow_listen: bool,
    /// Pass on a variable that would be withheld as a secret
    #[arg(long, value_name = "NAME", value_parser = variable_name)]
    env: Vec<String>,
    /// Keep the agent's login outside and lend it to its model's host, or leave it in the session [default: lent]
    #[arg(long, value_name = "lent|inside", hide_possible_values = true)]
    login: Option<Login>,
    /// Lend the key in this variable or .env value to one host, on port 443 unless it has :PORT
    #[arg(long, value_name = "NAME=HOST", value_parser = zapbox_config::lend::parse)]
    lend: Vec<(String, HostRule)>,
    /// Review and journal each change to a file, or leave the project directly writable
    #[arg(
        long,
        value_name = "broker|direct",
        default_value = "broker",
        hide_possible_values = true
    )]
    files: Files,
    /// Judge each file that is read, or leave reading to the kernel: faster, but it neither masks nor asks
    #[arg(
        long,
        value_name = "broker|direct",
        default_value = "broker",
        hide_possible_values = true
    )]
    reads: Files,
    /// Refuse to start unless this machine gives every protection
    #[arg(long)]
    require_full: bool,
    /// Only ask about commands; leave confinement to the agent's own sandbox
    #[arg(long)]
    no_sandbox: bool,
    /// Print only warnings and errors
    #[arg(long)]
    quiet: bool,
    /// The id for the session of an agent that another session calls
    #[arg(long, hide = true, value_parser = session_id)]
    called_as: Option<String>,
    /// codex, claude, gemini, opencode or any command. All that follows is its own
    #[arg(value_name = "AGENT|COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Run {
    /// Returns the exit status.
    pub fn execute(self, context: &Context) -> u8 {
        let result = zapbox_session::run(context, &self.into(), &|line| say(line));
        result
            .inspect_err(|error| say(error))
            .unwrap_or_else(|error| error.exit_status())
    }
}

impl From<Run> for Options {
    fn from(run: Run) -> Options {
        let mut command = run.command.into_iter();
        Options {
            program: command.next().unwrap_or_default(),
            args: command.collect(),
            project: run.project,
            worktree: run.worktree,
            profile: run.profile,
            direct_files: run.files == Files::Direct,
            direct_reads: run.reads == Files::Direct,
            grace: run.grace,
            max_time: run.max_time,
            max_tokens: run.max_tokens,
            login_inside: run.login == Some(Login::Inside),
            login_lent: run.login == Some(Login::Lent),
            lend: run.lend,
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
            allow_listen: run.allow_listen,
            require_full: run.require_full,
            no_sandbox: run.no_sandbox,
            quiet: run.quiet,
            awaits_prompt: false,
            called_as: run.called_as,
            confirm: Some(|question| crate::config::confirm(question)),
            chat: zapbox_chat::tables::FOR_SESSIONS,
        }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Files {
    Broker,
    Direct,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Login {
    Lent,
    Inside,
}

/// `80000`, `500k` or `1.5M`.
fn token_count(text: &str) -> Result<u64, &'static str> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = match &text[number.len()..] {
        "" => Some(1.0),
        "k" | "K" => Some(1e3),
        "m" | "M" => Some(1e6),
        _ => None,
    };
    let count = number.parse::<f64>().ok().zip(unit);
    let count = count.map(|(number, unit)| (number * unit).round());
    let count = count.filter(|count| (1.0..1e18).contains(count));
    Ok(count.ok_or("write a number of tokens above 0, such as 80000, 500k or 2M")? as u64)
}

/// It becomes the name of files.
fn session_id(text: &str) -> Result<String, &'static str> {
    let is_plain = !text.is_empty() && text.bytes().all(|it| it.is_ascii_alphanumeric());
    is_plain.then(|| text.to_owned()).ok_or("not an id")
}

pub fn variable_name(text: &str) -> Result<String, &'static str> {
    if text.contains('=') {
        Err("give only the name; set the value in your shell")
    } else {
        Ok(text.to_owned())
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum YesNo {
    Yes,
    No,
}
