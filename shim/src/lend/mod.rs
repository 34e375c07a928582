//! The shim as git's ssh, as its signing program and as another agent. The keys stay with the supervisor.

mod sign;

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, thread};

use crate::wire::{GateRequest, Loan, LoanOutput, Message, malformed};
pub(crate) use sign::sign;

/// The shim's name in `GIT_SSH_COMMAND`. Plain `ssh` is lent nothing.
pub const SSH: &str = "lent-ssh";
/// What git starts to push to a folder on this machine.
pub const RECEIVER: &str = "git-receive-pack";
/// Git's default signing programs.
pub const SIGNERS: [&str; 2] = ["gpg", "ssh-keygen"];
/// Holds the owner's gpg folder, so that a test suite's own is told apart.
pub const GPG_HOME_VARIABLE: &str = "ZAPBOX_GPG_HOME";
/// Holds the names of the agents that the session may call, with `/` between them.
pub const AGENTS_VARIABLE: &str = "ZAPBOX_AGENTS";

/// What ssh exits with when it cannot connect.
const NOT_LENT: u8 = 255;

/// Where gpg keeps its keys in an environment.
pub fn gpg_home(variable: impl Fn(&str) -> Option<OsString>) -> Option<OsString> {
    variable("GNUPGHOME").or_else(|| Some(Path::new(&variable("HOME")?).join(".gnupg").into()))
}

pub(crate) fn ssh(gate: &Path, args: Vec<OsString>) -> io::Result<u8> {
    // How git finds out that a program of another name takes OpenSSH's options.
    if args.first().is_some_and(|first| first == "-G") {
        return Ok(0);
    }
    let protocol = env::var_os("GIT_PROTOCOL").unwrap_or_default();
    Ok(run_outside(gate, Loan::Ssh { args, protocol })?.unwrap_or(NOT_LENT))
}

/// A repository that the session can write is served here, by the real git.
pub(crate) fn receive_push() -> io::Result<u8> {
    let args: Vec<OsString> = env::args_os().skip(1).collect();
    if let (Some(gate), [folder]) = (crate::gate(), &args[..]) {
        let Some(gate) = borrow(&gate, Loan::Receive(std::path::absolute(folder)?.into()))? else {
            return Ok(crate::REFUSED);
        };
        // Nothing of git's stream may be read before it is known who will serve it.
        if !matches!(LoanOutput::receive(&gate)?, LoanOutput::NotOwners) {
            return Ok(stand_in(gate)?.unwrap_or(crate::REFUSED));
        }
    }
    let git = Path::new(&env::var_os("GIT_EXEC_PATH").unwrap_or_default()).join("git");
    Err(Command::new(git).arg0(RECEIVER).args(args).exec())
}

/// `None` if the real program is to run here: it is no other agent, or needs no login, or wants the terminal.
pub(crate) fn agent(gate: &Path, name: &OsStr, args: &[OsString]) -> io::Result<Option<u8>> {
    let agents = env::var(AGENTS_VARIABLE).unwrap_or_default();
    let only_tells = matches!(args, [flag] if flag == "--version" || flag == "--help");
    let is_interactive = || io::stdin().is_terminal() && io::stdout().is_terminal();
    let name = agents.split('/').find(|it| name == *it);
    let Some(name) = name.filter(|_| !only_tells && !is_interactive()) else {
        return Ok(None);
    };
    let (name, args) = (name.to_owned(), args.to_vec());
    Ok(run_outside(gate, Loan::Agent { name, args })?.or(Some(crate::REFUSED)))
}

/// Stands in for a program that the supervisor runs. `None` if it is refused.
fn run_outside(gate: &Path, loan: Loan) -> io::Result<Option<u8>> {
    borrow(gate, loan)?.map_or(Ok(None), stand_in)
}

fn stand_in(gate: UnixStream) -> io::Result<Option<u8>> {
    let mut input = gate.try_clone()?;
    thread::Builder::new().spawn(move || {
        // An agent reads piped input to its end, and a terminal has none.
        if !io::stdin().is_terminal() {
            let _ = relay(io::stdin().lock(), |bytes| input.write_all(bytes));
        }
        input.shutdown(Shutdown::Write)
    })?;
    play(&gate, &mut io::stdout())
}

/// This process's pass to the relay. `None` if the gate refuses, which it has then explained.
pub(crate) fn pass(gate: &Path) -> io::Result<Option<String>> {
    let Some(gate) = borrow(gate, Loan::Pass)? else {
        return Ok(None);
    };
    let LoanOutput::Output(pass) = LoanOutput::receive(&gate)? else {
        return Err(malformed());
    };
    String::from_utf8(pass).map(Some).map_err(|_| malformed())
}

/// Hands on each piece as it comes. `io::copy` would splice, which holds a pipe's lock while it
/// waits on a socket.
pub fn relay(
    mut from: impl io::Read,
    mut to: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        match from.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(length) => to(&buffer[..length])?,
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
    }
}

/// `None` if the gate refuses, which it has then explained.
fn borrow(gate: &Path, loan: Loan) -> io::Result<Option<UnixStream>> {
    crate::ask(gate, GateRequest::Borrow(loan), None)
}

/// Repeats what the owner's program printed, and returns its status if one ran.
fn play(gate: &UnixStream, output: &mut impl Write) -> io::Result<Option<u8>> {
    loop {
        match LoanOutput::receive(gate)? {
            LoanOutput::Output(bytes) => output.write_all(&bytes).and_then(|()| output.flush())?,
            LoanOutput::Errors(bytes) => drop(io::stderr().write_all(&bytes)),
            LoanOutput::Exit(status) => return Ok(Some(status)),
            LoanOutput::NotOwners => return Ok(None),
        }
    }
}
