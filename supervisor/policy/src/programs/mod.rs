//! Reads an argument list into what the program will do with it.

mod files;
pub(crate) mod git;
mod git_alias;
pub(crate) mod launcher;
mod remote;
mod web;

use std::ffi::{OsStr, OsString};

use crate::arguments::{Arguments, Syntax};
use crate::touch::Touch;
use crate::{Command, Subject, World};

/// The programs whose arguments we understand.
pub(crate) const KNOWN: [&str; 9] = [
    "git", "rm", "mv", "dd", "curl", "wget", "ssh", "scp", "rsync",
];

/// What a command does, with the differences of spelling gone.
#[derive(Debug)]
pub(crate) struct Reading {
    pub program: OsString,
    /// For git, the subcommand is the first operand.
    pub arguments: Arguments,
    pub touches: Vec<Touch>,
    /// The repositories that git would change, when the arguments leave no doubt about them.
    pub subject: Option<Subject>,
}

/// A program's arguments, and the paths among them.
type Effects = (Arguments, Vec<Touch>);

pub(crate) fn is_known(name: &OsStr) -> bool {
    KNOWN.iter().any(|known| name == *known)
        || git::dashed(name).is_some()
        || launcher::is_launcher(name)
}

/// `None` for a command that does nothing of its own, such as `git push --help`.
pub(crate) fn read(command: &Command, world: &dyn World) -> Option<Reading> {
    if let Some(git) = git::Git::read(command) {
        return git.into_reading(world);
    }
    let (program, words) = launcher::unwrap(&command.argv);
    let (arguments, touches) = match program.to_str() {
        Some("rm") => files::rm(words)?,
        Some("mv") => files::mv(words),
        Some("dd") => files::dd(words),
        Some("curl") => web::curl(words),
        Some("wget") => web::wget(words),
        Some("ssh") => remote::ssh(words),
        Some("scp") => remote::scp(words),
        Some("rsync") => remote::rsync(words),
        _ => (Syntax::UNKNOWN.parse(words), Vec::new()),
    };
    Some(Reading {
        program: program.to_owned(),
        arguments,
        touches,
        subject: None,
    })
}
