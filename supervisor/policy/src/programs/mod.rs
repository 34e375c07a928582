//! Reads an argument list into what the program will do with it.

mod everyday;
mod files;
pub(crate) mod git;

pub(crate) mod git_effects;

pub(crate) mod read_only;
pub(crate) mod registry;
mod remote;
mod web;

use std::ffi::{OsStr, OsString};

use zapbox_base::{Shown, Url};

use crate::arguments::{Arguments, is_among};
use crate::part::Sign;
use crate::tools::Tool;
use crate::touch::{Access, Touch};
use crate::{Command, Machine, launcher};
use git_effects::GitEffects;

/// The programs that always have a shim, and whose effects the exec gate judges.
pub(crate) const SHIMMED: [&str; 9] = [
    "git", "rm", "mv", "dd", "curl", "wget", "ssh", "scp", "rsync",
];

/// What a command does, with the differences of spelling gone.
#[derive(Debug, Default)]
pub(crate) struct Reading {
    pub program: OsString,
    /// For git, the subcommand is the first operand.
    pub arguments: Arguments,
    pub touches: Vec<Touch>,
    pub signs: Vec<(Sign, String)>,
    pub git: Option<GitEffects>,
    /// The program, and those that it only starts.
    pub tools: Vec<Tool>,
    /// It does nothing of its own, like `git push --help`.
    pub is_idle: bool,
    /// Its words do not tell what it will run, like `git $X`.
    pub is_opaque: bool,
}

/// A program's arguments, and the paths among them.
type Effects = (Arguments, Vec<Touch>);

fn touching(access: Access, paths: impl IntoIterator<Item: AsRef<OsStr>>) -> Vec<Touch> {
    let paths = paths.into_iter();
    paths.map(|it| Touch::new(access, it.as_ref())).collect()
}

impl Reading {
    /// `names` are separated by spaces.
    pub fn is_one_of(&self, names: &str) -> bool {
        is_among(&self.program, names)
    }
}

pub(crate) fn is_known(name: &OsStr) -> bool {
    SHIMMED.iter().any(|known| name == *known)
        || zapbox_git::command_line::dashed(name).is_some()
        || launcher::is_launcher(name)
}

/// Whether the command works only on the files that it is told to, as `sed` does and `make` does not.
pub fn is_file_tool(argv: &[OsString]) -> bool {
    let (program, words) = launcher::unwrap(argv);
    (program != "git" && SHIMMED.iter().any(|it| program == *it))
        || everyday::is_file_tool(program, words)
}

/// Reads a command as the exec gate does, which knows the effects of [`SHIMMED`] programs only.
pub(crate) fn read(command: &Command, machine: &dyn Machine) -> Reading {
    if let Some(git) = git::Git::read(command) {
        return git_effects::read(git, machine);
    }
    let (program, words) = launcher::unwrap(&command.argv);
    let (arguments, touches) = match program.to_str() {
        Some("rm") => files::rm(words),
        Some("mv") => files::mv(words),
        Some("dd") => files::dd(words),
        Some("curl") => web::curl(words),
        Some("wget") => web::wget(words),
        Some("ssh") => remote::ssh(words),
        Some("scp") => remote::scp(words),
        Some("rsync") => remote::rsync(words),
        _ => (everyday::arguments(program, words), Vec::new()),
    };
    let mut reading = Reading {
        program: program.to_owned(),
        // As when `xargs rm -rf` gets no input.
        is_idle: program == "rm" && arguments.operands.iter().all(|word| word.is_empty()),
        arguments,
        touches,
        ..Reading::default()
    };
    if reading.is_one_of("curl wget") {
        reading
            .signs
            .extend(hidden_host(web::urls(&reading.arguments)));
    }
    reading
}

/// Reads a step of a script, with the effects of everyday programs too.
pub(crate) fn read_step(command: &Command, machine: &dyn Machine) -> Reading {
    let mut reading = read(command, machine);
    let touches = everyday::touches(&reading, &command.cwd, machine);
    reading.touches.extend(touches);
    if registry::installs(command) {
        reading.signs.extend(hidden_host(&command.argv));
    }
    reading
}

/// The sign for the first web address that shows one host and leads to another.
pub(crate) fn hidden_host(words: impl IntoIterator<Item: AsRef<OsStr>>) -> Option<(Sign, String)> {
    words.into_iter().find_map(|word| {
        let word = word.as_ref().to_string_lossy();
        let url = Url::split(&word);
        let host = || Shown::text(url.host().as_ref()).to_string();
        (url.is_web() && url.hides_host()).then(|| (Sign::HiddenHost, host()))
    })
}
