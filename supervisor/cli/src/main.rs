//! The `zapbox` command: argument parsing and wiring.

#![forbid(unsafe_code)]

mod agent;
mod arguments;
mod auth;
mod check;
mod config;
mod doctor;
mod exposure;
mod health;
mod hook;
#[cfg(target_os = "linux")]
mod init;
mod listing;
mod log;
mod manual;
mod medium;
mod out;
mod profile;
mod rule;
mod run;
mod secret_file;
mod selftest;
mod serve;
mod service;
mod setup;
mod trust;
mod undo;

use std::process::ExitCode;

use zapbox_session::{Error, open_store, say, step};
use zapbox_store::{Answer, Medium};

use arguments::{Command, YesNo};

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
    let command = arguments::parse();
    let is_run = matches!(command, Command::Run(_));
    let is_check = matches!(command, Command::Check(_));
    ExitCode::from(execute(command).unwrap_or_else(|error| {
        say(&error);
        if is_run {
            error.exit_status()
        } else if is_check {
            check::FAILED
        } else {
            1
        }
    }))
}

fn execute(command: Command) -> Result<u8, Error> {
    match command {
        Command::Run(run) => return zapbox_session::run(&run.into()),
        Command::Check(check) => return check.execute(),
        Command::Diff(diff) => diff.execute()?,
        Command::Undo(undo) => return undo.execute(),
        Command::Completions(completions) => completions.execute(),
        Command::Man => manual::man(),
        Command::Log(log) => return log.execute(),
        Command::Doctor(doctor) => return doctor.execute(),
        Command::Health => return health::execute(),
        Command::Agent(command) => agent::execute(command)?,
        Command::Profile(command) => profile::execute(command)?,
        Command::Auth(command) => auth::execute(command)?,
        Command::Floor => check::floor()?,
        Command::Hook(command) => return hook::execute(command),
        Command::Selftest(selftest) => return selftest.execute(),
        Command::SelftestDial { port } => crate::selftest::dial(port)?,
        Command::Setup(setup) => return Ok(setup.execute()),
        Command::Service(command) => service::execute(command)?,
        Command::Serve(serve) => return serve.execute(),
        Command::Converse { id } => zapbox_chat::host_conversation(&id)?,
        Command::Medium(command) => return Ok(medium::execute(command)),
        Command::Probes { json } => listing::probes(&open_store()?.waiting_probes()?, json),
        Command::Approve { id, span } => say(format!(
            "approved {}",
            answer(&id, span.map_or(Answer::Approve, Answer::Allow))?
        )),
        Command::Deny { id, reason } => {
            let reason = reason.as_deref().map(zapbox_config::scrubbed);
            say(format!("denied {}", answer(&id, Answer::Deny { reason })?))
        }
        Command::Posture { session, posture } => {
            let store = open_store()?;
            store.set_posture(&store.find_session(&session)?, posture == YesNo::Yes)?;
        }
        Command::Rule(command) => rule::execute(command)?,
        Command::Trust(command) => trust::execute(&command)?,
        Command::Config(command) => config::execute(command)?,
        Command::Sessions { json, all } => listing::sessions(&open_store()?.sessions(all)?, json),
        Command::Stop { session } => say(format!(
            "stopped {}",
            zapbox_session::stop(session.as_deref())?
        )),
    }
    Ok(0)
}

fn answer(prefix: &str, answer: Answer) -> Result<String, Error> {
    let store = open_store()?;
    let id = store.find_probe(prefix)?;
    store.answer(&id, answer, Medium::Command)?;
    Ok(id)
}
