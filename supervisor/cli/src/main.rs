//! The `zapbox` command: argument parsing and wiring.

#![forbid(unsafe_code)]

mod agent;
mod allow;
mod arguments;
mod auth;
mod bundle;
mod cache;
mod check;
mod config;
mod doctor;
mod error;
mod health;
mod hook;
mod idle_rules;
#[cfg(target_os = "linux")]
mod init;
mod listing;
mod log;
mod manual;
mod medium;
mod out;
mod platform;
mod profile;
mod projects_root;
mod rule;
mod run;
mod secret_file;
mod selftest;
mod serve;
mod service;
mod setup;
mod trust;
mod undo;
mod usage;
mod writable_places;

use std::env;
use std::process::ExitCode;

use zapbox_base::{Clock, Context, Environment, Folders};
use zapbox_session::open_store;
use zapbox_store::{Answer, Medium};

use crate::out::say;
use arguments::Command;
use error::{Error, step};
use run::YesNo;

fn main() -> ExitCode {
    // First, so that a shim pays for nothing below.
    if let Some(status) = zapbox_shim::run_if_shim() {
        return status;
    }
    #[cfg(target_os = "linux")]
    if let Some(status) = crate::init::run_if_init() {
        return status.into();
    }
    if let Some(status) = hook::run_if_hook() {
        return status.into();
    }
    match arguments::parse() {
        // These work without a home folder.
        Command::Man => manual::man(),
        Command::Completions { shell } => manual::completions(shell),
        Command::Hook(command) => return exit_code(hook::execute(command), 1),
        Command::SelftestDial { port } => return exit_code(selftest::dial(port).map(|()| 0), 1),
        command => {
            let failed = match command {
                Command::Run(_) => zapbox_sandbox::FAILED,
                Command::Check(_) => check::FAILED,
                _ => 1,
            };
            return exit_code(context().and_then(|it| execute(&it, command)), failed);
        }
    }
    ExitCode::SUCCESS
}

fn exit_code(result: Result<u8, Error>, failed: u8) -> ExitCode {
    ExitCode::from(result.inspect_err(|error| say(error)).unwrap_or(failed))
}

/// Gathers all that the libraries may know of this process's surroundings.
fn context() -> Result<Context, Error> {
    Ok(Context {
        folders: Folders::find()?,
        env: Environment(env::vars_os().collect()),
        cwd: env::current_dir().map_err(|cause| cause.raw_os_error().unwrap_or_default()),
        temp: env::temp_dir(),
        clock: Clock::system(),
    })
}

fn execute(context: &Context, command: Command) -> Result<u8, Error> {
    match command {
        Command::Run(run) => return Ok(run.execute(context)),
        Command::Man
        | Command::Completions { .. }
        | Command::Hook(_)
        | Command::SelftestDial { .. } => {}
        Command::Check(check) => return check.execute(context),
        Command::Allow(allow) => return allow.execute(context),
        Command::Diff(diff) => diff.execute(context)?,
        Command::Undo(undo) => return Ok(undo.execute(context)?),
        Command::Log(log) => return log.execute(context),
        Command::Usage(usage) => usage.execute(context)?,
        Command::Doctor(doctor) => return doctor.execute(context),
        Command::Health => return health::execute(context),
        Command::Agent(command) => agent::execute(context, command)?,
        Command::Profile(command) => profile::execute(context, command)?,
        Command::Auth(command) => auth::execute(context, command)?,
        Command::Cache(command) => cache::execute(context, command)?,
        Command::Floor => check::floor(context)?,
        Command::Selftest(selftest) => return selftest.execute(context),
        Command::Setup(setup) => setup.execute(context)?,
        Command::Service(command) => service::execute(context, command)?,
        Command::Serve(serve) => return serve.execute(context),
        Command::Converse { id } => zapbox_chat::host_conversation(context, &id)?,
        Command::Medium(command) => return Ok(medium::execute(context, command)),
        Command::Probes { json } => {
            let store = open_store(context)?;
            listing::probes(context, &store.waiting_probes()?, json);
            // On standard error, since a report is no probe and has no place in their list.
            store.reports()?.into_iter().for_each(say);
        }
        Command::Approve { id, span } => say(format!(
            "approved {}",
            answer(context, &id, span.map_or(Answer::Approve, Answer::Allow))?
        )),
        Command::Deny { id, reason, span } => {
            let reason = reason
                .as_deref()
                .map(|it| zapbox_config::scrubbed(context, it));
            say(format!(
                "denied {}",
                answer(context, &id, Answer::Deny { reason, span })?
            ))
        }
        Command::Posture { session, posture } => {
            let store = open_store(context)?;
            store.set_posture(&store.find_session(&session)?, posture == YesNo::Yes)?;
        }
        Command::Rule(command) => rule::execute(context, command)?,
        Command::Bundle(command) => return bundle::execute(context, command),
        Command::Trust(command) => trust::execute(context, &command)?,
        Command::Config(command) => config::execute(context, command)?,
        Command::Sessions { json, all } => {
            listing::sessions(&open_store(context)?.sessions(all)?, json)
        }
        Command::Stop { session } => say(format!(
            "stopped {}",
            zapbox_session::stop(context, session.as_deref())?
        )),
    }
    Ok(0)
}

fn answer(context: &Context, prefix: &str, answer: Answer) -> Result<String, Error> {
    let store = open_store(context)?;
    let id = store.find_probe(prefix)?;
    store.answer(&id, answer, Medium::Command)?;
    Ok(id)
}
